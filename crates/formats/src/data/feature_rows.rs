//! Tables with a sample's features in each row, and maybe its label or its target.

use clipscope_model::Note;

use super::{
    Dataset, Images, InputArray, NO_LABELS, Needs, Part,
    classes::{Label, Numbered, is_missing},
    columns::{Column, is_named_as_predictions},
    entries,
    feature_columns::{ambiguous, answers, feature, is_key, is_text, targets},
    pixel_rows::number,
    two_data_sets,
};
use crate::{
    File, FormatError,
    delimited::{Text, is_comment},
    error::listed,
};

struct Table<'a> {
    file: &'a File,
    part: Part,
    /// The features, row after row, as the bytes of f32.
    features: Vec<u8>,
    /// The column of labels, or one for each target.
    answers: Vec<Column>,
}

/// The model takes `width` features.
pub(super) fn read(
    name: &str,
    files: &[&File],
    asked: Option<&str>,
    width: usize,
    needs: &Needs,
) -> Result<Dataset, FormatError> {
    let (outputs, wanted) = (needs.output_size, &needs.inputs[0]);
    let mut notes = Vec::new();
    let tables = entries(files.iter().copied()).into_iter().map(|entry| {
        Table::read(
            entry.file,
            Part::within(&entry.path.join("/")),
            asked,
            [width, outputs.unwrap_or(1)],
            &mut notes,
        )
    });
    let mut tables = tables.collect::<Result<Vec<_>, _>>()?;
    // A competition's test split has no answers.
    let has_answers = tables.iter().any(|table| !table.answers.is_empty());
    tables.retain(|table| table.answers.is_empty() != has_answers);
    let scored = tables.iter().map(|table| table.part).min();
    tables.retain(|table| Some(table.part) == scored || table.part == Part::Train);

    let cells = || tables.iter().flat_map(|table| table.answers.iter().flat_map(|column| &column.cells));
    let are_classes = tables.iter().all(|table| table.answers.len() < 2)
        && (outputs != Some(1)
            || cells().any(|cell| number(cell).is_none())
            || cells()
                .all(|cell| number(cell).is_some_and(|it| it.fract() == 0.0 && (0.0..1e3).contains(&it))));
    if let Some(size @ 2..) = outputs
        .filter(|_| are_classes && cells().any(|cell| number(cell).is_some_and(|it| it.fract() != 0.0)))
    {
        return Err(FormatError::new(name, format!(
            "it has one column of targets, and the model gives {size} values. Name a column for each, with commas between"
        )).answered_by([Note::advice("Score without targets").set("labels", NO_LABELS)]));
    }
    let label = |text: &String| Label { text: text.clone(), name: None };
    let numbered =
        Numbered::new(name, Vec::from_iter(cells().filter(|_| are_classes).map(label)).iter(), false)?;
    let images = |table: &Table| {
        let cells = table.answers.first().map(|column| &column.cells);
        let labels = cells
            .filter(|_| are_classes)
            .map(|cells| cells.iter().map(|cell| numbered.index(&label(cell))).collect());
        let of_row = |row: usize| table.answers.iter().map(|column| feature(&column.cells[row])).collect();
        let targets = cells
            .filter(|_| {
                outputs == Some(table.answers.len())
                    && (!are_classes
                        || cells.is_some_and(|all| all.iter().all(|cell| number(cell).is_some())))
            })
            .and_then(|cells| (0..cells.len()).map(of_row).collect());
        Ok(Images::of_rows(File::new(&table.file.name, table.features.clone()), width, labels)?
            .with_targets(targets.unwrap_or_default()))
    };
    let split = |is_train: bool| match Vec::from_iter(
        tables.iter().filter(|it| (it.part == Part::Train) == is_train),
    )[..]
    {
        [] => Ok(None),
        [table] => images(table).map(Some),
        [first, second, ..] => Err(two_data_sets(name, &first.file.name, &second.file.name)),
    };
    let data = Dataset::of_splits(name, split(false)?, split(true)?)?.expect("some table is always used");
    notes.dedup();
    let sides = if wanted.sides.as_ref().is_some_and(|sides| sides.len() == 1) {
        vec![width]
    } else {
        vec![1, width]
    };
    let inputs = Vec::from_iter((!needs.takes_images).then(|| InputArray {
        name: wanted.name.clone(),
        sides,
        fixed: None,
    }));
    Ok(numbered.describe(Dataset { notes, inputs, ..data }))
}

