//! What each step beyond the textbook wins, and one channel's error on its way from weight to weight.

use clipscope_experiment::{Inspection, QuantizeReport, RoundedWeight, Stage, words::*};
use clipscope_quant::Method;

use super::accuracy::{float_key, measure_column, score_axis};
use crate::{
    chart::{Axis, Chart, Ink, Key, Mark, Point, Stroke},
    row,
};

const OCTAV: Ink = Ink::Method(Method::Octav);

/// Charts each stage's score, or else its divergence from float.
pub fn stages(report: &QuantizeReport, by_divergence: bool) -> Option<Chart> {
    let stages = report.analyses.stages.as_ref()?;
    let values: Vec<f64> = stages
        .iter()
        .map(|it| if by_divergence { it.kl_divergence } else { Some(it.score.figure()) })
        .collect::<Option<_>>()?;
    let (title, x) = match by_divergence {
        true => (
            "KL divergence".to_owned(),
            Axis::log("KL divergence (log scale)", values.iter().copied(), [1.5, 1.5]),
        ),
        false => (capitalized(report.measure()), score_axis(report, values.iter().copied())),
    };
    let y = Axis::categories("", Stage::ALL.iter().map(|stage| capitalized(stage.words())));
    let columns = &["stage", measure_column(report), "samples", "kl_divergence"]
        [..3 + usize::from(stages.first()?.kl_divergence.is_some())];
    let mut chart = Chart::new(format!("{title} step by step"), 190.0, x, y, columns);
    if let (Some(float), false) = (report.float_figure(), by_divergence) {
        chart.marks.push(Mark::Rule(Ink::Muted, Stroke::Dashed, float));
        chart.legend.extend(float_key(report));
    }
    let points: Vec<Point> = values.iter().enumerate().map(|(row, &value)| [value, row as f64]).collect();
    chart.marks.push(Mark::Line(Ink::Muted, Stroke::Hairline, points.clone()));
    for (it, at) in stages.iter().zip(points) {
        let ink = if it.stage == Stage::Max { Ink::Method(Method::Max) } else { OCTAV };
        chart.marks.push(Mark::dots(ink, vec![at]));
        let (name, figure) = (capitalized(it.stage.words()), it.score.words());
        let divergence = it.kl_divergence.map(|divergence| format!("\nKL divergence {}", number(divergence)));
        chart.tip(at, format!("{name}\n{figure} {}{}", report.measure(), divergence.unwrap_or_default()));
        let cells = row![
            it.stage.to_string(),
            it.score.figure(),
            it.score.samples,
            it.kl_divergence.unwrap_or_default()
        ];
        chart.table.rows.push(cells[..columns.len()].to_vec());
    }
    chart.legend.extend([
        (Key::Dot(Ink::Method(Method::Max)), "Max-scaling".into()),
        (Key::Dot(OCTAV), "OCTAV".into()),
    ]);
    Some(chart)
}

/// Draws each weight against its nearest code, so that the push that it got can be seen at any width.
pub fn compensation(inspection: &Inspection) -> Option<Chart> {
    let weights = Some(&inspection.compensation).filter(|weights| !weights.is_empty())?;
    let nearest = |it: &RoundedWeight| inspection.explanation.grid.code(it.float, 1.0) as f32;
    let heights =
        |it: &RoundedWeight| [it.float, it.moved, it.code.into()].map(|value| f64::from(value - nearest(it)));
    let x = Axis::between("weights, in the order that they are rounded", 0.4, weights.len() as f64 + 0.6)
        .in_whole_numbers();
    let y = Axis::around("steps from the nearest level", weights.iter().flat_map(heights).chain([-1.0, 1.0]))
        .in_whole_numbers();
    let columns = ["turn", "weight", "float", "aim", "moved", "code"];
    let mut chart = Chart::new(format!("{} being rounded", inspected(inspection)), 220.0, x, y, &columns);
    chart.tips_by_x = true;
    chart.marks.extend([-0.5, 0.5].map(|edge| Mark::Level(Ink::Muted, Stroke::Dotted, edge)));
    let mut points: [Vec<Point>; 3] = Default::default();
    for (turn, it) in (1usize..).zip(weights) {
        let [float, moved, code] = heights(it).map(|height| [turn as f64, height]);
        chart.marks.extend([
            Mark::Line(Ink::Text, Stroke::Solid, vec![float, moved]),
            Mark::Line(OCTAV, Stroke::Dotted, vec![moved, code]),
        ]);
        points.iter_mut().zip([float, moved, code]).for_each(|(all, point)| all.push(point));
        let error = f32::from(it.code) - it.moved;
        chart.tip(
            moved,
            format!("weight {} is {:.2} steps\npushed to {:.2}, rounded to {}\nit passes on an error of {error:+.2}", it.index, it.float, it.moved, it.code),
        );
        chart.table.rows.push(row![turn, it.index, it.float, it.aim, it.moved, f64::from(it.code)]);
    }
    let [float, moved, code] = points;
    chart.marks.extend([
        Mark::Dots { ink: Ink::Muted, size: 3.4, hollow: true, points: float },
        Mark::Dots { ink: Ink::Text, size: 2.4, hollow: false, points: moved },
        Mark::dots(OCTAV, code),
    ]);
    chart.legend = vec![
        (Key::Ring(Ink::Muted), "float weight".into()),
        (Key::Line(Ink::Text, Stroke::Solid), "push from earlier errors".into()),
        (Key::Dot(OCTAV), "its code".into()),
        (Key::Line(Ink::Muted, Stroke::Dotted), "halfway to the next level".into()),
    ];
    Some(chart)
}
