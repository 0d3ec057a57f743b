//! What is refused, or warned of, before the first step.

use clipscope_experiment::{DeviceKind, Qat, Recipe, TrainReport, words};
use clipscope_model::Network;

use crate::{Device, TrainError, device};

pub(crate) fn check_recipe(recipe: &Recipe) -> Result<(), TrainError> {
    let is_finite_from_zero = |figure: f64| figure.is_finite() && figure >= 0.0;
    let rules = [
        (recipe.epochs > 0, "--epochs", "at least 1"),
        (recipe.batch > 0, "--batch", "at least 1"),
        (recipe.step_epochs > 0, "--step-epochs", "at least 1"),
        (is_finite_from_zero(recipe.lr), "--lr", "a number of at least 0"),
        ((0.0..1.0).contains(&recipe.momentum), "--momentum", "at least 0 and below 1"),
        (is_finite_from_zero(recipe.weight_decay), "--weight-decay", "a number of at least 0"),
        (is_finite_from_zero(recipe.warmup), "--warmup", "a number of epochs, at least 0"),
        (
            recipe.dropout.is_none_or(|share| (0.0..1.0).contains(&share)),
            "--dropout",
            "at least 0 and below 1",
        ),
    ];
    let broken = rules.into_iter().find(|rule| !rule.0);
    broken.map_or(Ok(()), |(_, flag, rule)| Err(TrainError::Input(format!("{flag} must be {rule}"))))
}

/// Backward needs each layer's input, and something the size of its output, so a step takes at least this much.
pub(crate) fn check_memory(network: &Network, report: &TrainReport, device: &Device) -> Result<(), String> {
    let per_image: u64 = network
        .layers()
        .map(|(_, layer)| 4 * (layer.conv.input.size() + layer.conv.output.size()) as u64)
        .sum();
    let batch = report.recipe.batch.min(report.data.train_images) as u64;
    match device::memory().filter(|_| device.info().kind == DeviceKind::Cpu) {
        Some(memory) if per_image * batch > memory => Err(format!(
            "a batch of {batch} needs over {}, and this machine has {}. Try --batch {}",
            words::bytes((per_image * batch) as usize),
            words::bytes(memory as usize),
            1u64 << (memory / 3 / per_image).max(1).ilog2()
        )),
        _ => Ok(()),
    }
}

pub(crate) fn static_warning(qat: &Qat, network: &Network, is_from_scratch: bool) -> Option<String> {
    let is_depthwise = network
        .layers()
        .any(|(_, layer)| layer.conv.groups > 1 && layer.conv.groups == layer.conv.input.channels);
    let why = match (is_depthwise, is_from_scratch) {
        (true, _) => {
            "static clips tend to fail on depthwise models such as this: Sakr et al. retrain MobileNet-V2 at 4 bits to 0.66% with them, and to 69.32% with dynamic ones (their Table 3)"
        }
        (_, true) => "static clips are fixed on the untrained weights, which training soon outgrows",
        _ => return None,
    };
    qat.is_static.then(|| format!("warning: {why}. Leave out --static"))
}
