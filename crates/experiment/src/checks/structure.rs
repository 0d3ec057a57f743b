//! Whether the parts of a report agree with one another.

use super::{Checked, at_most, each, ensure, filled, index, length, quantized};
use crate::{CalibrationReport, Cluster, LinkSweep, Report, ScaleReport, TrainReport};

pub(crate) fn structure(report: &Report) -> Checked {
    match report {
        Report::Quantize(report) => quantized::model(report),
        Report::Clip(report) => quantized::tensors(report),
        Report::Train(report) => run("", report),
        Report::Study(study) => {
            let (runs, planned) = (study.runs.len(), study.planned_runs);
            ensure(
                planned >= runs,
                "planned_runs",
                planned,
                format_args!("at least {runs}, the number of runs"),
            )?;
            each("runs", &study.runs, run)
        }
        Report::Scale(report) => scale(report),
        Report::AllReduce(report) => sweeps(&report.sweeps),
        Report::Calibration(report) => calibration(report),
    }
}

fn run(key: &str, run: &TrainReport) -> Checked {
    let (done, planned) = (run.epochs.len(), run.recipe.epochs);
    let expected = format_args!("at least {done}, the number of epochs that are recorded");
    ensure(planned >= done, &format!("{key}.recipe.epochs"), planned, expected)?;
    run.parallel.iter().try_for_each(|parallel| cluster(&format!("{key}.parallel"), &parallel.cluster))
}

fn scale(report: &ScaleReport) -> Checked {
    ensure(report.samples != Some(0), "samples", 0, "at least 1")?;
    each("rows", &report.rows, |key, row| {
        let Some(measured) = &row.measured else { return Ok(()) };
        let seconds = row.communication_seconds.unwrap_or(0.0);
        ensure(
            seconds >= 0.0,
            &format!("{key}.communication_seconds"),
            seconds,
            "at least 0, as it was measured",
        )?;
        cluster(&format!("{key}.measured.cluster"), &measured.cluster)
    })?;
    sweeps(&report.sweeps)
}

fn sweeps(sweeps: &[LinkSweep]) -> Checked {
    each("sweeps", sweeps, |key, sweep| cluster(&format!("{key}.cluster"), &sweep.cluster))
}

fn cluster(key: &str, cluster: &Cluster) -> Checked {
    let key = format!("{key}.workers");
    filled(&key, &cluster.workers)?;
    each(&key, &cluster.workers, |key, worker| {
        index(&format!("{key}.machine"), worker.machine, cluster.machines.len(), "machines")
    })
}

fn calibration(report: &CalibrationReport) -> Checked {
    at_most("batches", report.batches, report.windows, "the number of windows")?;
    each("tensors", &report.tensors, |key, tensor| {
        let Some(bins) = &tensor.histogram else { return Ok(()) };
        length(&format!("{key}.histogram.counts"), &bins.counts, bins.means.len(), ", one for each mean")
    })
}
