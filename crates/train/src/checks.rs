//! What is refused, or warned of, before the first step.

use clipscope_experiment::{Qat, TrainReport, words};
use clipscope_model::{Network, Note};

use crate::{
    Hardware, TrainError,
    host::{self, Memory},
    memory::Footprint,
};

/// Refuses a batch with which this machine's CPU workers would not fit in its memory.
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
