//! What the Experiments view shows of one scaling experiment, or one sweep of all-reduce sizes.

use clipscope_experiment::{
    Forecast, Link, LinkSweep, ScaleReport, ScaleRow, Scenario, Timeline, Workload, tables, words::*,
};

use super::{Focus, Levers, Offered};
use crate::{
    chart::Chart,
    figures::{bandwidth, scaling, step},
    rows::Rows,
};

const LINK_TOLERANCE: f64 = 0.2;

/// A table with only its header is empty.
#[derive(Clone, Debug, PartialEq)]
pub struct Scaling {
    /// This offers the scaling experiments that are open.
    pub timings: Offered,
    pub is_reported: bool,
    /// The samples in an epoch and the bytes of gradients that the figures rest on.
    pub sizes: [Option<usize>; 2],
    pub time: Option<Chart>,
    pub weak: Option<Chart>,
    pub strong: Option<Chart>,
    pub throughput: Option<Chart>,
    pub speedups: Rows,
    pub marks: Option<&'static str>,
    pub breakdown: Option<Chart>,
    pub times: Rows,
    /// The rows that have a recorded step.
    pub steps: Offered,
    pub step: Option<Recorded>,
    pub bandwidth: Option<Chart>,
    /// Each sweep's fit, and how well that predicts.
    pub links: Rows,
    pub what_if: Option<WhatIf>,
}

/// What the view shows of one recorded training step.
#[derive(Clone, Debug, PartialEq)]
pub struct Recorded {
    pub chart: Chart,
    pub summary: String,
}

#[derive(Clone, Debug, PartialEq)]
pub struct WhatIf {
    /// These chart the speedup and the efficiency.
    pub charts: [Chart; 2],
    /// The charts use these values for the link's speed, its latency, the batch and the gradients' width.
    pub levers: [f64; 4],
    pub summary: String,
    pub method: &'static str,
}

impl Recorded {
    pub(super) fn new(timeline: &Timeline) -> Self {
        let summary = format!(
            "{} of {} came back while the backward pass still ran.",
            timeline.hidden_buckets(),
            plural(timeline.buckets.len(), "bucket")
        );
        Self { chart: step::timeline(timeline), summary }
    }
}

impl Scaling {
    /// Also returns the report that is in view.
    pub(super) fn new(reports: &[ScaleReport], focus: &Focus) -> Option<(Self, ScaleReport)> {
        let name = |(nth, report): (usize, &ScaleReport)| match reports[..nth]
            .iter()
            .filter(|it| it.name == report.name)
            .count()
        {
            0 => report.name.clone(),
            earlier => format!("{} ({})", report.name, earlier + 1),
        };
        let timings = Offered::new(reports.iter().enumerate().map(name), &focus.timing, |_| 0)?;
        let saved = reports.iter().enumerate().find(|&found| name(found) == timings.chosen)?.1;
        let sized = saved.clone().with_sizes(focus.samples, focus.gradient_bytes);
        let report = &sized;
        let recorded = report.rows.iter().filter_map(|row| {
            Some((
                format!("{} × {}", row.workers, row.batch_per_worker),
                row.measured.as_ref()?.timeline.as_ref()?,
            ))
        });
        let steps = Offered::new(recorded.clone().map(|step| step.0), &focus.timeline, |count| count - 1)
            .unwrap_or_default();
        let scaling = Self {
            timings,
            is_reported: report.is_imported(),
            sizes: [report.samples, report.gradient_bytes],
            time: scaling::time(report),
            weak: scaling::speedup(report, false),
            strong: scaling::speedup(report, true),
            throughput: scaling::throughput(report),
            speedups: tables::speedups(report),
            marks: tables::marks(report),
            breakdown: step::breakdown(report),
            times: tables::times(report),
            step: recorded.into_iter().find(|step| step.0 == steps.chosen).map(|step| Recorded::new(step.1)),
            steps,
            bandwidth: bandwidth::against_size(&report.sweeps),
            links: tables::links(&report.sweeps),
            what_if: what_if(report, reports, focus.levers),
        };
        Some((scaling, sized))
    }
}

fn width_of(report: &ScaleReport) -> usize {
    report.gradient_codes().map_or(32, |codes| codes.bits.get().into())
}

/// Whether two timings differ in nothing but their gradients' codes. A link's speed is fitted, so it is only about the same.
fn is_alike(first: &ScaleReport, second: &ScaleReport) -> bool {
    let [first, second] = [first, second].map(|report| {
        let workload = Workload { gradients: None, repeats: 1, ..report.workload.clone()? };
        Some(((workload, report.samples, report.cluster()?), Forecast::new(report)?.link.gb_per_second))
    });
    first.zip(second).is_some_and(|(first, second)| {
        first.0 == second.0 && (first.1 / second.1).ln().abs() < LINK_TOLERANCE
    })
}

