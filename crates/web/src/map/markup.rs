//! The map as HTML, for the page and for reports. `www/styles/map.css` lays it out.

use clipscope_experiment::words::{bytes, decibels, plural};

use super::{Line, Map, Row, lanes::Lanes, power};
use crate::markup::escape;

/// In a fold of more layers than this, a tick stands for the noisiest of several.
const MOST_TICKS: usize = 16;

impl Map {
    /// The titles of the columns.
    pub const HEADER: &str = concat!(
        r#"<span class="name">Layer</span><span class="what">Operators</span><span class="bits">Bits</span>"#,
        r#"<span class="size">Size</span><span class="noise">Signal to noise</span>"#
    );

    /// The lines are the items of a tree if `is_live`, and otherwise of a list. Each has its index in `data-line`.
    pub fn to_html(&self, lines: &[Line], is_live: bool) -> String {
        let (lanes, worst) =
            (Lanes::new(self, lines), self.noisiest().and_then(|row| self.rows[row].output_db()));
        // The root of the power leaves the lesser noises visible.
        let heat =
            |row: &Row| worst.zip(row.output_db()).map_or(0.0, |(worst, own)| power(worst - own).sqrt());
        let role = if is_live { "treeitem" } else { "listitem" };
        let line = |(nth, (line, lane)): (usize, (&Line, &Option<usize>))| {
            let (rows, class, state, cells) = match *line {
                Line::Row(row) => {
                    let it = &self.rows[row];
                    let class = match it {
                        Row { float_reason: Some(_), .. } => "float",
                        Row { layer: Some(_), .. } => "weighted",
                        _ => "plain",
                    };
                    (row..row + 1, class, String::new(), row_cells(it, heat(it)))
                }
                Line::Fold { index, is_open } => {
                    let (fold, state) = (&self.folds[index], format!(r#" aria-expanded="{is_open}""#));
                    (fold.rows.clone(), "fold", state, self.fold_cells(index, &heat))
                }
            };
            let heat = self.rows[rows].iter().map(heat).fold(0.0, f64::max);
            let dot =
                lane.map(|lane| format!(r#"<i class="dot" style="--at:{lane}"></i>"#)).unwrap_or_default();
            format!(
                r#"<div class="node {class}" id="line-{nth}" data-line="{nth}" role="{role}"{state} style="--heat:{heat:.3}">{dot}{cells}</div>"#
            )
        };
        let nodes: String = lines.iter().zip(&lanes.of_line).enumerate().map(line).collect();
        format!(r#"<div class="nodes" style="--lanes:{}">{}{nodes}</div>"#, lanes.count, edges(&lanes))
    }

    fn fold_cells(&self, index: usize, heat: &dyn Fn(&Row) -> f64) -> String {
        let fold = &self.folds[index];
        let rows = &self.rows[fold.rows.clone()];
        let layers = || rows.iter().filter(|row| row.layer.is_some());
        let noun = if fold.period == 1 { "more row" } else { "more block" };
        let in_float = rows.iter().filter(|row| row.float_reason.is_some()).count();
        let mut widths = Vec::from_iter(layers().map(widths));
        widths.dedup();
        let heats = Vec::from_iter(layers().map(heat));
        let hottest = heats
            .chunks(heats.len().div_ceil(MOST_TICKS).max(1))
            .map(|it| it.iter().copied().fold(0.0, f64::max));
        let ticks: String = hottest.map(|heat| format!(r#"<i style="--heat:{heat:.2}"></i>"#)).collect();
        let worst = layers().filter_map(Row::output_db).reduce(f64::min);
        cells(
            &format!("{} like the above", plural(fold.blocks(), noun)),
            &(plural(layers().count(), "layer")
                + &if in_float > 0 { format!(" · {in_float} in float") } else { String::new() }),
            if widths.len() > 1 { "mixed" } else { widths.first().map_or("", String::as_str) },
            &bytes(layers().flat_map(|row| &row.layer).map(|layer| layer.bytes).sum()),
            &format!(r#"<span class="ticks">{ticks}</span>{}"#, ratio(worst)),
        )
    }
}

fn row_cells(row: &Row, heat: f64) -> String {
    let what = format!(
        "{} · {}{}",
        row.operators.join(" + "),
        row.shape,
        if row.is_output { " · output" } else { "" }
    );
    let bar = row
        .output_db()
        .map(|_| format!(r#"<span class="meter"><i style="width:{:.0}%"></i></span>"#, 100.0 * heat));
    let size = row.layer.as_ref().map(|layer| bytes(layer.bytes)).unwrap_or_default();
    cells(&row.name, &what, &widths(row), &size, &(bar.unwrap_or_default() + &ratio(row.output_db())))
}

/// Only `noise` is markup.
fn cells(name: &str, what: &str, bits: &str, size: &str, noise: &str) -> String {
    let (name, what) = (escape(name), escape(what));
    format!(
        r#"<span class="name" title="{name}"><bdi>{name}</bdi></span> <span class="what" title="{what}">{what}</span> <span class="bits">{bits}</span> <span class="size">{size}</span> <span class="noise">{noise}</span>"#
    )
}

fn widths(row: &Row) -> String {
    match row.layer.as_ref().and_then(|layer| layer.widths) {
        Some([weights, input]) => format!("w{weights} a{input}"),
        None if row.float_reason.is_some() => "float".into(),
        None => String::new(),
    }
}

fn ratio(output_db: Option<f64>) -> String {
    output_db.map(|ratio| format!("<span>{}</span>", decibels(Some(ratio)))).unwrap_or_default()
}

/// A line and a lane each count as 1, and the style sheet stretches the picture over them.
fn edges(lanes: &Lanes) -> String {
    let edge = |&[from, to]: &[usize; 2]| {
        let (own, other) = (lanes.of_line[from]?, lanes.of_line[to]?);
        let (above, between) = (to - 1, to as f64 - 0.5);
        Some(format!("M{own} {from}V{above}C{own} {between} {other} {between} {other} {to}"))
    };
    let path: String = lanes.edges.iter().filter_map(edge).collect();
    format!(
        r#"<svg aria-hidden="true" viewBox="-.5 -.5 {} {}" preserveAspectRatio="none"><path d="{path}"/></svg>"#,
        lanes.count,
        lanes.of_line.len()
    )
}
