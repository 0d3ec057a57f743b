//! Quantities across a model's layers, and across one layer's channels.

use clipscope_experiment::{LayerReport, LayerSnr, Operand, QuantizeReport, words::*};

use super::{Series, median, series};
use crate::{
    chart::{Axis, Chart, Key, Mark, Point, Stroke},
    row,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Quantity {
    Clip,
    Error,
}

impl Quantity {
    fn axis(self, values: &[Vec<Option<f64>>]) -> Axis {
        let values = values.iter().flatten().flatten().copied();
        match self {
            Self::Clip => Axis::from_zero("clip", values),
            Self::Error => Axis::log("squared error (log scale)", values, [1.6, 1.6]),
        }
    }

    fn name(self) -> &'static str {
        if self == Self::Clip { "clip" } else { "mse" }
    }
}

/// Draws one value for each place and series. Only layers are joined by lines: channels have no order.
fn plot(chart: &mut Chart, series: &[Series], places: &[String], values: &[Vec<Option<f64>>], joined: bool) {
    for (series, values) in series.iter().zip(values).rev() {
        let mut points: Vec<Point> = Vec::new();
        for (nth, (place, &value)) in places.iter().zip(values).enumerate() {
            chart.table.rows.push(row![place.as_str(), series.label.as_str(), value]);
            if let Some(value) = value {
                points.push([nth as f64, value]);
                chart.tip([nth as f64, value], format!("{place}\n{}: {}", series.name, number(value)));
            }
        }
        chart.marks.extend(joined.then(|| Mark::Line(series.ink, Stroke::Solid, points.clone())));
        chart.marks.push(Mark::Dots {
            ink: series.ink,
            size: if places.len() > 40 { 2.4 } else { 4.2 },
            hollow: false,
            points,
        });
        chart.legend.push((Key::Dot(series.ink), series.name.clone()));
    }
}

fn layer_names(report: &QuantizeReport) -> Vec<String> {
    report.run.layers.iter().map(|layer| layer.name.clone()).collect()
}

/// Draws the paper's Figure 2. A layer with a clip for each channel shows their median.
pub fn across_layers(report: &QuantizeReport, operand: Operand, quantity: Quantity) -> Chart {
    let value = |layer: &LayerReport| match (operand, quantity) {
        (Operand::Weights, Quantity::Clip) => median(&layer.weight_clips).map(f64::from),
        (Operand::Input, Quantity::Clip) => layer.input_clip.map(f64::from),
        (Operand::Weights, Quantity::Error) => layer.method.map(|_| layer.weight_mse),
        (Operand::Input, Quantity::Error) => layer.method.map(|_| layer.input_mse),
    };
    let (series, names) = (series(report), layer_names(report));
    let values: Vec<Vec<_>> =
        series.iter().map(|series| series.run.layers.iter().map(value).collect()).collect();
    let (title, x) =
        (format!("{operand} {} by layer", quantity.name()), Axis::categories("layer", names.clone()));
    let mut chart =
        Chart::new(title, 150.0, x, quantity.axis(&values), &["layer", "method", quantity.name()]);
    plot(&mut chart, &series, &names, &values, true);
    chart
}

/// Charts the weights of the inspected layer.
pub fn across_channels(report: &QuantizeReport, quantity: Quantity) -> Option<Chart> {
    let (inspection, series) = (report.analyses.inspection.as_ref()?, series(report));
    let layer = report.run.layers.iter().position(|layer| layer.name == inspection.layer)?;
    let channels = report.run.layers[layer].shape[0];
    let values: Vec<Vec<Option<f64>>> = match quantity {
        Quantity::Error => {
            inspection.channel_mse.iter().map(|errors| errors.iter().copied().map(Some).collect()).collect()
        }
        Quantity::Clip => {
            let clips = series
                .iter()
                .map(|series| series.run.layers[layer].weight_clips.iter().cycle().take(channels));
            clips.map(|clips| clips.map(|&clip| Some(clip.into())).collect()).collect()
        }
    };
    let x = Axis::between("output channel", -0.7, channels as f64 - 0.3).in_whole_numbers();
    let title = format!("{} weight {} by channel", inspection.layer, quantity.name());
    let mut chart =
        Chart::new(title, 150.0, x, quantity.axis(&values), &["channel", "method", quantity.name()]);
    chart.marks.extend(
        inspection
            .channel
            .map(|channel| Mark::Band(series[0].ink, channel as f64 - 0.5, channel as f64 + 0.5)),
    );
    plot(
        &mut chart,
        &series,
        &(0..channels).map(|channel| format!("channel {channel}")).collect::<Vec<_>>(),
        &values,
        false,
    );
    Some(chart)
}

/// Where a layer's noise is measured.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Noise {
    Own,
    Accumulated,
    AtTheOutputs,
}

pub fn signal_to_noise(report: &QuantizeReport, noise: Noise) -> Option<Chart> {
    let (snr, names) = (report.analyses.snr.as_ref()?, layer_names(report));
    let runs = || [&snr.layers].into_iter().chain(&snr.baseline);
    let (value, title): (fn(&LayerSnr) -> Option<f64>, _) = match noise {
        Noise::Own => (|layer| layer.own_db, "Own signal-to-noise ratio"),
        Noise::Accumulated => (|layer| layer.accumulated_db, "Accumulated signal-to-noise ratio"),
        Noise::AtTheOutputs => (|layer| layer.output_db, "Signal-to-noise ratio at the outputs"),
    };
    let values: Vec<Vec<_>> = runs().map(|layers| layers.iter().map(value).collect()).collect();
    // One scale serves all the charts.
    let all = runs()
        .flatten()
        .flat_map(|layer| [layer.own_db, layer.accumulated_db, layer.output_db, Some(0.0)])
        .flatten();
    let (x, y) = (Axis::categories("layer", names.clone()), Axis::around("signal to noise (dB)", all));
    let mut chart = Chart::new(title, 160.0, x, y, &["layer", "method", "decibels"]);
    plot(&mut chart, &series(report), &names, &values, true);
    Some(chart)
}
