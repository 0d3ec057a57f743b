//! Scores, each with its sample count, and differences, each with its interval.

use clipscope_experiment::{
    Candidate, Confusion, Difference, QuantizeReport, Score, Sensitivity, SweepPoint, Widths, words::*,
};
use clipscope_quant::{Bits, Method};

use super::series;
use crate::{
    chart::{Axis, Cell, Chart, Ink, Key, Mark, Point, Stroke},
    prose::method_name,
    row,
};

const SCORE_COLUMNS: [&str; 4] = ["samples", "difference", "difference_low", "difference_high"];

fn columns<'a>(report: &QuantizeReport, first: &[&'a str]) -> Vec<&'a str> {
    [first, &[measure_column(report)], &SCORE_COLUMNS].concat()
}

fn record(chart: &mut Chart, first: Vec<Cell>, score: Score, gap: Difference) {
    chart
        .table
        .rows
        .push([first, row![score.figure(), score.samples, gap.estimate, gap.low, gap.high]].concat());
}

/// The heading of the scores in a chart's table.
pub(super) fn measure_column(report: &QuantizeReport) -> &'static str {
    if report.gives_classes() { report.measure() } else { "snr_db" }
}

fn describe(name: &str, score: Score, gap: Difference, against: &str) -> String {
    let samples = format!(
        "{} {}",
        if gap.in_decibels { "on" } else { "of" },
        plural(score.samples, if gap.in_decibels { "sample" } else { "image" })
    );
    format!("{name}\n{} {samples}\n{} against {against}", score.words(), difference(gap))
}

/// The float model's entry in a legend, if it has a figure.
pub(super) fn float_key(report: &QuantizeReport) -> Option<(Key, String)> {
    Some((Key::Line(Ink::Muted, Stroke::Dashed), format!("Float {}", percent(report.float_figure()?))))
}

fn float_level(report: &QuantizeReport) -> Option<Mark> {
    Some(Mark::Level(Ink::Muted, Stroke::Dashed, report.float_figure()?))
}

/// An axis for these scores and the float model's.
pub(super) fn score_axis(report: &QuantizeReport, figures: impl Iterator<Item = f64>) -> Axis {
    match report.float_figure() {
        Some(float) => Axis::around(report.measure(), figures.chain([float])).in_percent(),
        None => Axis::around("signal to noise (dB)", figures),
    }
}

/// Draws a difference as a dot and its interval. `place` turns points or decibels into a position.
fn interval_marks(ink: Ink, gap: Difference, place: impl Fn(f64) -> Point) -> [Mark; 2] {
    let [low, estimate, high] = gap.shown().map(place);
    [Mark::Line(ink, Stroke::Solid, vec![low, high]), Mark::dots(ink, vec![estimate])]
}

fn gap_axis(report: &QuantizeReport, against: &str, gaps: impl Iterator<Item = Difference>) -> Axis {
    let label = match (report.gives_classes(), against) {
        (true, _) => format!("points against {against}"),
        (false, "float") => "signal to noise (dB)".into(),
        (false, _) => format!("dB against {against}"),
    };
    Axis::around(&label, gaps.flat_map(Difference::shown).chain([0.0]))
}

pub fn ladder(report: &QuantizeReport) -> Option<Chart> {
    let rungs = report.analyses.ladder.as_ref()?;
    let gaps = rungs
        .iter()
        .flat_map(|rung| [Some(rung.score), rung.baseline])
        .flatten()
        .map(|score| score.against_float);
    let names = clipscope_model::Arithmetic::ALL.iter().map(|&rung| rung_name(rung).to_owned());
    let (x, y) = (gap_axis(report, "float", gaps), Axis::categories("", names));
    let mut chart =
        Chart::new("The ladder from float to integers", 190.0, x, y, &columns(report, &["rung", "method"]));
    chart.marks.extend(report.gives_classes().then_some(Mark::Rule(Ink::Muted, Stroke::Dashed, 0.0)));
    chart.legend.extend(float_key(report));
    let aside = if report.baseline.is_some() { 0.14 } else { 0.0 };
    for (nth, series) in series(report).into_iter().enumerate().rev() {
        for (row, rung) in rungs.iter().enumerate() {
            let Some(score) = [Some(rung.score), rung.baseline][nth] else { continue };
            let (row, gap) = (row as f64 + if nth == 0 { aside } else { -aside }, score.against_float);
            chart.marks.extend(interval_marks(series.ink, gap, |points| [points, row]));
            let name = format!("{} · {}", series.name, rung_name(rung.arithmetic));
            chart.tip([gap.shown()[1], row], describe(&name, score, gap, "float"));
            record(&mut chart, row![rung.arithmetic.to_string(), series.label.as_str()], score, gap);
        }
        chart.legend.push((Key::Dot(series.ink), series.name));
    }
    Some(chart)
}

