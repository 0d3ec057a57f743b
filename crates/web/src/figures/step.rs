//! Where the time goes: over an epoch, and within one step.

use clipscope_experiment::{ScaleReport, ScaleRow, Span, Timeline, words::*};

use super::{nth_ink, workers_by_batch};
use crate::{
    chart::{Axis, Chart, Ink, Key, Mark, Stroke},
    row,
};

const MOST_ROWS: usize = 24;
/// More buckets than this share one row.
const MOST_BUCKETS: usize = 10;
const ROW_HEIGHT: f64 = 22.0;
const THICK: f64 = 0.66;
const THIN: f64 = 0.24;

/// A part of an epoch: its name, its colour and its seconds.
type Part = (&'static str, Ink, f64);

fn parts(row: &ScaleRow) -> Option<Vec<Part>> {
    let Some(measured) = &row.measured else {
        let estimate = row.communication_by_subtraction_seconds?.max(0.0);
        return Some(vec![
            ("compute", Ink::Bars, row.epoch_seconds? - estimate),
            ("communication, estimated", nth_ink(1), estimate),
        ]);
    };
    Some(vec![
        ("loading", nth_ink(2), measured.loading_seconds),
        ("compute", Ink::Bars, measured.compute_seconds),
        ("communication", nth_ink(1), measured.exposed_communication_seconds),
    ])
}

pub(crate) fn breakdown(report: &ScaleReport) -> Option<Chart> {
    let rows: Vec<_> =
        report.rows.iter().filter_map(|row| Some((row, parts(row)?))).take(MOST_ROWS).collect();
    let x = Axis::from_zero(
        "seconds in an epoch",
        rows.iter().map(|(_, parts)| parts.iter().map(|part| part.2).sum()),
    );
    let y = Axis::categories("workers × batch", rows.iter().map(|(row, _)| workers_by_batch(row)));
    let height = (ROW_HEIGHT * rows.len() as f64).max(110.0);
    let mut chart = Chart::new(
        "compute against communication",
        height,
        x,
        y,
        &["workers", "batch per worker", "part", "seconds"],
    );
    for (nth, (row, parts)) in rows.iter().enumerate() {
        let mut add = |(part, ink, seconds): Part, start: f64, thickness: f64| {
            chart.table.rows.push(row![row.workers, row.batch_per_worker, part, seconds]);
            if seconds > 0.0 {
                chart.marks.push(Mark::Span { ink, row: nth, xs: [start, start + seconds], thickness });
                chart.tip(
                    [start + seconds / 2.0, nth as f64],
                    format!("{}\n{part}: {}", workers_by_batch(row), duration(seconds)),
                );
                if chart.legend.iter().all(|entry| entry.1 != part) {
                    chart.legend.push((Key::Solid(ink), part.into()));
                }
            }
            start + seconds
        };
        let end = parts.iter().fold(0.0, |start, &part| add(part, start, THICK));
        if let Some(measured) = &row.measured {
            let hidden = measured.hidden_communication_seconds;
            add(
                ("hidden by overlap", nth_ink(0), hidden),
                end - measured.exposed_communication_seconds - hidden,
                THIN,
            );
        }
    }
    (!rows.is_empty()).then_some(chart)
}

pub(crate) fn timeline(timeline: &Timeline) -> Chart {
    let Timeline { forward, backward, update, buckets } = timeline;
    let (unit, label) =
        if update.end < 1.0 { (1e3, "milliseconds into the step") } else { (1.0, "seconds into the step") };
    let has_own_rows = buckets.len() <= MOST_BUCKETS;
    let of_buckets = match has_own_rows {
        true => {
            (1..).zip(buckets).map(|(nth, bucket)| format!("bucket {nth}, {}", bytes(bucket.bytes))).collect()
        }
        false => vec![plural(buckets.len(), "bucket")],
    };
    let names = [vec!["forward".into(), "backward".into()], of_buckets, vec!["update".into()]].concat();
    let (x, y) = (Axis::between(label, 0.0, 1.02 * unit * update.end), Axis::categories("", names.clone()));
    let mut chart = Chart::new(
        "timeline of a step",
        26.0 * names.len() as f64,
        x,
        y,
        &["part", "bytes", "start in seconds", "end in seconds"],
    );
    chart.marks.push(Mark::Band(Ink::Bars, unit * backward.start, unit * backward.end));
    let mut add = |row: usize, name: &str, size: Option<usize>, span: Span, ink: Ink| {
        chart.marks.push(Mark::Span { ink, row, xs: [unit * span.start, unit * span.end], thickness: THICK });
        let text = format!("{name}\n{}, from {}", duration(span.seconds()), duration(span.start));
        chart.tip([unit * span.start.midpoint(span.end), row as f64], text);
        chart.table.rows.push(row![name, size, span.start, span.end]);
    };
    for (row, span) in [(0, forward), (1, backward), (names.len() - 1, update)] {
        add(row, &names[row], None, *span, Ink::Bars);
    }
    let row_of = |nth: usize| if has_own_rows { 2 + nth } else { 2 };
    for (nth, bucket) in buckets.iter().enumerate() {
        add(row_of(nth), &format!("bucket {}", nth + 1), Some(bucket.bytes), bucket.span, nth_ink(1));
    }
    for (nth, bucket) in buckets.iter().enumerate() {
        let (Span { start, end }, row) = (bucket.span, row_of(nth));
        chart.marks.push(Mark::Line(
            Ink::Muted,
            Stroke::Dotted,
            vec![[unit * bucket.ready, row as f64], [unit * start, row as f64]],
        ));
        if start < backward.end {
            chart.marks.push(Mark::Span {
                ink: nth_ink(0),
                row,
                xs: [unit * start, unit * end.min(backward.end)],
                thickness: THICK,
            });
        }
    }
    let legend = [
        (Key::Solid(Ink::Bars), "compute"),
        (Key::Solid(nth_ink(0)), "hidden by overlap"),
        (Key::Solid(nth_ink(1)), "not hidden"),
        (Key::Line(Ink::Muted, Stroke::Dotted), "queued"),
    ];
    chart.legend = legend.map(|(key, name)| (key, name.into())).into();
    chart
}
