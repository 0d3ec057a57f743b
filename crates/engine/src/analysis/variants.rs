//! Analyses that score variants of the model. Each publishes its rows as they finish.

use clipscope_experiment::{QuantizeReport, Rung, Sensitivity, SweepPoint};
use clipscope_model::{Arithmetic, Note, Rounding};
use clipscope_quant::Bits;

use super::Basis;
use crate::{
    Error, Monitor,
    context::Context,
    explanation::methods_with,
    passes::{calibrate, predict, predict_together},
};

pub(super) async fn ladder(
    cx: &mut Context<'_, impl Monitor>,
    basis: &Basis<'_>,
    report: &mut QuantizeReport,
) -> Result<(), Error> {
    let plans: Vec<_> = [&basis.main].into_iter().chain(&basis.baseline).map(|run| run.plan).collect();
    if basis.steps.rounding == Rounding::Compensated {
        let text = "the ladder's codes also make up for the activations' errors, so the weights alone may look worse than they are";
        report.notes.push(Note::info(text));
    }
    cx.progress.begin("Climbing the ladder", Arithmetic::ALL.len());
    for &arithmetic in Arithmetic::ALL {
        let runs = predict_together(cx, &plans, arithmetic, |_, _| {}).await?;
        report.analyses.ladder.get_or_insert_default().push(Rung {
            arithmetic,
            score: basis.scorer.score(&runs[0]),
            baseline: runs.get(1).map(|baseline| basis.scorer.score(baseline)),
            gain: runs.get(1).map(|baseline| basis.scorer.difference(&runs[0], baseline)),
        });
        cx.publish(report);
    }
    Ok(())
}

/// Every layer follows the swept width, except as the edge bits say.
pub(super) async fn bits_sweep(
    cx: &mut Context<'_, impl Monitor>,
    basis: &Basis<'_>,
    report: &mut QuantizeReport,
) -> Result<(), Error> {
    let methods =
        methods_with([report.run.method].into_iter().chain(report.baseline.as_ref().map(|it| it.run.method)));
    let mut uniform = basis.settings.clone();
    uniform.layers.clear();
    note_nearest(basis, report, "the sweep of widths");
    cx.progress.begin("Sweeping widths", methods.len() * Bits::ALL.len());
    // Max-scaling is the first method, so its answers are there for the others.
    let mut by_max = Vec::new();
    for &method in &methods {
        for (nth, bits) in Bits::ALL.into_iter().enumerate() {
            let plan =
                calibrate(cx, &uniform.clone().with_bits(bits).with_method(method), basis.steps).await?;
            let predictions = predict(cx, &plan, Arithmetic::Integer).await?;
            if by_max.len() == nth {
                by_max.push(predictions.clone());
            }
            report.analyses.bits_sweep.get_or_insert_default().push(SweepPoint {
                method,
                bits,
                score: basis.scorer.score(&predictions),
                against_max: basis.scorer.difference(&predictions, &by_max[nth]),
                weight_bytes: plan.weight_bytes(cx.network()),
            });
            cx.publish(report);
        }
    }
    Ok(())
}

pub(super) async fn sensitivity(
    cx: &mut Context<'_, impl Monitor>,
    basis: &Basis<'_>,
    report: &mut QuantizeReport,
) -> Result<(), Error> {
    let network = cx.network();
    note_nearest(basis, report, "each layer's sensitivity");
    cx.progress.begin("Trying each layer", network.layers().count() + 1);
    let whole = calibrate(cx, basis.settings, basis.steps).await?;
    let predictions = predict(cx, &whole, Arithmetic::Integer).await?;
    for (index, _) in network.layers() {
        let name = network.nodes()[index].name.clone();
        let mut sparing = basis.settings.clone();
        sparing.layer_mut(&name).float = true;
        let (only, spared) =
            (whole.only(&network.layer_with_followers(index)), calibrate(cx, &sparing, basis.steps).await?);
        let runs = predict_together(cx, &[&only, &spared], Arithmetic::Integer, |_, _| {}).await?;
        report.analyses.sensitivity.get_or_insert_default().push(Sensitivity {
            name,
            only: basis.scorer.score(&runs[0]),
            spared: basis.scorer.score(&runs[1]),
            recovered: basis.scorer.difference(&runs[1], &predictions),
        });
        cx.publish(report);
    }
    Ok(())
}

fn note_nearest(basis: &Basis, report: &mut QuantizeReport, analysis: &str) {
    if basis.steps.rounding == Rounding::Compensated {
        let text = format!(
            "{analysis} is scored with nearest rounding, since compensating once for each row would be slow"
        );
        report.notes.push(Note::info(text));
    }
}
