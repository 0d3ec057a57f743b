//! Time and speedup against the number of workers, as measured and as predicted.

use clipscope_experiment::{Forecast, ScaleReport, ScaleRow, Scenario, words::*};

use super::{nth_ink, workers_by_batch};
use crate::{
    chart::{Axis, Chart, Ink, Key, Mark, Point, Stroke},
    row,
};

pub(crate) const MOST_PREDICTED: usize = 1024;
const MOST_LINES: usize = 6;
const HEIGHT: f64 = 220.0;

/// The rows that share a batch, by their workers.
type Line<'a> = (usize, Vec<&'a ScaleRow>);

/// Returns only the lines that reach beyond one worker.
fn lines(
    report: &ScaleReport,
    batch: fn(&ScaleRow) -> usize,
    figure: fn(&ScaleRow) -> Option<f64>,
) -> Vec<Line<'_>> {
    let mut rows: Vec<&ScaleRow> = report.rows.iter().filter(|row| figure(row).is_some()).collect();
    rows.sort_by_key(|row| (batch(row), row.workers));
    let lines =
        rows.chunk_by(|a, b| batch(a) == batch(b)).filter(|rows| rows.iter().any(|row| row.workers > 1));
    lines.map(|rows| (batch(rows[0]), rows.to_vec())).take(MOST_LINES).collect()
}

/// CPU workers are never called GPUs, and of imported times nothing is known.
fn workers_name(report: &ScaleReport) -> &'static str {
    report.cluster().map_or("workers", |cluster| cluster.kind_of_workers())
}

fn most_workers(lines: &[Line]) -> f64 {
    lines.iter().flat_map(|line| &line.1).map(|row| row.workers).fold(1, usize::max) as f64
}

fn draw(
    chart: &mut Chart,
    lines: &[Line],
    name: &str,
    figure: fn(&ScaleRow) -> Option<f64>,
    words: &dyn Fn(&ScaleRow, f64) -> String,
) {
    for (nth, (batch, rows)) in lines.iter().enumerate() {
        let mut points = Vec::new();
        for (row, value) in rows.iter().filter_map(|row| Some((row, figure(row)?))) {
            let mark = if row.is_extrapolated() { "\nextrapolated from its first steps" } else { "" };
            points.push([row.workers as f64, value]);
            chart.tip(
                [row.workers as f64, value],
                format!("{}\n{}{mark}", workers_by_batch(row), words(row, value)),
            );
            chart.table.rows.push(row![row.workers, row.batch_per_worker, value]);
        }
        chart.marks.extend(Mark::joined_dots(nth_ink(nth), points));
        chart.legend.push((Key::Dot(nth_ink(nth)), format!("{name} {}", count(*batch))));
    }
    chart.legend.push((Key::Line(Ink::Muted, Stroke::Dotted), "ideal".into()));
}

pub(crate) fn time(report: &ScaleReport) -> Option<Chart> {
    let seconds = |row: &ScaleRow| row.epoch_seconds;
    let has = |speedup: fn(&ScaleRow) -> Option<f64>| {
        report.rows.iter().any(|row| row.workers > 1 && speedup(row).is_some())
    };
    let (batch, name): (fn(&ScaleRow) -> usize, _) =
        match has(|row| row.strong_speedup) && !has(|row| row.speedup) {
            true => (ScaleRow::global_batch, "global batch"),
            false => (|row| row.batch_per_worker, "batch"),
        };
    let lines = Some(lines(report, batch, seconds)).filter(|lines| !lines.is_empty())?;
    let most = most_workers(&lines);
    let x = Axis::doubling(workers_name(report), most);
    let alone: Vec<_> = lines.iter().map(|line| report.alone_seconds(line.0)).collect();
    let all = lines.iter().flat_map(|line| &line.1).filter_map(|row| seconds(row));
    let y = Axis::log(
        "seconds (log scale)",
        all.chain(alone.iter().flatten().map(|alone| alone / most)),
        [1.25, 1.25],
    );
    let mut chart =
        Chart::new("time of an epoch by workers", HEIGHT, x, y, &["workers", "batch per worker", "seconds"]);
    for (nth, alone) in alone.into_iter().enumerate() {
        chart.marks.extend(
            alone.map(|alone| {
                Mark::Line(nth_ink(nth), Stroke::Dotted, vec![[1.0, alone], [most, alone / most]])
            }),
        );
    }
    draw(&mut chart, &lines, name, seconds, &|_, seconds| duration(seconds));
    Some(chart)
}

/// Charts the speedup with the batch of each worker fixed, or for `strong` scaling that of all together.
pub(crate) fn speedup(report: &ScaleReport, strong: bool) -> Option<Chart> {
    type Of<T> = fn(&ScaleRow) -> T;
    let (batch, figure, name, title): (Of<usize>, Of<Option<f64>>, _, _) = match strong {
        true => (ScaleRow::global_batch, |row| row.strong_speedup, "global batch", "strong scaling"),
        false => (|row| row.batch_per_worker, |row| row.speedup, "batch", "weak scaling"),
    };
    let lines = Some(lines(report, batch, figure)).filter(|lines| !lines.is_empty())?;
    let most = most_workers(&lines);
    let x = Axis::around(workers_name(report), [1.0, most]).in_whole_numbers();
    let y = Axis::from_zero(
        "speedup",
        lines.iter().flat_map(|line| &line.1).filter_map(|row| figure(row)).chain([most]),
    );
    let mut chart =
        Chart::new(format!("speedup in {title}"), HEIGHT, x, y, &["workers", "batch per worker", "speedup"]);
    chart.marks.push(Mark::Line(Ink::Muted, Stroke::Dotted, vec![[1.0, 1.0], [most, most]]));
    draw(&mut chart, &lines, name, figure, &|row, speedup| efficiency(speedup, row.workers));
    Some(chart)
}

