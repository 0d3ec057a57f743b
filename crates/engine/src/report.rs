//! The main job: a report, filled in the order that a reader wants it.

use clipscope_experiment::{BiasCorrection, QuantizeReport, QuantizeRequest, Run, Steps};
use clipscope_model::{Arithmetic, Note, Plan, Rounding};

use crate::{
    Error, Monitor, advice,
    analysis::{self, Basis, Scored},
    batches::Samples,
    context::Context,
    describe::unscored_report,
    export::file_bytes,
    metric::{Predictions, Scorer},
    original,
    passes::{self, Quantized},
    search,
};

pub(crate) async fn report<M: Monitor>(
    cx: &mut Context<'_, M>,
    request: &QuantizeRequest,
) -> Result<QuantizeReport, Error> {
    let mut request = request.clone();
    if cx.workload.quantized.is_some() {
        if request.stages || request.bits_sweep || request.fit_size.is_some() || request.goal.is_some() {
            return Err(original::is_fixed(cx.workload));
        }
        (request.baseline, request.settings.bias_correction) = (None, false);
    } else if !request.settings.target.holds_floats() {
        // A model that the target cannot hold is refused before the slow steps.
        let plan = passes::calibrate(cx, &request.settings, Steps::asked_by(&request.settings)).await?;
        file_bytes(cx, &plan, &request.settings)?;
    }
    let mut search = None;
    if let Some(goal) = request.goal {
        let (settings, found) = search::search(cx, &request.settings, goal).await?;
        (request.settings, search) = (settings, Some(found));
    }
    let (request, settings) = (&request, &request.settings);
    let chosen = passes::choose_steps(cx, settings).await?;
    if request.preview && !passes::is_quick_to_finish(cx, settings, chosen.steps).await? {
        let nearest = passes::with_steps(cx, settings, chosen.steps.nearest()).await?;
        score(cx, request, &nearest, true).await?;
    }
    let main = passes::finish(cx, settings, chosen).await?;
    let (mut report, plans, predictions) = score(cx, request, &main, false).await?;
    report.analyses.search = search;

    let scored = |nth: usize| Scored { plan: &plans[nth], predictions: &predictions[nth] };
    let basis = Basis {
        settings,
        steps: main.steps,
        scorer: Scorer::new(cx.workload.task, cx.scored.labels(), &predictions[0], cx.scored.count()),
        float: scored(0),
        main: scored(1),
        baseline: request.baseline.map(|_| scored(2)),
    };
    if settings.bias_correction {
        report.bias_correction = Some(bias_effect(cx, &basis).await?);
        let text = "compensated rounding corrects the biases whether or not it is asked to, so asking only shows the effect";
        report.notes.extend((main.steps.rounding == Rounding::Compensated).then(|| Note::info(text)));
        cx.publish(&mut report);
    }
    analysis::analyse(cx, request, &basis, &mut report).await?;
    // The analyses may have shown that some advice would do harm.
    (report.advice, report.device) = (advice::after(&report, cx.workload), cx.device.info());
    Ok(report)
}

/// The report without its slow analyses. Its plans and predictions are the float model's, the main run's and any
/// baseline's. The baseline takes the main run's steps, so that only the method differs.
async fn score<M: Monitor>(
    cx: &mut Context<'_, M>,
    request: &QuantizeRequest,
    main: &Quantized,
    is_preview: bool,
) -> Result<(QuantizeReport, Vec<Plan>, Vec<Predictions>), Error> {
    let mut plans = vec![Plan::float(cx.network()), main.plan.clone()];
    if let Some(method) = request.baseline {
        plans.push(
            passes::with_steps(cx, &request.settings.clone().with_method(method), main.steps).await?.plan,
        );
    }
    let activations = passes::observe_operands(cx, &main.plan).await?;
    let mut report = unscored_report(cx, request, main, plans.get(2), &activations);
    report.is_preview = is_preview;
    report.run.file_bytes = file_bytes(cx, &main.plan, &request.settings).ok();
    report.analyses.histograms =
        request.histograms.then(|| analysis::histograms(cx, &main.plan, &activations));
    report.analyses.map = request.map.then(|| analysis::graph(cx.network()));
    if let Some(target) = &request.inspection {
        report.analyses.inspection =
            Some(analysis::inspect(cx, target, &request.settings, main, plans.get(2)).await?);
    }
    cx.publish(&mut report);

    cx.progress.begin("Scoring", 1);
    let on_batch = |cx: &mut Context<'_, M>, so_far: &[Predictions]| record_scores(cx, &mut report, so_far);
    let predictions =
        passes::predict_together(cx, &Vec::from_iter(&plans), Arithmetic::Integer, on_batch).await?;
    record_scores(cx, &mut report, &predictions);
    Ok((report, plans, predictions))
}

/// Compensated rounding corrects the biases by itself, so its codes are scored without that.
async fn bias_effect(cx: &mut Context<'_, impl Monitor>, basis: &Basis<'_>) -> Result<BiasCorrection, Error> {
    cx.progress.begin("Scoring without bias correction", 1);
    let (main, mut uncorrected) = (basis.main.plan, basis.main.plan.clone());
    for (node, layer) in main.network(cx.network()).layers() {
        uncorrected.nodes[node].bias_shift.clear();
        if let Some(codes) =
            main.nodes[node].codes().filter(|_| basis.steps.rounding == Rounding::Compensated)
        {
            // Codes that no longer fit an i32 give way to the nearest.
            _ = layer
                .round_to(&mut uncorrected.nodes[node], codes.codes.chunks(layer.conv.fan_in()).map(Some));
        }
    }
    let without = passes::predict(cx, &uncorrected, Arithmetic::Integer).await?;
    let gain = basis.scorer.difference(basis.main.predictions, &without);
    Ok(BiasCorrection { without: basis.scorer.score(&without), gain })
}

/// `predictions` are the float model's, the main run's and any baseline's.
fn record_scores(
    cx: &mut Context<'_, impl Monitor>,
    report: &mut QuantizeReport,
    predictions: &[Predictions],
) {
    let samples = predictions.iter().map(|so_far| so_far.samples).min().unwrap_or(0);
    let is_complete = samples == cx.scored.count();
    let scorer = Scorer::new(cx.workload.task, cx.scored.labels(), &predictions[0], samples);
    let record = |run: &mut Run, nth: usize| {
        run.score = scorer.score(&predictions[nth]);
        if is_complete {
            run.sums_digest = predictions[nth].digest();
            run.kl_divergence = predictions[nth].kl_divergence();
            run.outputs = predictions[nth].outputs(cx.network());
        }
    };
    report.float_accuracy = scorer.score(&predictions[0]).accuracy;
    record(&mut report.run, 1);
    if let Some(baseline) = &mut report.baseline {
        record(&mut baseline.run, 2);
        baseline.gain = scorer.difference(&predictions[1], &predictions[2]);
    }
    if is_complete && !report.is_preview {
        report.advice = advice::after(report, cx.workload);
    }
    cx.publish(report);
}
