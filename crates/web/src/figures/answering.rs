//! Question answering by width: the paper's Table 5 as a chart.

use clipscope_experiment::{Group, words::percent};

use super::training::Series;
use crate::{
    chart::{Axis, Chart, Key, Mark, Point, Stroke},
    row,
};

/// Returns `None` unless the finished runs have more than one width.
pub(crate) fn by_width(groups: &[&Group]) -> Option<Chart> {
    let point = |group: &Group| {
        Some([group.first().quantization.as_ref()?.settings.weight_bits.get().into(), group.figure()?.mean])
    };
    // The axis has only the weights' width, so a line must tell any other that the activations have.
    let activations = |group: &Group| Some(group.first().quantization.as_ref()?.settings.activation_bits);
    let mut all = groups.iter().filter_map(|group| activations(group));
    let is_fixed = all.next().is_none_or(|first| all.all(|bits| bits == first));
    let own_activations = |group: &Group| {
        let weights = group.first().quantization.as_ref()?.settings.weight_bits;
        activations(group).filter(|&bits| !is_fixed && bits != weights)
    };
    let line_of = |group: &Group| (group.method(), group.variant.clone(), own_activations(group));
    let mut lines: Vec<(&Group, Vec<Point>)> = Vec::new();
    for (&group, point) in groups.iter().filter_map(|group| Some((group, point(group)?))) {
        match lines.iter_mut().find(|line| line_of(line.0) == line_of(group)) {
            Some(line) => line.1.push(point),
            None => lines.push((group, vec![point])),
        }
    }
    let widths = || lines.iter().flat_map(|line| &line.1).map(|point| point[0]);
    let (least, most) = (widths().reduce(f64::min)?, widths().reduce(f64::max)?);
    let x =
        (most > least).then(|| Axis::between("weight bits", least - 0.3, most + 0.3).in_whole_numbers())?;
    let mut chart = Chart::new(
        "F1 by width",
        250.0,
        x,
        Axis::between("F1", 0.0, 1.0).in_percent(),
        &["setting", "bits", "F1"],
    );
    let float = groups.iter().find(|group| group.first().quantization.is_none());
    let firsts: Vec<&Group> = lines.iter().map(|line| line.0).collect();
    for (Series { name, ink, stroke, .. }, (group, points)) in Series::all(&firsts).into_iter().zip(lines) {
        let name = name + &own_activations(group).map(|bits| format!(", A{bits}")).unwrap_or_default();
        for &[bits, f1] in &points {
            chart.tip([bits, f1], format!("{bits} bits\n{name}: {}", percent(f1)));
            chart.table.rows.push(row![name.as_str(), bits, f1]);
        }
        chart.marks.push(Mark::Line(ink, stroke, points.clone()));
        chart.marks.push(Mark::Dots { ink, size: 4.2, hollow: stroke == Stroke::Dashed, points });
        chart.legend.push((Key::Line(ink, stroke), name));
    }
    if let Some((Series { name, ink, stroke, .. }, f1)) =
        float.and_then(|it| Series::all(&[it]).pop().zip(it.figure()))
    {
        chart.marks.insert(0, Mark::Level(ink, stroke, f1.mean));
        chart.table.rows.push(row![name.as_str(), 32.0, f1.mean]);
        chart.legend.push((Key::Line(ink, stroke), name));
    }
    Some(chart)
}
