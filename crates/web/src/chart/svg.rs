//! Draws a chart. All text passes through [`Canvas::text`], which escapes it.

use clipscope_quant::Method;

use super::{Chart, Frame, Ink, Key, Mark, Point, Stroke, label::LINE};
use crate::markup::escape;

const FONT: &str = r#"font-family="Inter, system-ui, sans-serif" font-size="11""#;

impl Chart {
    /// Draws the chart for the page, where colours follow the style sheet.
    pub fn to_inline_svg(&self, frame: &Frame) -> String {
        let [width, height] = frame.size;
        let body = self.draw(frame, &|ink| format!("var({})", ink.variable()));
        format!(r#"<svg width="{width}" height="{height:.0}" aria-hidden="true" {FONT}>{body}</svg>"#)
    }

    /// Writes a file that stands alone, with its title, a background and the given colours.
    pub fn to_svg_file(&self, colour: &dyn Fn(Ink) -> String) -> String {
        let frame = Frame::new(self, 720.0);
        let (width, height) = (frame.size[0] + 32.0, frame.size[1].ceil() + 56.0);
        let mut canvas = Canvas { frame: &frame, colour, svg: String::new() };
        canvas.rectangle([0.0, 0.0], [width, height], Ink::Surface, 1.0);
        canvas.text([16.0, 22.0], Ink::Text, r#"font-size="14" font-weight="600""#, &self.title);
        let (heading, body) = (canvas.svg, self.draw(&frame, colour));
        format!(
            r#"<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" viewBox="0 0 {width} {height}" {FONT}>{heading}<g transform="translate(16 44)">{body}</g></svg>"#
        )
    }

    fn draw(&self, frame: &Frame, colour: &dyn Fn(Ink) -> String) -> String {
        let mut canvas = Canvas { frame, colour, svg: String::new() };
        canvas.axes();
        // A nested picture crops its marks, with no ids to clash between charts.
        let (x, y, width, height) =
            (frame.left - 1.0, frame.top, frame.right - frame.left + 2.0, frame.bottom - frame.top);
        let area = format!(
            r#"x="{x}" y="{y}" width="{width}" height="{height}" viewBox="{x} {y} {width} {height}""#
        );
        let on_top = |mark: &&Mark| matches!(mark, Mark::Dots { .. } | Mark::Pins(_) | Mark::Handle(..));
        canvas.svg += &format!("<svg {area}>");
        self.marks.iter().filter(|mark| !on_top(mark)).for_each(|mark| canvas.mark(mark));
        canvas.svg += "</svg>";
        self.marks.iter().filter(on_top).for_each(|mark| canvas.mark(mark));
        for ((key, _), &([x, y], ref text)) in self.legend.iter().zip(&frame.legend) {
            match *key {
                Key::Line(ink, stroke) => canvas.line(&[[x + 1.0, y], [x + 16.0, y]], ink, stroke),
                Key::Dot(ink) => canvas.dots(&[[x + 9.0, y]], ink, 4.2, false),
                Key::Ring(ink) => canvas.dots(&[[x + 9.0, y]], ink, 3.6, true),
                Key::Shade(ink) => canvas.rectangle([x + 2.0, y - 5.0], [x + 15.0, y + 5.0], ink, 0.22),
                Key::Solid(ink) => canvas.rectangle([x + 2.0, y - 5.0], [x + 15.0, y + 5.0], ink, 1.0),
            }
            canvas.lines([x + 20.0, y], "", text);
        }
        canvas.svg
    }
}

struct Canvas<'a> {
    frame: &'a Frame,
    colour: &'a dyn Fn(Ink) -> String,
    svg: String,
}

impl Canvas<'_> {
    fn axes(&mut self) {
        let frame = self.frame;
        let Frame { left, right, top, bottom, .. } = *frame;
        for (value, label) in &frame.y_ticks {
            let y = frame.pixel([0.0, *value])[1];
            if !frame.y.is_categories() {
                self.line(&[[left, y], [right, y]], Ink::Faint, Stroke::Hairline);
            }
            let first = y - LINE / 2.0 * label.matches('\n').count() as f64;
            self.lines([left - 6.0, first], r#"text-anchor="end""#, label);
        }
        for (value, label) in &frame.x_ticks {
            let (x, y) = (frame.pixel([*value, 0.0])[0], bottom + 13.0);
            let start = if frame.y.is_categories() && !frame.x.is_categories() { top } else { bottom };
            self.line(&[[x, start], [x, bottom + 4.0]], Ink::Faint, Stroke::Hairline);
            let slant = format!(r#"text-anchor="end" transform="rotate(-45 {x:.1} {y:.1})""#);
            self.text(
                [x, y],
                Ink::Muted,
                if frame.slanted { &slant } else { r#"text-anchor="middle""# },
                label,
            );
        }
        self.line(&[[left, bottom], [right, bottom]], Ink::Bars, Stroke::Hairline);
        let turned = format!(r#"text-anchor="middle" transform="rotate(-90 7 {:.1})""#, top.midpoint(bottom));
        self.text([7.0, top.midpoint(bottom)], Ink::Muted, &turned, &frame.y.label);
        self.text(
            [left.midpoint(right), frame.size[1] - 8.0],
            Ink::Muted,
            r#"text-anchor="middle""#,
            &frame.x.label,
        );
    }

    fn mark(&mut self, mark: &Mark) {
        let frame = self.frame;
        let Frame { left, right, top, bottom, .. } = *frame;
        let across = |x: f64| frame.pixel([x, 0.0])[0];
        let pixels = |points: &[Point]| points.iter().map(|&point| frame.pixel(point)).collect::<Vec<_>>();
        match mark {
            Mark::Bars { from, to, heights } => {
                let (start, width) = (across(*from), (across(*to) - across(*from)) / heights.len() as f64);
                let bars = heights.iter().enumerate().filter(|bar| *bar.1 > 0.0).map(|(nth, &height)| {
                    // A single value in a million still shows: outliers are the point.
                    let y = frame.pixel([0.0, height])[1].min(bottom - 1.5);
                    let filled = if width > 3.5 { width - 0.8 } else { width };
                    format!("M{:.2} {bottom}V{y:.1}h{filled:.2}V{bottom}z", start + nth as f64 * width)
                });
                self.fill(&bars.collect::<String>(), Ink::Bars, 1.0);
            }
            Mark::Line(ink, stroke, points) => self.line(&pixels(points), *ink, *stroke),
            Mark::Area(ink, points) => {
                let points = pixels(points);
                let start = points.first().map_or(left, |first| first[0]);
                self.fill(&format!("{}V{bottom}H{start:.1}z", path(&points)), *ink, 0.13);
            }
            Mark::Dots { ink, size, hollow, points } => {
                self.dots(
                    &points.iter().map(|&point| frame.pixel_within(point)).collect::<Vec<_>>(),
                    *ink,
                    *size,
                    *hollow,
                );
            }
            Mark::Pins(pins) => {
                let mut placed: Vec<Point> = Vec::new();
                for &(ink, point) in pins {
                    let [x, mut y] = frame.pixel_within(point);
                    while placed.iter().any(|other| (other[0] - x).hypot(other[1] - y) < 8.0) {
                        y -= 12.0;
                    }
                    placed.push([x, y]);
                    self.dots(&[[x, y]], ink, 5.2, false);
                }
            }
            Mark::Rule(ink, stroke, x) => {
                self.line(&[[across(*x), top], [across(*x), bottom]], *ink, *stroke)
            }
            Mark::Level(ink, stroke, y) => {
                let y = frame.pixel([0.0, *y])[1];
                self.line(&[[left, y], [right, y]], *ink, *stroke);
            }
            Mark::Band(ink, from, to) => {
                self.rectangle([across(*from), top], [across(*to), bottom], *ink, 0.1)
            }
            Mark::Span { ink, row, xs, thickness } => {
                let [from, to] = [(xs[0], -0.5), (xs[1], 0.5)]
                    .map(|(x, side)| frame.pixel([x, *row as f64 + side * thickness]));
                // A bar must be visible, however short it is.
                self.rectangle(from, [to[0].max(from[0] + 1.0), to[1]], *ink, 1.0);
            }
            Mark::Rug { ink, row, xs } => {
                let ticks = xs
                    .iter()
                    .map(|&x| format!("M{:.1} {}h1v6h-1z", across(x) - 0.5, top + 7.0 * *row as f64));
                self.fill(&ticks.collect::<String>(), *ink, 0.6);
            }
            Mark::Handle(ink, x) => {
                let (x, y) = (across(*x).clamp(left, right), top + 9.0);
                self.fill(&format!("M{:.1} {top}h8a9 9 0 0 1 0 18h-8a9 9 0 0 1 0-18z", x - 4.0), *ink, 1.0);
                self.fill(
                    &format!("M{:.1} {y}l5-4v8zM{:.1} {y}l-5-4v8z", x - 8.0, x + 8.0),
                    Ink::Surface,
                    1.0,
                );
            }
            Mark::Tile { at: [x, y], ink, strength, text } => {
                let (from, to) = (frame.pixel([x - 0.47, y - 0.47]), frame.pixel([x + 0.47, y + 0.47]));
                self.rectangle(from, to, *ink, *strength);
                if to[0] - from[0] >= 5.5 * text.len() as f64 && to[1] - from[1] >= 11.0 {
                    self.text(
                        frame.pixel([*x, *y]),
                        Ink::Text,
                        r#"text-anchor="middle" font-size="10""#,
                        text,
                    );
                }
            }
        }
    }

    fn dots(&mut self, pixels: &[Point], ink: Ink, size: f64, hollow: bool) {
        let polygon = |corners: &[Point], [x, y]: Point| {
            path(&corners.iter().map(|[dx, dy]| [x + dx * size, y + dy * size]).collect::<Vec<_>>()) + "z"
        };
        let shape = |&[x, y]: &Point| match ink {
            Ink::Method(Method::Max) => {
                polygon(&[[-0.9, -0.9], [0.9, -0.9], [0.9, 0.9], [-0.9, 0.9]], [x, y])
            }
            Ink::Method(Method::Sweep) => {
                polygon(&[[0.0, -1.3], [1.3, 0.0], [0.0, 1.3], [-1.3, 0.0]], [x, y])
            }
            Ink::Method(Method::Percentile(_)) => polygon(&[[0.0, -1.3], [1.2, 0.9], [-1.2, 0.9]], [x, y]),
            Ink::Method(Method::Sigma(_)) => polygon(&[[0.0, 1.3], [1.2, -0.9], [-1.2, -0.9]], [x, y]),
            Ink::Method(Method::Entropy) => polygon(&[[1.3, 0.0], [-0.9, 1.2], [-0.9, -1.2]], [x, y]),
            _ => format!("M{:.1} {y:.1}a{size} {size} 0 1 0 0-.01z", x - size),
        };
        let (fill, edge, width) =
            if hollow { (Ink::Surface, ink, 1.4) } else { (ink, Ink::Surface, size / 6.0) };
        let (shapes, fill, edge) =
            (pixels.iter().map(shape).collect::<String>(), (self.colour)(fill), (self.colour)(edge));
        self.svg +=
            &format!(r#"<path d="{shapes}" style="fill:{fill};stroke:{edge}" stroke-width="{width:.1}"/>"#);
    }

    fn line(&mut self, pixels: &[Point], ink: Ink, stroke: Stroke) {
        let pattern = match stroke {
            Stroke::Solid => r#"stroke-width="1.8""#,
            Stroke::Dashed => r#"stroke-width="1.6" stroke-dasharray="5 3""#,
            Stroke::Dotted => r#"stroke-width="1.2" stroke-dasharray="1.5 2.5""#,
            Stroke::Hairline => r#"stroke-width="1""#,
            Stroke::Wash => r#"stroke-width="1" stroke-opacity=".4""#,
        };
        let (path, colour) = (path(pixels), (self.colour)(ink));
        self.svg += &format!(
            r#"<path d="{path}" fill="none" style="stroke:{colour}" stroke-linejoin="round" {pattern}/>"#
        );
    }

    fn rectangle(&mut self, from: Point, to: Point, ink: Ink, opacity: f64) {
        self.fill(
            &format!("M{:.1} {:.1}H{:.1}V{:.1}H{:.1}z", from[0], from[1], to[0], to[1], from[0]),
            ink,
            opacity,
        );
    }

    fn fill(&mut self, path: &str, ink: Ink, opacity: f64) {
        self.svg +=
            &format!(r#"<path d="{path}" style="fill:{}" fill-opacity="{opacity:.2}"/>"#, (self.colour)(ink));
    }

    /// Writes a label's lines downwards from `y`.
    fn lines(&mut self, [x, y]: Point, attributes: &str, label: &str) {
        for (nth, line) in label.lines().enumerate() {
            self.text([x, y + LINE * nth as f64], Ink::Muted, attributes, line);
        }
    }

    /// Writes text that is centred on its `y`.
    fn text(&mut self, [x, y]: Point, ink: Ink, attributes: &str, text: &str) {
        let (text, colour) = (escape(text), (self.colour)(ink));
        self.svg += &format!(
            r#"<text x="{x:.1}" y="{y:.1}" dy=".35em" style="fill:{colour}" {attributes}>{text}</text>"#
        );
    }
}

fn path(pixels: &[Point]) -> String {
    let step = |(nth, [x, y]): (usize, &Point)| format!("{}{x:.1} {y:.1}", if nth == 0 { 'M' } else { 'L' });
    pixels.iter().enumerate().map(step).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::chart::Axis;

    #[test]
    fn names_stay_text() {
        let name = "<img src=x>&";
        let axis = Axis::categories(name, [name.to_owned()]);
        let mut chart = Chart::new(name, 100.0, axis.clone(), axis, &[]);
        chart.legend.push((Key::Dot(Ink::Text), name.into()));
        chart.marks.push(Mark::Tile { at: [0.0, 0.0], ink: Ink::Text, strength: 0.1, text: name.into() });
        let file = chart.to_svg_file(&|_| "black".into());
        // The name is in the title, the legend, the tile, and each axis's label and tick.
        assert_eq!((file.matches("&lt;img src=x&gt;&amp;").count(), file.contains("<img")), (7, false));
    }
}
