//! The layout of a plot at a given width.

use super::{
    Axis, Chart, Point,
    label::{self, LINE},
};

/// A slanted label under the x axis has one line of this width.
const WIDEST_SLANTED: f64 = 150.0;

/// Where a chart's plot lies in its picture, in pixels.
#[derive(Clone, Debug, PartialEq)]
pub struct Frame {
    pub(super) x: Axis,
    pub(super) y: Axis,
    pub(super) x_ticks: Vec<(f64, String)>,
    pub(super) y_ticks: Vec<(f64, String)>,
    pub(super) slanted: bool,
    /// The place of each legend entry, and its lines.
    pub(super) legend: Vec<(Point, String)>,
    pub(super) left: f64,
    pub(super) right: f64,
    pub(super) top: f64,
    pub(super) bottom: f64,
    pub(super) size: Point,
}

impl Frame {
    pub fn new(chart: &Chart, width: f64) -> Self {
        let widest =
            |ticks: &[(f64, String)]| ticks.iter().map(|tick| label::width(&tick.1)).fold(0.0, f64::max);
        let mut y_ticks =
            chart.y.ticks((chart.height / if chart.y.is_categories() { 13.0 } else { 30.0 }) as usize);
        let lines = (chart.height / y_ticks.len().max(1) as f64 / LINE) as usize;
        y_ticks
            .iter_mut()
            .for_each(|tick| tick.1 = label::wrap(&tick.1, (0.4 * width).clamp(90.0, 260.0), lines));
        let left = if chart.y.label.is_empty() { 8.0 } else { 24.0 } + widest(&y_ticks).max(28.0);
        let right = (width - 12.0).max(left + 20.0);
        let mut x_ticks = chart.x.ticks(
            ((right - left) / if chart.x.is_categories() { 15.0 } else { 44f64.max(width / 12.0) }).max(3.0)
                as usize,
        );
        x_ticks.iter_mut().for_each(|tick| tick.1 = label::wrap(&tick.1, WIDEST_SLANTED, 1));
        let slanted =
            chart.x.is_categories() && (widest(&x_ticks) + 6.0) * x_ticks.len() as f64 > right - left;

        // The row that is being filled ends at the middle of its last line.
        let (mut next, mut end) = ([0.0, 8.0], 8.0f64);
        let place = |(_, text): &(_, String)| {
            let text = label::wrap(text, width - 22.0, 4);
            let length = 34.0 + label::width(&text);
            if next[0] > 0.0 && next[0] + length > width + 12.0 {
                next = [0.0, end + 18.0];
            }
            (next[0], end) = (next[0] + length, end.max(next[1] + LINE * text.matches('\n').count() as f64));
            ([next[0] - length, next[1]], text)
        };
        let legend: Vec<_> = chart.legend.iter().map(place).collect();
        let top = if legend.is_empty() { 8.0 } else { end + 20.0 };
        let bottom = top + chart.height;
        let size = [width, bottom + 38.0 + if slanted { 0.7 * widest(&x_ticks) } else { 0.0 }];
        Self {
            x: chart.x.clone(),
            y: chart.y.clone(),
            x_ticks,
            y_ticks,
            slanted,
            legend,
            left,
            right,
            top,
            bottom,
            size,
        }
    }

    pub fn pixel(&self, [x, y]: Point) -> Point {
        let down = if self.y.is_categories() { self.y.share(y) } else { 1.0 - self.y.share(y) };
        [self.left + self.x.share(x) * (self.right - self.left), self.top + down * (self.bottom - self.top)]
    }

    /// Returns the nearest pixel to a point that is inside the plot.
    pub fn pixel_within(&self, point: Point) -> Point {
        let [x, y] = self.pixel(point);
        [x.clamp(self.left, self.right), y.clamp(self.top, self.bottom)]
    }

    /// Returns how far along the x axis a pixel lies, held to the axis.
    pub fn share_at(&self, pixel: f64) -> f64 {
        ((pixel - self.left) / (self.right - self.left)).clamp(0.0, 1.0)
    }

    /// Tells whether a pixel lies in the plot, or on a handle at its side.
    pub fn holds(&self, [x, y]: Point) -> bool {
        (self.left - 4.0..=self.right + 12.0).contains(&x) && (self.top..=self.bottom).contains(&y)
    }
}
