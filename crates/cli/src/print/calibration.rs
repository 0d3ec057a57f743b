use clipscope_experiment::{CalibrationReport, tables, words::*};

use super::{device_line, headed};

pub(crate) fn calibration(report: &CalibrationReport) -> String {
    let CalibrationReport { model, data, bits, batches, windows, device, tensors, .. } = report;
    let disagreements = tables::disagreements(report);
    format!("model   {model}: {} at {bits} bits\n", plural(tensors.len(), "tensor"))
        + &format!("data    {data}: {}, in batches: {batches}\n", plural(*windows, "window"))
        + &device_line(device)
        + &headed(tables::calibration_times(report))
        + &format!(
            "\nThe sweep's clip is far above OCTAV's on {}.\n",
            plural(disagreements.len() - 1, "tensor")
        )
        + &headed(disagreements)
        + "\nEvery tensor's clips and errors are in --report, which the page's Experiments view draws.\n"
}