/// Charts one worker's rate by its batch.
pub(crate) fn throughput(report: &ScaleReport) -> Option<Chart> {
    let rate =
        |row: &ScaleRow| Some([row.batch_per_worker as f64, report.samples? as f64 / row.epoch_seconds?]);
    let points: Vec<Point> = report.rows.iter().filter(|row| row.workers == 1).filter_map(rate).collect();
    let refused = report
        .rows
        .iter()
        .find(|row| row.workers == 1 && row.out_of_memory)
        .map(|row| row.batch_per_worker as f64);
    let x = Axis::log("batch (log scale)", points.iter().map(|point| point[0]).chain(refused), [1.4, 1.4]);
    let y = Axis::from_zero("images a second", points.iter().map(|point| point[1]));
    let mut chart = Chart::new("one worker by its batch", HEIGHT, x, y, &["batch", "images a second"]);
    for &[batch, rate] in &points {
        chart.tip(
            [batch, rate],
            format!("batch {}\n{} images a second", count(batch as usize), count(rate.round() as usize)),
        );
        chart.table.rows.push(row![batch, rate]);
    }
    chart.legend.push((Key::Dot(Ink::Text), "one worker".into()));
    chart.marks.extend(refused.map(|batch| Mark::Rule(Ink::Muted, Stroke::Dashed, batch)));
    chart.legend.extend(refused.map(|_| (Key::Line(Ink::Muted, Stroke::Dashed), "out of memory".into())));
    chart.marks.extend(Mark::joined_dots(Ink::Text, points.clone()));
    (points.len() > 1).then_some(chart)
}

pub(crate) fn efficiency(speedup: f64, workers: usize) -> String {
    format!(
        "{} times as fast as one, an efficiency of {:.0}%",
        if speedup < 999.5 { number(speedup) } else { count(speedup.round() as usize) },
        100.0 * speedup / workers as f64
    )
}

/// Charts the speedup and the efficiency. `known` are the rows to set beside the prediction.
pub(crate) fn what_if(
    forecast: &Forecast,
    scenario: Scenario,
    known: &[&ScaleRow],
    source: &str,
) -> [Chart; 2] {
    let most = MOST_PREDICTED as f64;
    let predicted = |nth: usize| -> Vec<Point> {
        let workers = (0..=MOST_PREDICTED.ilog2()).map(|power| 1usize << power);
        workers.map(|workers| [workers as f64, forecast.speedups(scenario, workers)[nth]]).collect()
    };
    let mut lines = vec![("predicted", nth_ink(0), predicted(0))];
    lines.extend(forecast.overlaps.then(|| ("without overlap", nth_ink(1), predicted(1))));
    let known: Vec<Point> = known.iter().filter_map(|row| Some([row.workers as f64, row.speedup?])).collect();
    let chart = |name: &str, y: Axis, place: fn(&Point) -> Point| {
        let mut chart = Chart::new(
            format!("predicted {name}"),
            HEIGHT,
            Axis::doubling("workers", most),
            y,
            &["workers", "line", name],
        );
        let mut describe = |line: &str, points: &[Point]| -> Vec<Point> {
            for point @ &[workers, speedup] in points {
                chart.tip(
                    place(point),
                    format!(
                        "{}, {line}\n{}",
                        plural(workers as usize, "worker"),
                        efficiency(speedup, workers as usize)
                    ),
                );
                chart.table.rows.push(row![workers as usize, line, place(point)[1]]);
            }
            points.iter().map(place).collect()
        };
        let mut marks =
            vec![Mark::Line(Ink::Muted, Stroke::Dotted, vec![place(&[1.0, 1.0]), place(&[most, most])])];
        marks.extend(
            lines
                .iter()
                .rev()
                .map(|(line, ink, points)| Mark::Line(*ink, Stroke::Dashed, describe(line, points))),
        );
        marks.push(Mark::dots(Ink::Text, describe(source, &known)));
        chart.marks = marks;
        chart.legend =
            lines.iter().map(|&(line, ink, _)| (Key::Line(ink, Stroke::Dashed), line.into())).collect();
        chart.legend.push((Key::Line(Ink::Muted, Stroke::Dotted), "ideal".into()));
        chart.legend.extend((!known.is_empty()).then(|| (Key::Dot(Ink::Text), source.into())));
        chart
    };
    let speedups = lines.iter().flat_map(|line| &line.2).map(|point| point[1]).chain([most]);
    [
        chart("speedup", Axis::log("speedup (log scale)", speedups, [1.4, 1.4]), |point| *point),
        chart("efficiency", Axis::between("efficiency", 0.0, 1.06).in_percent(), |&[workers, speedup]| {
            [workers, speedup / workers]
        }),
    ]
}
