//! What the Experiments view shows of a calibration.

use clipscope_experiment::{CalibrationReport, TensorRole, tables, words::*};

use crate::{chart::Chart, figures::calibration, rows::Rows};

#[derive(Clone, Debug, PartialEq)]
pub struct Calibrated {
    /// This chart shows the clips of the tensors in view.
    pub clips: Chart,
    pub errors: Chart,
    pub time: Chart,
    pub times: Rows,
    pub disagreements: Rows,
    /// The tensors that the Tensor lab can open.
    pub recorded: Vec<String>,
}

impl Calibrated {
    pub(super) fn new(report: &CalibrationReport, role: TensorRole) -> Self {
        Self {
            clips: calibration::clips(report, role),
            errors: calibration::errors(report, role),
            time: calibration::times(report),
            times: tables::calibration_times(report),
            disagreements: tables::disagreements(report),
            recorded: report
                .disagreements()
                .iter()
                .filter(|it| it.0.histogram.is_some())
                .map(|it| it.0.name.clone())
                .collect(),
        }
    }
}

pub(super) fn headline(report: &CalibrationReport) -> String {
    let (all, bits) = (plural(report.tensors.len(), "tensor"), report.bits);
    match report.disagreements().len() {
        0 => format!("At {bits} bits, the sweep's clip is near OCTAV's on all {all}."),
        some => format!("At {bits} bits, outliers draw the sweep away from OCTAV on {some} of {all}."),
    }
}

pub(super) fn about(report: &CalibrationReport) -> String {
    let CalibrationReport { model, data, batches, windows, device, machine, .. } = report;
    format!(
        "{model} on {data}: {}. An activation's clip is its mean over {batches} batches. Run on {device}, in a machine with {} of {}.",
        plural(*windows, "window"),
        plural(machine.cores, "core"),
        machine.processor
    )
}
