//! What is refused, or warned of, before the first step.

use clipscope_experiment::{Qat, Recipe, TrainReport, words};
use clipscope_model::{Network, Note};

use crate::{
    Hardware, TrainError,
    host::{self, Memory},
    memory::Footprint,
};

pub(crate) fn check_recipe(recipe: &Recipe) -> Result<(), TrainError> {
    let is_finite_from_zero = |figure: f64| figure.is_finite() && figure >= 0.0;
    let rules = [
        (
            recipe.max_grad_norm.is_none_or(|norm| norm.is_finite() && norm > 0.0),
            "max-grad-norm",
            "a number above 0",
        ),
        (recipe.batch > 0, "batch", "at least 1"),
        (recipe.workers > 0, "workers", "at least 1"),
        (recipe.base_batch != Some(0), "base-batch", "at least 1"),
        (recipe.step_epochs > 0, "step-epochs", "at least 1"),
        (is_finite_from_zero(recipe.lr), "lr", "a number of at least 0"),
        ((0.0..1.0).contains(&recipe.momentum), "momentum", "at least 0 and below 1"),
        (is_finite_from_zero(recipe.weight_decay), "weight-decay", "a number of at least 0"),
        (is_finite_from_zero(recipe.warmup), "warmup", "a number of epochs, at least 0"),
        (recipe.dropout.is_none_or(|share| (0.0..1.0).contains(&share)), "dropout", "at least 0 and below 1"),
    ];
    let broken = rules.into_iter().find(|rule| !rule.0);
    broken.map_or(Ok(()), |(_, setting, rule)| Err(TrainError::must_be(setting, rule)))
}

/// Of the workers that share this machine's memory.
pub(crate) fn check_memory(
    footprint: Footprint,
    report: &TrainReport,
    hardware: &Hardware,
) -> Result<(), TrainError> {
    let workers = hardware.workers_here(report.recipe.workers);
    let samples = if report.recipe.epochs > 0 { report.data.train_samples } else { report.data.test_samples };
    let batch = report.recipe.batch.min(samples.div_ceil(report.recipe.workers));
    match host::memory().filter(|_| hardware.is_on_cpu()) {
        Some(Memory { total, .. }) if footprint.bytes(workers, batch) > total => {
            let cause = format!(
                "{}: a batch of {batch}{} needs about {}, and this machine has {}",
                report.model.name,
                if workers > 1 { format!(" on each of {workers} workers") } else { String::new() },
                words::bytes(footprint.bytes(workers, batch) as usize),
                words::bytes(total as usize),
            );
            Err(TrainError::asking(
                cause,
                [Note::advice("Try a smaller one").set("batch", footprint.fitting_batch(workers, total))],
            ))
        }
        _ => Ok(()),
    }
}

pub(crate) fn static_warning(qat: &Qat, network: &Network, is_from_scratch: bool) -> Option<Note> {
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
    qat.is_static.then(|| Note::warning(format!("{why}. Leave the clips dynamic")))
}
