//! What each column of a table of features holds: a feature, a label, a target or none of those.

use clipscope_model::Note;

use super::{
    NO_LABELS,
    columns::{Column, is_asked, is_named_as_labels, is_named_as_predictions},
    no_such_labels,
    pixel_rows::number,
};
use crate::{File, FormatError};

/// Pandas writes a one-hot column as True and False.
pub(super) fn feature(cell: &str) -> Option<f32> {
    number(cell).or_else(|| cell.to_lowercase().parse::<bool>().ok().map(f32::from))
}

/// A column of amounts such as `$1,200.50` is none, since another would silently take its place.
pub(super) fn is_text(column: &Column) -> bool {
    let is_amount = |cell: &String| {
        let digits = cell.trim_start_matches(['-', '$', '€', '£', ' ']).trim_end_matches(['%', '€', ' ']);
        let is_part = |it: char| it.is_ascii_digit() || it.is_whitespace() || ".,'".contains(it);
        // A date such as 31.12.2026 has no group of three.
        digits.chars().all(is_part)
            && (digits != cell || digits.split(|it: char| !it.is_ascii_digit()).any(|group| group.len() == 3))
    };
    column.cells.iter().all(|cell| feature(cell).is_none()) && !column.cells.iter().all(is_amount)
}

/// A cell such as `1,200`, if nothing in its column tells a decimal comma from one between thousands.
pub(super) fn ambiguous(column: &Column) -> Option<&String> {
    let could_be_thousands = |cell: &String| {
        let parts = cell.trim_start_matches('-').split_once(',');
        parts.is_some_and(|(whole, rest)| {
            (1..=3).contains(&whole.len()) && !whole.starts_with('0') && rest.len() == 3
        })
    };
    let mut with_commas = column.cells.iter().filter(|cell| cell.contains(',')).peekable();
    with_commas.peek().copied().filter(|_| with_commas.all(could_be_thousands))
}

/// Whether it only tells the rows apart, as `customer_id` does.
pub(super) fn is_key(column: &Column) -> bool {
    let is_named_so = super::words(&column.name).last().is_some_and(|word| word == "id");
    column.is_index() || (is_named_so && column.class_count() == column.cells.len())
}

/// Takes out a column for each of several outputs, if so many are asked for or named like targets.
pub(super) fn targets(
    columns: &mut Vec<Column>,
    asked: Option<&str>,
    [width, outputs]: [usize; 2],
) -> Option<Vec<Column>> {
    let names: Vec<String> = match asked.filter(|&asked| asked != NO_LABELS) {
        Some(asked) => asked.split(',').map(|name| name.trim().to_owned()).collect(),
        None => {
            let is_target = |name: &&String| {
                is_named_as_labels(name.trim_end_matches(char::is_numeric)) && !is_named_as_predictions(name)
            };
            columns.iter().map(|column| &column.name).filter(is_target).cloned().collect()
        }
    };
    let place = |name: &String| columns.iter().position(|column| column.name == *name);
    if outputs < 2
        || names.len() != outputs
        || columns.len() < width + outputs
        || !names.iter().all(|name| place(name).is_some())
    {
        return None;
    }
    let mut targets = Vec::from_iter(columns.extract_if(.., |column| names.contains(&column.name)));
    targets.sort_by_key(|column| names.iter().position(|name| *name == column.name));
    targets.retain(|_| asked != Some(NO_LABELS));
    Some(targets)
}

/// Takes out the column of labels or targets, if there is one.
pub(super) fn answers(
    file: &File,
    columns: &mut Vec<Column>,
    asked: Option<&str>,
    width: usize,
    has_headings: bool,
) -> Result<Option<Column>, FormatError> {
    let among = |test: &dyn Fn(&Column) -> bool| {
        Vec::from_iter((0..columns.len()).filter(|&nth| test(&columns[nth])))
    };
    if let Some(asked) = asked.filter(|&asked| asked != NO_LABELS) {
        let found =
            [among(&|column| column.name == asked), among(&|column| is_asked(&column.name, asked))].concat();
        return found
            .first()
            .map(|&nth| Some(columns.remove(nth)))
            .ok_or_else(|| no_such_labels(&file.name, asked));
    }
    let named = among(&|column| {
        has_headings && is_named_as_labels(&column.name) && !is_named_as_predictions(&column.name)
    });
    // Beside a named target, a column such as `credit_score` may be the missing feature.
    let rest =
        among(&|column| !is_key(column) && (!named.is_empty() || !is_named_as_predictions(&column.name)));
    // A name differs in most rows, and a label does not. A date is no label either.
    let is_date = |cell: &String| cell.chars().filter(char::is_ascii_digit).count() >= 6;
    let repeats = |column: &Column| {
        column.class_count() <= (column.cells.len() / 2).max(2) && !column.cells.iter().all(is_date)
    };
    let texts = among(&|column| is_text(column) && repeats(column));
    let rest = Vec::from_iter(
        rest.into_iter().filter(|nth| !is_text(&columns[*nth]) || texts.contains(nth) || named.contains(nth)),
    );
    if rest.len() <= width {
        return Ok(None);
    }
    let chosen = match (&named[..], &texts[..]) {
        (&[only], _) | ([], &[only]) => only,
        _ if rest.len() > width + 1 && named.len() < 2 => return Ok(None),
        _ => {
            let places = if named.is_empty() { vec![rest[rest.len() - 1], rest[0]] } else { named };
            let answers = places
                .iter()
                .map(|&nth| &columns[nth].name)
                .map(|name| Note::advice(format!("Take the column \"{name}\"")).set("labels", name));
            let problem = format!(
                "it has more columns than the model's {width} features, and no name tells which holds the labels or targets"
            );
            return Err(file.error(problem).answered_by(answers));
        }
    };
    Ok(Some(columns.remove(chosen)).filter(|_| asked.is_none()))
}