/// Charts each layer quantized alone against float, or spared alone against the whole quantized model.
pub fn sensitivity(report: &QuantizeReport, spared: bool) -> Option<Chart> {
    let (layers, series) = (report.analyses.sensitivity.as_ref()?, series(report).swap_remove(0));
    let pick = |layer: &Sensitivity| {
        if spared { (layer.spared, layer.recovered) } else { (layer.only, layer.only.against_float) }
    };
    let (title, against) = if spared {
        ("Only this layer spared", "all quantized")
    } else {
        ("Only this layer quantized", "float")
    };
    let x = gap_axis(report, against, layers.iter().map(|layer| pick(layer).1));
    let y = Axis::categories("", report.run.layers.iter().map(|layer| layer.name.clone()));
    let mut chart =
        Chart::new(title, 30.0 * report.run.layers.len() as f64, x, y, &columns(report, &["layer"]));
    chart.marks.push(Mark::Rule(Ink::Muted, Stroke::Dashed, 0.0));
    for (row, layer) in layers.iter().enumerate() {
        let (score, gap) = pick(layer);
        chart.marks.extend(interval_marks(series.ink, gap, |points| [points, row as f64]));
        chart.tip([gap.shown()[1], row as f64], describe(&layer.name, score, gap, against));
        record(&mut chart, row![layer.name.as_str()], score, gap);
    }
    chart.legend = vec![
        (Key::Dot(series.ink), series.name),
        (Key::Line(series.ink, Stroke::Solid), "95% interval".into()),
    ];
    Some(chart)
}

fn bits_axis(least: Bits) -> Axis {
    Axis::between("bits of weights and activations", f64::from(least.get()) - 0.5, 8.5).in_whole_numbers()
}

pub fn against_bits(report: &QuantizeReport) -> Option<Chart> {
    let sweep = report.analyses.bits_sweep.as_ref()?;
    // Without labels the agreement is the measure, and has its column already.
    let own_columns = 3 + usize::from(report.data.labelled);
    let y = score_axis(report, sweep.iter().map(|point| point.score.figure()));
    let mut chart = Chart::new(
        format!("{} against bits", capitalized(report.measure())),
        240.0,
        bits_axis(Bits::TWO),
        y,
        &columns(report, &["method", "bits", "weight_bytes", "agreement"][..own_columns]),
    );
    chart.marks.extend(float_level(report));
    let at = |point: &SweepPoint| [point.bits.get().into(), point.score.figure()];
    for curve in sweep.chunks(Bits::ALL.len()).rev() {
        let (ink, points) = (Ink::Method(curve[0].method), curve.iter().map(at).collect::<Vec<Point>>());
        chart.marks.extend(Mark::joined_dots(ink, points));
        chart.legend.insert(0, (Key::Dot(ink), method_name(curve[0].method)));
    }
    chart.legend.extend(float_key(report));
    for point in sweep {
        let SweepPoint { method, bits, score, weight_bytes, .. } = *point;
        let text =
            describe(&format!("{} at {bits} bits", method_name(method)), score, score.against_float, "float");
        let agreement = score.agreement.map(|share| format!(", {} agreement", percent(share)));
        chart.tip(
            at(point),
            format!("{text}\n{} of weights{}", bytes(weight_bytes), agreement.unwrap_or_default()),
        );
        record(
            &mut chart,
            row![method.to_string(), bits.get(), weight_bytes, score.agreement.unwrap_or_default()]
                [..own_columns]
                .to_vec(),
            score,
            score.against_float,
        );
    }
    Some(chart)
}

/// The chart starts at 4 bits, where the differences are too small to see beside those at 2.
pub fn gain_over_max(report: &QuantizeReport) -> Option<Chart> {
    let sweep = report.analyses.bits_sweep.as_ref()?;
    let curves: Vec<&[SweepPoint]> =
        sweep.chunks(Bits::ALL.len()).filter(|curve| curve[0].method != Method::Max).collect();
    let shown = |point: &&SweepPoint| point.bits >= Bits::FOUR;
    let y = gap_axis(report, "max-scaling", sweep.iter().filter(shown).map(|point| point.against_max));
    let x = bits_axis(Bits::FOUR);
    let mut chart = Chart::new("Gain over max-scaling", 240.0, x, y, &columns(report, &["method", "bits"]));
    chart.marks.push(Mark::Level(Ink::Method(Method::Max), Stroke::Dashed, 0.0));
    chart.legend.push((Key::Line(Ink::Method(Method::Max), Stroke::Dashed), method_name(Method::Max)));
    for (nth, curve) in curves.iter().enumerate() {
        let (ink, name) = (Ink::Method(curve[0].method), method_name(curve[0].method));
        for point in curve.iter().filter(shown) {
            let (gap, x) = (point.against_max, f64::from(point.bits.get()) + 0.13 * (nth as f64 - 2.0));
            chart.marks.extend(interval_marks(ink, gap, |points| [x, points]));
            chart.tip(
                [x, gap.shown()[1]],
                describe(&format!("{name} at {} bits", point.bits), point.score, gap, "max-scaling"),
            );
            record(&mut chart, row![point.method.to_string(), point.bits.get()], point.score, gap);
        }
        chart.legend.push((Key::Dot(ink), name));
    }
    Some(chart)
}

