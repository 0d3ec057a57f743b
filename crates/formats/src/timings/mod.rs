//! A table of epoch times by workers and batch.

mod columns;
mod figures;

use std::collections::BTreeMap;

use clipscope_model::Note;

use self::columns::Columns;
use crate::{
    File, FormatError,
    delimited::{Row, Text, is_comment},
    error::listed,
};

const MOST_ROWS: usize = 2000;
const LAYOUT: &str =
    "Give one row for each timing, under the headings workers, batch_per_worker and epoch_seconds";

/// The time of an epoch.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Timing {
    pub workers: usize,
    pub batch_per_worker: usize,
    /// This is `None` where memory ran out.
    pub epoch_seconds: Option<f64>,
}

/// A table of epoch times.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Timings {
    /// Each pair of workers and batch has one row, and there is at least one.
    pub rows: Vec<Timing>,
    /// What was assumed or passed over.
    pub notes: Vec<Note>,
}

/// Reads a CSV file or the like, with columns for the workers, the batch and an epoch's time.
pub fn read_timings(file: &File) -> Result<Timings, FormatError> {
    if file.bytes()?.starts_with(b"PK\x03\x04") {
        return Err(file.error("it is a workbook or an archive. Save its table as CSV"));
    }
    let (text, mut tables) = (Text::read(file)?, Vec::new());
    for separator in text.separators() {
        let mut rows = text.rows(separator)?;
        if separator == b' ' {
            rows.iter_mut().for_each(|row| row.1 = aligned_cells(&row.1));
        }
        tables.push((separator, rows));
    }
    let read_as = |find: fn(&[Row]) -> Option<Columns>| {
        tables
            .iter()
            .find_map(|(separator, rows)| find(rows).map(|columns| read_rows(&columns, rows, *separator)))
    };
    let lack = || Err(format!("{}. {LAYOUT}", Columns::lack(&tables[0].1)));
    read_as(Columns::headed)
        .or_else(|| read_as(Columns::bare))
        .unwrap_or_else(lack)
        .map_err(|cause| file.error(cause))
}

/// In columns that are lined up with runs of spaces, a single space between words is within a cell.
fn aligned_cells(words: &[String]) -> Vec<String> {
    let has_runs = words.iter().any(String::is_empty);
    let is_within = |before: &String, word: &String| {
        has_runs
            && !before.is_empty()
            && word.starts_with(|c: char| !c.is_ascii_digit())
            && !figures::is_out_of_memory(word)
    };
    words.chunk_by(is_within).map(|cell| cell.join(" ")).filter(|cell| !cell.is_empty()).collect()
}

fn read_rows(columns: &Columns, rows: &[Row], separator: u8) -> Result<Timings, String> {
    let rows: Vec<&Row> = rows[columns.first_row..].iter().filter(|row| !is_comment(row)).collect();
    let times: Vec<&str> = rows.iter().filter_map(|row| Some(row.1.get(columns.time)?.as_str())).collect();
    let grouping = figures::grouping_mark(&times, separator).map_err(|time| {
        format!("the time \"{time}\" may have a decimal mark or a mark between thousands. Save the times without the latter")
    })?;
    let (mut cells, mut passed_over, mut above) =
        (BTreeMap::<_, Vec<Option<f64>>>::new(), Vec::new(), [""; 2]);
    for (line, row) in rows {
        let cell = |column: usize| row.get(column).map_or("", String::as_str);
        let (own, time) = ([cell(columns.workers), cell(columns.batch)], cell(columns.time));
        match columns.is_repeated_by(row) {
            Some(true) => continue,
            Some(false) => {
                return Err(format!(
                    "line {line} begins a table with other columns. Save one table in a file"
                ));
            }
            None => {}
        }
        let is_alone = row.iter().filter(|cell| !cell.is_empty()).count() == 1;
        let is_remark = is_alone
            && !row[row.len() - 1].starts_with(|c: char| c.is_ascii_digit())
            && !figures::is_out_of_memory(time);
        if !is_remark {
            // Merged cells are saved once, and leave the rest empty.
            above = [0, 1].map(|nth| if own[nth].is_empty() { above[nth] } else { own[nth] });
        }
        if is_remark || figures::is_blank(time) {
            passed_over.push(line.to_string());
            continue;
        }
        if row.get(columns.width).is_some_and(|extra| extra.starts_with(|c: char| c.is_ascii_digit()))
            || separator == b' ' && row.len() != columns.width
        {
            return Err(format!(
                "line {line} has {} cells under {} headings, as when the separator also occurs within cells. Save it with semicolons between them",
                row.len(),
                columns.width
            ));
        }
        let whole = |text: &str, what: &str| {
            figures::whole(text).ok_or_else(|| {
                format!("line {line} has \"{text}\" for the {what}. Give a whole number of at least 1")
            })
        };
        let (workers, mut batch) = (whole(above[0], "workers")?, whole(above[1], "batch")?);
        if columns.is_global_batch {
            batch = batch.div_ceil(workers);
        }
        let seconds = (!figures::is_out_of_memory(time)).then(|| {
            figures::seconds(time, grouping, columns.seconds_per_unit).ok_or_else(|| {
                format!("line {line} has \"{time}\" for the time. Give seconds above 0, or OOM")
            })
        });
        cells.entry((workers, batch)).or_default().push(seconds.transpose()?);
    }
    match cells.len() {
        0 => return Err(format!("it has no times. {LAYOUT}")),
        1..=MOST_ROWS => {}
        _ => return Err(format!("it has more than {MOST_ROWS} pairs of workers and batch. Split it")),
    }
    let repeated: Vec<_> = cells
        .iter()
        .filter(|cell| cell.1.len() > 1)
        .map(|((workers, batch), _)| format!("{workers} × {batch}"))
        .collect();
    let notes = [
        columns.note.clone().map(Note::info),
        (!passed_over.is_empty())
            .then(|| Note::info(format!("lines with no time were passed over: {}", listed(&passed_over, 5)))),
        (!repeated.is_empty()).then(|| {
            Note::warning(format!(
                "some rows are repeated, and their times are averaged: {}",
                listed(&repeated, 3)
            ))
        }),
    ];
    let mean = |((workers, batch_per_worker), times): (_, Vec<Option<f64>>)| {
        let times: Vec<f64> = times.into_iter().flatten().collect();
        let epoch_seconds = (!times.is_empty()).then(|| times.iter().sum::<f64>() / times.len() as f64);
        Timing { workers, batch_per_worker, epoch_seconds }
    };
    Ok(Timings { rows: cells.into_iter().map(mean).collect(), notes: notes.into_iter().flatten().collect() })
}
