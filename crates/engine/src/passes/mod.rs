//! From settings to a plan, and from a plan to its answers. Each pass is a plain function.

mod bias;
mod clips;
mod guesses;
mod observe;
mod predict;

use clipscope_model::{Plan, Settings};

pub(crate) use self::{
    guesses::check_guesses,
    observe::{Activations, binned_weights, observe, observe_operands},
    predict::{predict, predict_together},
};
use crate::{Error, Monitor, context::Context};

/// The whole result of quantizing with these settings.
pub(crate) async fn quantize(cx: &mut Context<'_, impl Monitor>, settings: &Settings) -> Result<Plan, Error> {
    let mut plan = calibrate(cx, settings).await?;
    plan.round(cx.network()).map_err(Error::in_file(&cx.workload.name))?;
    Ok(plan)
}

/// A plan with its clips but no codes. An analysis makes many, and only those that no cache answers are ever rounded.
pub(crate) async fn calibrate(
    cx: &mut Context<'_, impl Monitor>,
    settings: &Settings,
) -> Result<Plan, Error> {
    let mut plan = Plan::place(cx.network(), settings).map_err(Error::in_file(&cx.workload.name))?;
    if let Some(trained) = cx.workload.trained_plan(settings) {
        plan.adopt(trained);
    }
    let activations = observe_operands(cx).await?;
    clips::clip_weights(cx, &mut plan).await?;
    clips::clip_activations(cx, &activations, &mut plan);
    if settings.bias_correction {
        bias::correct_biases(cx, &mut plan).await?;
    }
    Ok(plan)
}
