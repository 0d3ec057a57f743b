use clipscope_experiment::{AllReduceReport, LinkSweep, ScaleReport, tables, words::*};

use super::{headed, notes};

pub(crate) fn scale(report: &ScaleReport) -> String {
    let mut text = match &report.workload {
        Some(timed) => format!("timed   {}\n", workload(timed)),
        None => format!("times   {}: reported by others, and not measured here\n", report.name),
    };
    text.extend(report.samples.map(|samples| format!("epoch   {}\n", plural(samples, "sample"))));
    text.extend(report.cluster().map(|cluster| format!("devices up to {cluster}\n")));
    text.extend(report.gradient_bytes.map(|bytes| sent(bytes, report.buffer_bytes)));
    text += &(headed(tables::speedups(report)) + &headed(tables::times(report)));
    text.extend(tables::marks(report).map(|marks| format!("\n{marks}.\n")));
    text += &headed(tables::links(&report.sweeps));
    text + &notes(&report.notes)
}

pub(crate) fn all_reduce(report: &AllReduceReport) -> String {
    let of_sweep = |sweep: &LinkSweep| {
        let sizes = headed(tables::all_reduce(sweep));
        let above = |at: Option<(usize, &str)>| at.map_or(0, |(at, _)| at.saturating_sub(1));
        let (first, second) =
            (above(sizes.match_indices("time").next()), above(sizes.match_indices("time").nth(1)));
        let halves = format!("{:first$}{:width$}in place", "", "out of place", width = second - first);
        format!("devices {}\n\n{halves}{sizes}", sweep.cluster)
    };
    report.sweeps.iter().map(of_sweep).collect::<Vec<_>>().join("\n")
        + &headed(tables::links(&report.sweeps))
        + &notes(&report.notes)
}

pub(super) fn sent(gradient_bytes: usize, buffer_bytes: Option<usize>) -> String {
    let buffers = buffer_bytes.map(|bytes| format!(", and {} of buffers", count(bytes)));
    format!("bytes   {} of gradients a step{}\n", count(gradient_bytes), buffers.unwrap_or_default())
}
