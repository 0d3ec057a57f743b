//! A chart as plain data. One description gives the picture in the page, the SVG file and the CSV file.

mod axis;
mod frame;
mod label;
mod svg;

pub use axis::Axis;
pub use clipscope_experiment::{Cell, Table};
use clipscope_quant::Method;
pub use frame::Frame;

/// `[x, y]` in the axes' own units.
pub type Point = [f64; 2];

/// A colour's role. The style sheet gives each one its value, by theme.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Ink {
    Method(Method),
    Text,
    Muted,
    Faint,
    Bars,
    Surface,
}

impl Ink {
    /// Returns the CSS custom property.
    pub fn variable(self) -> &'static str {
        match self {
            Self::Method(Method::Max) => "--max",
            Self::Method(Method::Octav) => "--octav",
            // Learned clips are set against max-scaling and OCTAV, so they borrow the colours of others.
            Self::Method(Method::Sweep | Method::Lsq) => "--sweep",
            Self::Method(Method::Percentile(_)) => "--percentile",
            Self::Method(Method::Sigma(_) | Method::Pact) => "--sigma",
            Self::Method(Method::Entropy) => "--entropy",
            Self::Text | Self::Method(_) => "--text",
            Self::Muted => "--muted",
            Self::Faint => "--line",
            Self::Bars => "--bars",
            Self::Surface => "--surface",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stroke {
    Solid,
    Dashed,
    Dotted,
    Hairline,
    /// The stroke is thin and half transparent, for lines that come in dozens.
    Wash,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Mark {
    /// Equal bins from `from` to `to`.
    Bars {
        from: f64,
        to: f64,
        heights: Vec<f64>,
    },
    Line(Ink, Stroke, Vec<Point>),
    /// The area is filled down to the axis.
    Area(Ink, Vec<Point>),
    /// Each method has its own shape, so that colour is never the only cue.
    Dots {
        ink: Ink,
        size: f64,
        hollow: bool,
        points: Vec<Point>,
    },
    /// These large dots must all be seen, so one that would hide another stands above it.
    Pins(Vec<(Ink, Point)>),
    /// A vertical line across the plot.
    Rule(Ink, Stroke, f64),
    /// A horizontal line across the plot.
    Level(Ink, Stroke, f64),
    /// A shaded range of x.
    Band(Ink, f64, f64),
    /// A bar runs along the middle of a category's row, and takes a share of the row's height.
    Span {
        ink: Ink,
        row: usize,
        xs: [f64; 2],
        thickness: f64,
    },
    /// Short ticks along the top, in the given row.
    Rug {
        ink: Ink,
        row: usize,
        xs: Vec<f64>,
    },
    /// The grip of a rule that can be dragged.
    Handle(Ink, f64),
    /// One square of a matrix whose axes are both categories.
    Tile {
        at: Point,
        ink: Ink,
        strength: f64,
        text: String,
    },
}

impl Mark {
    pub fn dots(ink: Ink, points: Vec<Point>) -> Self {
        Self::Dots { ink, size: 4.2, hollow: false, points }
    }

    pub fn joined_dots(ink: Ink, points: Vec<Point>) -> [Self; 2] {
        [Self::Line(ink, Stroke::Solid, points.clone()), Self::dots(ink, points)]
    }
}

/// How a legend entry is drawn.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Key {
    Line(Ink, Stroke),
    Dot(Ink),
    Ring(Ink),
    Shade(Ink),
    Solid(Ink),
}

/// What the tooltip says near a point.
#[derive(Clone, Debug, PartialEq)]
pub struct Tip {
    pub at: Point,
    pub text: String,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Chart {
    pub title: String,
    /// This is the height of the plot alone, in pixels.
    pub height: f64,
    pub x: Axis,
    pub y: Axis,
    /// Marks are drawn from the back to the front.
    pub marks: Vec<Mark>,
    pub legend: Vec<(Key, String)>,
    pub tips: Vec<Tip>,
    /// Whether tips are found by x alone, as on a curve or a histogram.
    pub tips_by_x: bool,
    pub table: Table,
}

impl Chart {
    pub fn new(title: impl Into<String>, height: f64, x: Axis, y: Axis, columns: &[&str]) -> Self {
        let (title, table) = (title.into(), Table::new(columns));
        Self { title, height, x, y, marks: vec![], legend: vec![], tips: vec![], tips_by_x: false, table }
    }

    pub fn tip(&mut self, at: Point, text: String) {
        self.tips.push(Tip { at, text });
    }

    /// Returns the index of the tip nearest to a pixel.
    pub fn nearest_tip(&self, frame: &Frame, pixel: Point) -> Option<usize> {
        let distance = |tip: &Tip| {
            let [x, y] = frame.pixel(tip.at);
            (x - pixel[0]).hypot(if self.tips_by_x { 0.0 } else { y - pixel[1] })
        };
        let distances = self.tips.iter().map(distance).enumerate();
        distances.filter(|tip| tip.1 < 48.0).min_by(|a, b| a.1.total_cmp(&b.1)).map(|tip| tip.0)
    }

    /// Returns the name for the chart's files, without an ending.
    pub fn file_stem(&self) -> String {
        let words = self.title.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
        words.collect::<Vec<_>>().join("-").to_lowercase()
    }
}
