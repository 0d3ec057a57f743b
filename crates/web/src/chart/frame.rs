//! The layout of a plot at a given width.

use super::{Axis, Chart, Point};

/// The width of an average character of a tick's label.
const CHARACTER: f64 = 6.2;

fn text_width(text: &str) -> f64 {
    CHARACTER * text.chars().count() as f64
}

/// Where a chart's plot lies in its picture, in pixels.
#[derive(Clone, Debug, PartialEq)]
pub struct Frame {
    pub(super) x: Axis,
    pub(super) y: Axis,
    pub(super) x_ticks: Vec<(f64, String)>,
    pub(super) y_ticks: Vec<(f64, String)>,
    pub(super) slanted: bool,
    /// The place of each legend entry.
    pub(super) legend: Vec<Point>,
    pub(super) left: f64,
    pub(super) right: f64,
    pub(super) top: f64,
    pub(super) bottom: f64,
    pub(super) size: Point,
}

impl Frame {
    pub fn new(chart: &Chart, width: f64) -> Self {
        let widest =
            |ticks: &[(f64, String)]| ticks.iter().map(|tick| text_width(&tick.1)).fold(0.0, f64::max);
        let y_ticks =
            chart.y.ticks((chart.height / if chart.y.is_categories() { 13.0 } else { 30.0 }) as usize);
        let left = if chart.y.label.is_empty() { 8.0 } else { 24.0 } + widest(&y_ticks).max(28.0);
        let right = (width - 12.0).max(left + 20.0);
        let x_ticks = chart.x.ticks(
            ((right - left) / if chart.x.is_categories() { 15.0 } else { 44f64.max(width / 12.0) }) as usize,
        );
        let slanted =
            chart.x.is_categories() && (widest(&x_ticks) + 6.0) * x_ticks.len() as f64 > right - left;

        let mut next = [0.0, 8.0];
        let place = |(_, text): &(_, String)| {
            let length = 34.0 + text_width(text);
            if next[0] > 0.0 && next[0] + length > width + 12.0 {
                next = [0.0, next[1] + 18.0];
            }
            next[0] += length;
            [next[0] - length, next[1]]
        };
        let legend: Vec<Point> = chart.legend.iter().map(place).collect();
        let top = legend.last().map_or(8.0, |last| last[1] + 20.0);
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

    /// The nearest pixel to a point that is inside the plot.
    pub fn pixel_within(&self, point: Point) -> Point {
        let [x, y] = self.pixel(point);
        [x.clamp(self.left, self.right), y.clamp(self.top, self.bottom)]
    }

    /// The x under a pixel, held to the axis.
    pub fn x_at(&self, pixel: f64) -> f64 {
        self.x.value(((pixel - self.left) / (self.right - self.left)).clamp(0.0, 1.0))
    }
}
