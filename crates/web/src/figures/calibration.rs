//! A calibration's clips and errors, tensor by tensor: the paper's Figure 5(a).

use clipscope_experiment::{CalibratedTensor, CalibrationReport, Choice, TensorRole, words::*};
use clipscope_quant::Method;

use crate::{
    chart::{Axis, Chart, Ink, Key, Mark, Point, Stroke},
    prose::method_name,
    row,
};

pub(crate) fn clips(report: &CalibrationReport, role: TensorRole) -> Chart {
    by_tensor(report, role, ["clip", "clip (log scale)"], |_, choice| Some(choice.clip.into()))
}

pub(crate) fn errors(report: &CalibrationReport, role: TensorRole) -> Chart {
    let ratio =
        |tensor: &CalibratedTensor, choice: Choice| Some(choice.mse / tensor.choice(Method::Octav)?.mse);
    by_tensor(report, role, ["error over OCTAV's", "error over OCTAV's (log scale)"], ratio)
}

/// The percentiles share a colour, and differ in their strokes.
fn by_tensor(
    report: &CalibrationReport,
    role: TensorRole,
    [quantity, label]: [&str; 2],
    figure: fn(&CalibratedTensor, Choice) -> Option<f64>,
) -> Chart {
    let mut tensors: Vec<&CalibratedTensor> =
        report.tensors.iter().filter(|tensor| tensor.role == role).collect();
    // In their own order, a layer's unlike tensors would make every line a saw.
    let kind = |tensor: &CalibratedTensor| tensor.name.split_once('.').unwrap_or_default().1.to_owned();
    let kinds: Vec<String> = tensors.iter().map(|tensor| kind(tensor)).collect();
    tensors.sort_by_cached_key(|tensor| kinds.iter().position(|first| *first == kind(tensor)));
    let numbered = || (1..).map(f64::from).zip(tensors.iter().copied());
    let line = |method: Method| {
        let point =
            |(nth, tensor): (f64, &CalibratedTensor)| Some([nth, figure(tensor, tensor.choice(method)?)?]);
        (
            method,
            numbered().filter_map(point).filter(|point| point[1] > 0.0 && point[1].is_finite()).collect(),
        )
    };
    let lines: Vec<(Method, Vec<Point>)> =
        tensors.iter().take(1).flat_map(|it| &it.choices).map(|it| line(it.method)).collect();
    let (x, y) = (
        Axis::between("tensor, by kind and then by layer", 0.0, tensors.len() as f64 + 1.0)
            .in_whole_numbers(),
        Axis::log(label, lines.iter().flat_map(|line| &line.1).map(|point| point[1]), [1.2, 1.2]),
    );
    let mut chart = Chart::new(
        format!("{role} {quantity} by tensor"),
        240.0,
        x,
        y,
        &["tensor", "method", "clip", "squared error"],
    );
    chart.tips_by_x = true;
    for (nth, tensor) in numbered() {
        if tensor.disagreement().is_some() {
            chart.marks.push(Mark::Band(Ink::Text, nth - 0.5, nth + 0.5));
        }
        let mut text = tensor.name.clone();
        for &choice @ Choice { method, clip, mse, .. } in &tensor.choices {
            text +=
                &format!("\n{}: {}", method_name(method), figure(tensor, choice).map_or("–".into(), number));
            chart.table.rows.push(row![tensor.name.as_str(), method.to_string(), f64::from(clip), mse]);
        }
        if let Some(octav) = tensor.choice(Method::Octav).and_then(|choice| figure(tensor, choice)) {
            chart.tip([nth, octav], text);
        }
    }
    let (is_shaded, behind) = (!chart.marks.is_empty(), chart.marks.len());
    let mut strokes = [Stroke::Hairline, Stroke::Dashed, Stroke::Dotted].into_iter().cycle();
    for (method, points) in lines {
        let (ink, is_percentile) = (Ink::Method(method), matches!(method, Method::Percentile(_)));
        let stroke = if is_percentile { strokes.next().unwrap_or(Stroke::Dotted) } else { Stroke::Solid };
        let place = if method == Method::Octav { chart.marks.len() } else { behind };
        chart.marks.insert(place, Mark::Line(ink, stroke, points));
        chart.legend.push((Key::Line(ink, stroke), method_name(method)));
    }
    chart.legend.extend(is_shaded.then(|| (Key::Shade(Ink::Text), "The sweep disagrees".into())));
    chart
}

/// Charts the paper's Table 6.
pub(crate) fn times(report: &CalibrationReport) -> Chart {
    let (kinds, methods) = ([("weights", true), ("activations", false)], [Method::Octav, Method::Sweep]);
    let bars: Vec<_> = kinds
        .into_iter()
        .flat_map(|(kind, of_weights)| {
            methods.into_iter().zip(report.seconds(of_weights)).map(move |bar| (kind, bar))
        })
        .collect();
    let x = Axis::from_zero("seconds", bars.iter().map(|bar| bar.1.1));
    let y = Axis::categories("", bars.iter().map(|bar| bar.0.to_owned()));
    let mut chart = Chart::new("calibration time", 130.0, x, y, &["tensors", "method", "seconds"]);
    for (row, (kind, (method, seconds))) in bars.into_iter().enumerate() {
        chart.marks.push(Mark::Span { ink: Ink::Method(method), row, xs: [0.0, seconds], thickness: 0.6 });
        chart.tip([seconds, row as f64], format!("{kind}\n{}: {}", method_name(method), duration(seconds)));
        chart.table.rows.push(row![kind, method.to_string(), seconds]);
    }
    chart.legend.extend(methods.map(|method| (Key::Solid(Ink::Method(method)), method_name(method))));
    chart
}
