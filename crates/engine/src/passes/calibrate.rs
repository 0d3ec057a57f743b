//! From settings to clips.

use clipscope_experiment::Steps;
use clipscope_formats::Finish;
use clipscope_model::{Plan, Runtime, Settings};
use clipscope_quant::Method;

use super::{bias, clips, equalize, observe::observe_operands};
use crate::{Error, Monitor, context::Context, workload::Workload};

/// A plan with its clips but no codes. An analysis makes many, and only those that no cache answers are ever rounded.
///
/// It takes `steps` in place of those that the settings ask for, and leaves their rounding to the caller.
pub(crate) async fn calibrate(
    cx: &mut Context<'_, impl Monitor>,
    settings: &Settings,
    steps: Steps,
) -> Result<Plan, Error> {
    if let Some(file) = &cx.workload.quantized {
        let is_kept = |&node: &usize| !settings.of_layer(&cx.network().nodes()[node].name).float;
        return Ok(file.plan.only(&Vec::from_iter((0..file.plan.nodes.len()).filter(is_kept))));
    }
    let mut settings = steps.applied_to(settings);
    // A checkpoint keeps its sums, so its codes stay as wide as they were trained.
    settings.signed_weights |= cx.workload.trained_plan(&settings).is_some() && !settings.equalize;
    let settings = &settings;
    let mut plan = place(cx.workload, settings)?;
    if settings.equalize {
        plan.equalization = Some(equalize::equalization(cx).await?);
    } else if let Some(trained) = cx.workload.trained_plan(settings) {
        plan.adopt(trained);
    }
    stand_in_for_training(&mut plan, cx.workload.trained_settings())?;
    let activations = observe_operands(cx, &plan).await?;
    clips::clip_weights(cx, &mut plan).await?;
    clips::clip_activations(cx, &activations, &mut plan, steps);
    if settings.bias_correction {
        bias::correct_biases(cx, &mut plan).await?;
    }
    Ok(plan)
}

/// A plan with its quantizers, and only the clips that the settings give.
pub(super) fn place(workload: &Workload, settings: &Settings) -> Result<Plan, Error> {
    let mut plan = Plan::place(&workload.network, settings).map_err(Error::in_file(&workload.name))?;
    for output in workload.network.outputs().iter().filter(|_| settings.target == Runtime::Litert) {
        plan.nodes[output.node].finished = workload.interface.finish(&output.name).map(Finish::litert_levels);
    }
    Ok(plan)
}

/// A quantizer of a checkpoint that learned no clips, as at another width, is OCTAV's. Any other model has nothing learned.
fn stand_in_for_training(plan: &mut Plan, trained: Option<&Settings>) -> Result<(), Error> {
    let quantizers = plan.nodes.iter_mut().flat_map(|node| node.weights.iter_mut().chain(&mut node.inputs));
    for quantizer in quantizers.filter(|it| it.method.is_learned() && it.clips.is_empty()) {
        if trained.is_none_or(|trained| trained.method != quantizer.method) {
            return Err(Error::unlearned(quantizer.method));
        }
        quantizer.method = Method::Octav;
    }
    Ok(())
}