pub fn fit_size(report: &QuantizeReport) -> Option<Chart> {
    let (fit, ink) = (report.analyses.fit_size.as_ref()?, Ink::Method(report.run.method));
    let at = |widths: &Widths| [widths.weight_bytes as f64 / 1e3, widths.score.figure()];
    let all = || {
        fit.uniform
            .iter()
            .map(|widths| ("uniform", widths))
            .chain(fit.fitted.iter().map(|widths| ("fitted", widths)))
    };
    let budget = fit.budget_bytes as f64 / 1e3;
    let x = Axis::around("size of the weights (kB)", all().map(|(_, widths)| at(widths)[0]));
    let y = score_axis(report, all().map(|(_, widths)| at(widths)[1]));
    let mut chart = Chart::new(
        format!("{} against size", capitalized(report.measure())),
        210.0,
        x,
        y,
        &columns(report, &["choice", "weight_bits", "weight_bytes"]),
    );
    let uniform: Vec<Point> = fit.uniform.iter().map(at).collect();
    chart.marks.push(Mark::Band(Ink::Muted, budget, f64::MAX));
    chart.marks.extend(float_level(report));
    chart.marks.extend([
        Mark::Line(ink, Stroke::Hairline, uniform.clone()),
        Mark::Dots { ink, size: 3.6, hollow: true, points: uniform },
        Mark::Dots { ink, size: 6.0, hollow: false, points: fit.fitted.iter().map(at).collect() },
    ]);
    chart.legend = vec![
        (Key::Dot(ink), "fitted".into()),
        (Key::Ring(ink), "uniform, 2 to 8 bits".into()),
        (Key::Shade(Ink::Muted), "over budget".into()),
    ];
    chart.legend.extend(float_key(report));
    for (kind, widths) in all() {
        let (bits, score) = (layer_widths(&widths.weight_bits), widths.score);
        chart.tip(
            at(widths),
            describe(
                &format!("{kind}: {bits} bits, {}", bytes(widths.weight_bytes)),
                score,
                score.against_float,
                "float",
            ),
        );
        record(
            &mut chart,
            row![kind, bits.replace(" · ", " "), widths.weight_bytes],
            score,
            score.against_float,
        );
    }
    Some(chart)
}

/// Its tips are in the order of the candidates.
pub fn search(report: &QuantizeReport) -> Option<Chart> {
    let (search, ink) = (report.analyses.search.as_ref()?, Ink::Method(report.run.method));
    let at = |it: &Candidate| [it.file_bytes as f64 / 1e3, it.score.agreement.unwrap_or(it.score.figure())];
    let points = Vec::from_iter(search.candidates.iter().map(at));
    let x = Axis::around("size of the file (kB)", points.iter().map(|point| point[0]));
    let figures = points.iter().map(|point| point[1]);
    let (y, measure) = match report.gives_classes() {
        true => (Axis::around("agreement with float", figures.chain([1.0])).in_percent(), "agreement"),
        false => (Axis::around("signal to noise (dB)", figures), "snr_db"),
    };
    let mut chart = Chart::new(
        "Size against closeness to float",
        260.0,
        x,
        y,
        &["weight_bits", "file_bytes", measure, "samples"],
    );
    let chosen = Vec::from_iter(search.candidates.iter().filter(|it| it.settings == report.settings).map(at));
    chart.legend.push((Key::Ring(ink), "on the calibration samples".into()));
    chart.legend.extend((!chosen.is_empty()).then(|| (Key::Dot(ink), "the model in view".into())));
    if let Some(most) = search.goal.max_size {
        chart.marks.push(Mark::Band(Ink::Muted, most as f64 / 1e3, f64::MAX));
        chart.legend.push((Key::Shade(Ink::Muted), "over budget".into()));
    }
    chart.marks.extend([
        Mark::Line(ink, Stroke::Hairline, points.clone()),
        Mark::Dots { ink, size: 5.0, hollow: true, points },
        Mark::Dots { ink, size: 6.0, hollow: false, points: chosen },
    ]);
    for it in &search.candidates {
        let figure =
            it.score.agreement.map_or(it.score.words(), |share| format!("{} agreement", percent(share)));
        chart.tip(at(it), format!("{}, {figure}\nLayers: {}", bytes(it.file_bytes), it.widths_words()));
        let bits = layer_widths(&it.weight_bits).replace(" · ", " ");
        chart.table.rows.push(row![bits, it.file_bytes, at(it)[1], it.score.samples]);
    }
    Some(chart)
}