fn what_if(report: &ScaleReport, others: &[ScaleReport], levers: Levers) -> Option<WhatIf> {
    let forecast = Forecast::new(report)?;
    let scenario = Scenario {
        link: Link {
            gb_per_second: levers.gb_per_second.unwrap_or(forecast.link.gb_per_second),
            latency_seconds: levers
                .latency_microseconds
                .map_or(forecast.link.latency_seconds, |micro| micro / 1e6),
        },
        batch: levers.batch.map_or(forecast.usual_batch(), |batch| batch.round().max(1.0) as usize),
        gradient_bits: levers
            .gradient_bits
            .map_or(width_of(report), |bits| bits.round().clamp(1.0, 32.0) as usize),
    };
    // Another timing of the same work may have been run at the width that the lever has.
    let alike = others.iter().filter(|other| is_alike(report, other));
    let as_run = [report].into_iter().chain(alike).find(|it| width_of(it) == scenario.gradient_bits);
    let known: Vec<&ScaleRow> = (as_run.iter().flat_map(|it| &it.rows))
        .filter(|row| {
            scenario.link == forecast.link && !row.is_crowded() && row.batch_per_worker == scenario.batch
        })
        .collect();
    let has_weak_scaling = report.rows.iter().any(|row| row.workers > 1 && row.speedup.is_some());
    let (source, method) = match report.is_imported() {
        true if !has_weak_scaling => (
            "reported",
            "The reported workers shared out one batch, but here each keeps its own, computes as one did alone, and then sends all its gradients round a ring. The link is fitted to the estimates by subtraction, so it is a rough one.",
        ),
        true => (
            "reported",
            "Each worker computes as one did alone, and then sends all its gradients round a ring. The link is fitted to the estimates by subtraction, so it is a rough one.",
        ),
        false => (
            "measured",
            "Each worker computes as one did alone, and its buckets go round a ring when the recorded step had them ready. The link is the one fitted above. Slow workers, shared links, batch norm's messages and the cost of rounding gradients are left out.",
        ),
    };
    let most = scaling::MOST_PREDICTED;
    let speedup = scaling::efficiency(forecast.speedups(scenario, most)[0], most);
    let Scenario { link, batch, gradient_bits } = scenario;
    Some(WhatIf {
        charts: scaling::what_if(&forecast, scenario, &known, source),
        levers: [link.gb_per_second, 1e6 * link.latency_seconds, batch as f64, gradient_bits as f64],
        summary: format!("{} workers would be {speedup}.", count(most)),
        method,
    })
}

pub(super) fn headline(report: &ScaleReport) -> String {
    let several = report.rows.iter().filter(|row| row.workers > 1);
    let scaled = several.filter_map(|row| Some((row, row.speedup.or(row.strong_speedup)?)));
    let rank = |row: &ScaleRow| (row.workers, row.speedup.is_some());
    if let Some((row, speedup)) = scaled.max_by(|a, b| rank(a.0).cmp(&rank(b.0)).then(a.1.total_cmp(&b.1))) {
        let (workers, verb) = row
            .measured
            .as_ref()
            .map_or(("workers", "are reported as"), |it| (it.cluster.kind_of_workers(), "train"));
        let batch = match row.speedup {
            Some(_) => format!("batch {}", count(row.batch_per_worker)),
            None => format!("a global batch of {}", count(row.global_batch())),
        };
        return format!("{} {workers} {verb} {speedup:.2} times as fast as one, at {batch}.", row.workers);
    }
    let timed = report.rows.iter().filter_map(|row| Some((row, row.epoch_seconds?)));
    if let Some((row, seconds)) = timed.min_by(|a, b| a.1.total_cmp(&b.1)) {
        return format!(
            "The fastest epoch takes {}, with {} at batch {}.",
            duration(seconds),
            plural(row.workers, "worker"),
            count(row.batch_per_worker)
        );
    }
    match report.sweeps.first().and_then(|sweep| Some((sweep, sweep.peak_gb_per_second()?))) {
        Some((sweep, peak)) => format!(
            "An all-reduce among {} peaks at {} GB/s.",
            plural(sweep.workers(), "worker"),
            number(peak)
        ),
        None => format!("{} has no times.", report.name),
    }
}

/// Says what was timed, and on what.
pub(super) fn about(report: &ScaleReport) -> impl Iterator<Item = String> {
    let sizes = [
        report.samples.map(|samples| format!("{} in an epoch", plural(samples, "image"))),
        report.gradient_bytes.map(|bytes| format!("{} bytes of gradients in a step", count(bytes))),
        report.buffer_bytes.map(|bytes| format!("{} of buffers", count(bytes))),
    ];
    let sizes = sizes.into_iter().flatten().collect::<Vec<_>>().join(", ");
    let what = match &report.workload {
        Some(timed) => Some(format!("{}.", workload(timed))),
        None => {
            report.is_imported().then(|| "Reported by others: none of these times was measured here.".into())
        }
    };
    let cluster = report.cluster().or(report
        .sweeps
        .iter()
        .map(|sweep: &LinkSweep| &sweep.cluster)
        .max_by_key(|it| it.workers.len()));
    let parts = [
        what,
        (!sizes.is_empty()).then(|| sizes + "."),
        cluster.map(|cluster| format!("Run with up to {cluster}.")),
    ];
    report.description.clone().into_iter().chain([parts.into_iter().flatten().collect::<Vec<_>>().join(" ")])
}
