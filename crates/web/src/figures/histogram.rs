//! Histograms with clips drawn on them.

use clipscope_experiment::{Distribution, LayerReport, Operand, QuantizeReport, words::*};
use clipscope_quant::{Grid, Levels};

use super::{median, series};
use crate::{
    chart::{Axis, Chart, Ink, Key, Mark, Stroke},
    row,
};

/// More levels than this would only grey the plot.
const MOST_LEVELS: i32 = 64;

fn bare(title: String, height: f64, quantity: &str, distribution: &Distribution, log: bool) -> Chart {
    let Distribution { low, high, zeros, outside, .. } = *distribution;
    let heights: Vec<f64> = distribution.counts.iter().map(|&count| count as f64).collect();
    let total = heights.iter().sum::<f64>() + (zeros + outside) as f64;
    let label = match zeros as f64 / total {
        _ if outside > 0 => format!("{quantity} ({} more lie off the scale)", count(outside as usize)),
        share if share >= 0.005 => format!("{quantity} ({:.0}% zeros left out)", 100.0 * share),
        _ => quantity.to_owned(),
    };
    let y = if log {
        Axis::log("count", heights.iter().copied().chain([1.0]), [2.0, 3.0])
    } else {
        Axis::from_zero("count", heights.iter().copied()).in_whole_numbers()
    };
    let margin = 0.015 * (high - low);
    let x = Axis::between(&label, if low < 0.0 { low - margin } else { low }, high + margin);
    let mut chart = Chart::new(title, height, x, y, &["what", "from", "to", "count"]);
    chart.tips_by_x = true;
    chart.table.rows.push(row!["zeros", 0.0, 0.0, zeros]);
    chart.table.rows.extend((outside > 0).then(|| row!["off the scale", None::<f64>, None::<f64>, outside]));
    let edge = |nth: usize| low + (high - low) * nth as f64 / heights.len() as f64;
    for (nth, &values) in distribution.counts.iter().enumerate() {
        let (from, to) = (edge(nth), edge(nth + 1));
        chart.tip(
            [from.midpoint(to), values as f64],
            format!("{} to {}\n{} values", number(from), number(to), count(values as usize)),
        );
        chart.table.rows.push(row!["bin", from, to, values]);
    }
    chart.marks.push(Mark::Bars { from: low, to: high, heights });
    chart
}

/// Returns the clip's place on the axis: on both sides of zero, if there are values there.
fn sides(distribution: &Distribution, clip: f32) -> impl Iterator<Item = f64> {
    [f64::from(clip), -f64::from(clip)].into_iter().take(if distribution.low < 0.0 { 2 } else { 1 })
}

/// Returns both ends of a range with a zero point, or else the clip's [`sides`].
fn ends_on_axis(distribution: &Distribution, low: Option<f32>, clip: f32) -> Vec<f64> {
    // An end at zero must still shade its own side.
    low.map_or_else(|| sides(distribution, clip).collect(), |low| vec![clip.into(), -f64::from(low.abs())])
}

fn beyond(ink: Ink, side: f64) -> Mark {
    Mark::Band(ink, side, f64::INFINITY.copysign(side))
}

fn clips_of(layer: &LayerReport, operand: Operand) -> Vec<f32> {
    match operand {
        Operand::Weights => layer.weight_clips.clone(),
        Operand::Input => Vec::from_iter(layer.input_clip),
    }
}

/// Charts one tensor of a layer, under both methods' clips.
pub fn with_both_clips(report: &QuantizeReport, layer: usize, operand: Operand, log: bool) -> Option<Chart> {
    let histograms = report.analyses.histograms.as_ref()?.get(layer)?;
    let (distribution, quantity) = match operand {
        Operand::Weights => (&histograms.weights, "weight"),
        Operand::Input => (&histograms.input, "activation"),
    };
    let mut chart = bare(format!("{} {operand}", histograms.name), 112.0, quantity, distribution, log);
    for (row, series) in series(report).into_iter().enumerate().rev() {
        let clips = clips_of(&series.run.layers[layer], operand);
        let Some(middle) = median(&clips) else { continue };
        let low = series.run.layers[layer].input_low.filter(|_| operand == Operand::Input);
        let places = || ends_on_axis(distribution, low, middle).into_iter();
        let stroke = if row == 0 { Stroke::Solid } else { Stroke::Dashed };
        // The dashed rule goes in front, where it still shows if the two coincide.
        chart.marks.splice(1..1, places().map(|x| Mark::Rule(series.ink, stroke, x)));
        if row == 0 && clips.len() == 1 {
            chart.marks.extend(places().map(|x| beyond(series.ink, x)));
        }
        if clips.len() > 1 {
            let xs = clips.iter().flat_map(|&clip| sides(distribution, clip)).collect();
            chart.marks.push(Mark::Rug { ink: series.ink, row, xs });
        }
        chart.legend.push((Key::Line(series.ink, stroke), format!("{} {}", series.name, ends(low, middle))));
        chart.table.rows.extend(
            clips
                .iter()
                .map(|&clip| row![format!("{} clip", series.label), low.unwrap_or(clip), clip, None::<u64>]),
        );
    }
    Some(chart)
}

/// A tensor on its grid.
pub struct OnGrid<'a> {
    pub title: String,
    pub quantity: &'a str,
    pub distribution: &'a Distribution,
    pub grid: Grid,
    pub clip: f32,
    /// The lower end, on levels with a zero point.
    pub low: Option<f32>,
    pub ink: Ink,
    pub draggable: bool,
}

impl OnGrid<'_> {
    /// Draws the grid's levels behind the bars, and the clipped tails shaded.
    pub fn chart(self, height: f64, log: bool) -> Chart {
        let Self { distribution, grid, clip, low, ink, .. } = self;
        let mut chart = bare(self.title, height, self.quantity, distribution, log);
        let stride = ((grid.highest() - grid.lowest() + 1) / MOST_LEVELS).max(1);
        let Levels { lowest, highest, step } =
            low.map_or(grid.levels(grid.step(clip)), |low| grid.levels_between([low, clip]));
        let levels = (lowest..=highest).step_by(stride as usize).map(|code| f64::from(code as f32 * step));
        chart.marks.extend(levels.map(|level| Mark::Rule(ink, Stroke::Wash, level)));
        for x in ends_on_axis(distribution, low, clip) {
            chart.marks.extend([beyond(ink, x), Mark::Rule(ink, Stroke::Solid, x)]);
        }
        let handles = [clip].into_iter().chain(low).filter(|_| self.draggable);
        chart.marks.extend(handles.map(|end| Mark::Handle(ink, end.into())));
        let levels = if stride > 1 { format!("one level in {stride}") } else { "levels".to_owned() };
        chart.legend = vec![
            (Key::Line(ink, Stroke::Solid), format!("clip {}", ends(low, clip))),
            (Key::Line(ink, Stroke::Wash), format!("{} {levels}", clipscope_experiment::words::grid(grid))),
            (Key::Shade(ink), "beyond the clip".into()),
        ];
        chart.table.rows.push(row!["clip", low.unwrap_or(clip), clip, None::<u64>]);
        chart
    }
}
