//! The main job: a report, filled in the order that a reader wants it.

use clipscope_experiment::{BiasCorrection, QuantizeReport, QuantizeRequest, Run};
use clipscope_model::{Arithmetic, Plan};

use crate::{
    Error, Monitor, advice,
    analysis::{self, Basis, Scored},
    batches::Samples,
    context::Context,
    describe::unscored_report,
    metric::Accuracy,
    passes,
    predictions::Predictions,
};

pub(crate) async fn report<M: Monitor>(
    cx: &mut Context<'_, M>,
    request: &QuantizeRequest,
) -> Result<QuantizeReport, Error> {
    let settings = &request.settings;
    cx.progress.begin("Calibrating", 1);
    let mut plans = vec![Plan::float(cx.network()), passes::quantize(cx, settings).await?];
    if let Some(method) = request.baseline {
        plans.push(passes::quantize(cx, &settings.clone().with_method(method)).await?);
    }
    let activations = passes::observe_operands(cx).await?;
    let mut report = unscored_report(cx, request, &plans[1..], &activations);
    report.analyses.histograms = request.histograms.then(|| analysis::histograms(cx, &activations));
    if let Some(target) = &request.inspection {
        report.analyses.inspection = Some(analysis::inspect(cx, target, settings, &plans[1..]).await?);
    }
    cx.publish(&mut report);

    cx.progress.begin("Scoring", 1);
    let on_batch = |cx: &mut Context<'_, M>, so_far: &[Predictions]| record_scores(cx, &mut report, so_far);
    let predictions =
        passes::predict_together(cx, &Vec::from_iter(&plans), Arithmetic::Integer, on_batch).await?;
    record_scores(cx, &mut report, &predictions);

    let scored = |nth: usize| Scored { plan: &plans[nth], predictions: &predictions[nth] };
    let basis = Basis {
        settings,
        accuracy: Accuracy::new(cx.scored.labels(), &predictions[0].answers),
        float: scored(0),
        main: scored(1),
        baseline: request.baseline.map(|_| scored(2)),
    };
    if settings.bias_correction {
        report.bias_correction = Some(bias_effect(cx, &basis).await?);
        cx.publish(&mut report);
    }
    analysis::analyse(cx, request, &basis, &mut report).await?;
    // The analyses may have shown that some advice would do harm.
    (report.advice, report.device) = (advice::after(&report), cx.device.info());
    Ok(report)
}

async fn bias_effect(cx: &mut Context<'_, impl Monitor>, basis: &Basis<'_>) -> Result<BiasCorrection, Error> {
    cx.progress.begin("Scoring without bias correction", 1);
    let mut uncorrected = basis.main.plan.clone();
    uncorrected.nodes.iter_mut().for_each(|node| node.bias_shift.clear());
    let without = passes::predict(cx, &uncorrected, Arithmetic::Integer).await?.answers;
    let gain = basis.accuracy.difference(&basis.main.predictions.answers, &without);
    Ok(BiasCorrection { without: basis.accuracy.score(&without), gain })
}

/// `predictions` are the float model's, the main run's and any baseline's.
fn record_scores(
    cx: &mut Context<'_, impl Monitor>,
    report: &mut QuantizeReport,
    predictions: &[Predictions],
) {
    let samples = predictions.iter().map(|so_far| so_far.answers.len()).min().unwrap_or(0);
    let (answers, is_complete) =
        (|nth: usize| &predictions[nth].answers[..samples], samples == cx.scored.count());
    let accuracy = Accuracy::new(cx.scored.labels(), answers(0));
    let record = |run: &mut Run, nth: usize| {
        run.score = accuracy.score(answers(nth));
        if is_complete {
            run.sums_digest = predictions[nth].digest();
            run.outputs = predictions[nth].outputs(cx.network(), &predictions[0]);
        }
    };
    report.float_accuracy = accuracy.score(answers(0)).accuracy;
    record(&mut report.run, 1);
    if let Some(baseline) = &mut report.baseline {
        record(&mut baseline.run, 2);
        baseline.gain = accuracy.difference(answers(1), answers(2));
    }
    if is_complete {
        report.advice = advice::after(report);
    }
    cx.publish(report);
}