/// Each run comes with its name, and there is at least one. Points and decibels share no axis, so only runs of the first
/// one's kind are drawn.
pub(crate) fn saved_runs(runs: &[(&str, &QuantizeReport)]) -> Chart {
    let runs =
        Vec::from_iter(runs.iter().copied().filter(|run| run.1.gives_classes() == runs[0].1.gives_classes()));
    let x = gap_axis(runs[0].1, "float", runs.iter().map(|run| run.1.run.score.against_float));
    let y = Axis::categories("", runs.iter().map(|run| run.0.to_owned()));
    let columns = [&["run", "measure", "score"][..], &SCORE_COLUMNS].concat();
    let mut chart = Chart::new("Saved runs against float", 42.0 * runs.len().max(2) as f64, x, y, &columns);
    chart.marks.push(Mark::Rule(Ink::Muted, Stroke::Dashed, 0.0));
    for (row, &(name, report)) in runs.iter().enumerate() {
        let (score, gap) = (report.run.score, report.run.score.against_float);
        chart
            .marks
            .extend(interval_marks(Ink::Method(report.run.method), gap, |points| [points, row as f64]));
        chart.tip([gap.shown()[1], row as f64], describe(name, score, gap, "float"));
        record(&mut chart, row![name, report.measure()], score, gap);
    }
    chart
}

pub fn confusion(report: &QuantizeReport) -> Option<Chart> {
    let (cells, classes) = (&report.analyses.answers.as_ref()?.confusion, &report.data.class_names);
    let shown = most_confused(cells, classes.len());
    let place = |class: u32| shown.binary_search(&class).ok().map(|place| place as f64);
    let names: Vec<String> = shown.iter().map(|&class| classes[class as usize].clone()).collect();
    let rows = match (report.data.labelled, shown.len() == classes.len()) {
        (true, true) => "true class",
        (true, false) => "true class, of those most confused",
        (false, _) => "the float model's answer",
    };
    let (heading, keys) = match report.data.labelled {
        true => ("label", ["right", "mistaken"]),
        false => ("float_answer", ["as in float", "changed"]),
    };
    let (x, y) =
        (Axis::categories("the integer model's answer", names.clone()), Axis::categories(rows, names));
    let mut chart = Chart::new("Confusion matrix", 330.0, x, y, &[heading, "answer", "count", "float_count"]);
    let most_mistakes = cells
        .iter()
        .filter(|cell| cell.label != cell.answer)
        .map(|cell| cell.count)
        .max()
        .unwrap_or(0)
        .max(1);
    let ink = Ink::Method(report.run.method);
    for cell in cells {
        let [label, answer] = [cell.label, cell.answer].map(|class| classes[class as usize].as_str());
        chart.table.rows.push(row![label, answer, cell.count, cell.float_count]);
        let Some(at) = place(cell.answer).zip(place(cell.label)).map(<[f64; 2]>::from) else { continue };
        let (ink, strength) = match cell.label == cell.answer {
            true => (Ink::Muted, 0.16),
            false => (ink, 0.03 + 0.5 * (cell.count as f64 / most_mistakes as f64).powf(0.7)),
        };
        chart.marks.extend((cell.count > 0).then(|| Mark::Tile {
            at,
            ink,
            strength,
            text: cell.count.to_string(),
        }));
        let images = plural(cell.count, "image");
        chart.tip(
            at,
            match report.data.labelled {
                true => {
                    format!("{label} taken for {answer}\n{images} ({} in float)", count(cell.float_count))
                }
                false => format!("{label} in float, {answer} in integers\n{images}"),
            },
        );
    }
    chart.legend = vec![(Key::Shade(Ink::Muted), keys[0].into()), (Key::Shade(ink), keys[1].into())];
    Some(chart)
}

/// Returns all classes if a chart has room for them, and otherwise those of the commonest mistakes. They are
/// in order.
fn most_confused(cells: &[Confusion], classes: usize) -> Vec<u32> {
    const ROOM: usize = 16;
    if classes <= ROOM {
        return (0..classes as u32).collect();
    }
    let mut cells = cells.to_vec();
    cells.sort_by_key(|cell| (cell.label == cell.answer, std::cmp::Reverse(cell.count)));
    let mut shown = std::collections::BTreeSet::new();
    for cell in cells {
        if shown.len() + 2 <= ROOM {
            shown.extend([cell.label, cell.answer]);
        }
    }
    shown.into_iter().collect()
}