impl<'a> Table<'a> {
    fn read(
        file: &'a File,
        part: Part,
        asked: Option<&str>,
        [width, outputs]: [usize; 2],
        notes: &mut Vec<Note>,
    ) -> Result<Self, FormatError> {
        let (mut columns, lines, has_headings) = columns(file, width)?;
        let answers = match targets(&mut columns, asked, [width, outputs]) {
            Some(targets) => targets,
            None => Vec::from_iter(answers(file, &mut columns, asked, width, has_headings)?),
        };
        if columns.len() > width {
            let mut unused =
                Vec::from_iter(columns.extract_if(.., |column| is_key(column) || is_text(column)));
            // A feature may be named like a prediction, as `credit_score` is.
            if columns.iter().filter(|column| !is_named_as_predictions(&column.name)).count() == width {
                unused.extend(columns.extract_if(.., |column| is_named_as_predictions(&column.name)));
            }
            let name = |column: &Column| match column.is_index() {
                true => "the index".to_owned(),
                false => format!("the column \"{}\"", column.name),
            };
            let names = listed(unused.iter().map(name), 6);
            notes.extend(
                (!unused.is_empty())
                    .then(|| Note::info(format!("passed over {names}, which the model does not take"))),
            );
        }
        if columns.len() != width {
            let names = listed(columns.iter().map(|column| format!("\"{}\"", column.name)), 6);
            let last = columns.get(width..).filter(|last| last.len() == outputs && answers.is_empty());
            let targets = last.map(|last| Vec::from_iter(last.iter().map(|it| it.name.as_str())).join(","));
            let problem = format!(
                "it has {} columns of features ({names}), and the model takes {width}. Keep those, in the model's order, and those of labels or targets",
                columns.len()
            );
            let answer =
                targets.map(|names| Note::advice("Take the last columns for targets").set("labels", names));
            return Err(match answer {
                Some(answer) => file.error(problem).answered_by([answer]),
                None => file.error(problem),
            });
        }
        let has_decimal_commas = |column: &Column| {
            ambiguous(column).is_none() && column.cells.iter().any(|cell| cell.contains(','))
        };
        if let Some((column, cell)) =
            columns.iter().chain(&answers).find_map(|column| Some((column, ambiguous(column)?)))
            && !columns.iter().any(has_decimal_commas)
        {
            return Err(file.error(format!(
                "\"{cell}\" in the column \"{}\" may have a decimal comma, or one between thousands. Save it with neither",
                column.name
            )));
        }
        let mut features = Vec::new();
        for (row, line) in lines.into_iter().enumerate() {
            let lacking = |column: &Column, way_out: &str| {
                file.error(format!(
                    "line {line} has \"{}\" in the column \"{}\". {way_out}, or remove the line",
                    column.cells[row], column.name
                ))
            };
            for column in &columns {
                features.extend(
                    feature(&column.cells[row])
                        .ok_or_else(|| lacking(column, "Write a plain number"))?
                        .to_le_bytes(),
                );
            }
            if let Some(column) = answers.iter().find(|column| {
                is_missing(&column.cells[row]) || (answers.len() > 1 && feature(&column.cells[row]).is_none())
            }) {
                return Err(lacking(column, "Write its label or its target"));
            }
        }
        Ok(Self { file, part, features, answers })
    }
}

/// The columns, the line of each row, and whether the first line had headings.
fn columns(file: &File, width: usize) -> Result<(Vec<Column>, Vec<u64>, bool), FormatError> {
    let text = Text::read(file)?;
    let mut rows = text.rows(text.separators()[0])?;
    // NumPy writes its heading as a comment.
    rows.iter_mut().take(1).for_each(|row| row.1[0] = row.1[0].trim_start_matches("# ").to_owned());
    rows.retain(|row| !is_comment(row));
    let count = rows.last().map_or(0, |last| last.1.len()).min(width);
    // A title may stand above.
    rows.drain(..rows.iter().take_while(|row| row.1.len() < count).count());
    let first = rows
        .first()
        .map(|row| row.1.clone())
        .ok_or_else(|| file.error("it has no rows. Give a table with a sample in each"))?;
    let is_text = |cells: &[String], nth: usize| cells.get(nth).is_some_and(|cell| feature(cell).is_none());
    // Pandas heads its columns 0, 1, 2 and so on.
    let counts_up = first.len() > 2 && first.iter().zip(0..).all(|(cell, nth)| *cell == nth.to_string());
    let has_headings = counts_up
        || (0..first.len())
            .any(|nth| is_text(&first, nth) && rows.iter().skip(1).take(20).any(|row| !is_text(&row.1, nth)));
    rows.retain(|row| !has_headings || row.1 != first);
    if let Some((line, cells)) = rows.iter().find(|row| row.1.len() > first.len()) {
        return Err(file.error(format!(
            "line {line} has {} values, not {}. Mend or remove it",
            cells.len(),
            first.len()
        )));
    }
    let column = |(nth, heading): (usize, &String)| Column {
        name: if has_headings && !counts_up && !heading.is_empty() {
            heading.clone()
        } else {
            (nth + 1).to_string()
        },
        cells: rows.iter().map(|row| row.1.get(nth).cloned().unwrap_or_default()).collect(),
    };
    Ok((
        first.iter().enumerate().map(column).collect(),
        rows.iter().map(|row| row.0).collect(),
        has_headings && !counts_up,
    ))
}
