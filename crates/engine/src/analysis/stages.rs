//! What each step wins, from max-scaling to the default quantizer.

use clipscope_experiment::{QuantizeReport, Stage, StageScore, Steps};
use clipscope_model::{Arithmetic, Rounding};
use clipscope_quant::Method;

use super::Basis;
use crate::{
    Error, Monitor,
    context::Context,
    passes::{afresh, choose_steps, predict},
};

/// Layers keep their widths, but not their own methods or clips.
pub(super) async fn stages(
    cx: &mut Context<'_, impl Monitor>,
    basis: &Basis<'_>,
    report: &mut QuantizeReport,
) -> Result<(), Error> {
    let mut settings = basis.settings.clone().with_method(Method::Max);
    settings.bias_correction = false;
    let (mut steps, mut before) = (Steps::default(), None);
    for &stage in Stage::ALL {
        match stage {
            Stage::Max => {}
            Stage::Octav => settings.method = Method::Octav,
            Stage::ZeroPoints => steps.zero_points = true,
            Stage::Equalized => steps.equalize = true,
            Stage::Compensated => {
                // With the default's widening, the last stage is the default wherever no step loses.
                steps.rounding = Rounding::Compensated;
                steps.widening = choose_steps(cx, &steps.applied_to(&settings)).await?.steps.widening;
            }
        }
        cx.progress.begin("Trying each step", 1);
        let plan = afresh(cx, &settings, steps).await?.plan;
        cx.progress.begin("Trying each step", 1);
        let predictions = predict(cx, &plan, Arithmetic::Integer).await?;
        report.analyses.stages.get_or_insert_default().push(StageScore {
            stage,
            score: basis.scorer.score(&predictions),
            kl_divergence: predictions.kl_divergence(),
            gain: before.map(|before| basis.scorer.difference(&predictions, &before)),
        });
        before = Some(predictions);
        cx.publish(report);
    }
    Ok(())
}
