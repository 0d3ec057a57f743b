//! Which column of a table of times is which.

use super::figures;
use crate::delimited::{Row, is_comment};

/// These words head the column of workers, the surest first. Beside a column of GPUs, "workers" are a data
/// loader's.
const WORKERS: [&str; 7] = ["world", "gpu", "rank", "device", "replica", "process", "worker"];
const BATCH: [&str; 2] = ["batch", "bs"];
const TIME: [&str; 3] = ["seconds", "time", "duration"];
/// A heading with one of these is of a part of the time, or of something else.
const NOT_AN_EPOCH: [&str; 11] =
    ["comm", "compute", "load", "step", "iter", "batch", "per s", "stamp", "std", "speedup", "throughput"];

pub(super) struct Columns {
    pub(super) first_row: usize,
    pub(super) width: usize,
    pub(super) workers: usize,
    pub(super) batch: usize,
    pub(super) time: usize,
    pub(super) is_global_batch: bool,
    pub(super) seconds_per_unit: f64,
    pub(super) note: Option<String>,
}

impl Columns {
    /// Finds the columns from the last row that heads all three before the figures begin. A title may have
    /// the same words.
    pub(super) fn headed(rows: &[Row]) -> Option<Self> {
        let is_header =
            |nth: usize| rows.get(nth).is_some_and(|row| find(&row.1, &[]).iter().all(Option::is_some));
        let first = (0..rows.len()).find(|&nth| is_header(nth))?;
        let has_figures = |nth: &usize| rows[*nth].1.iter().any(|cell| figures::whole(cell).is_some());
        let figures_begin = (first + 1..rows.len()).find(has_figures).unwrap_or(rows.len());
        let nth = (first..figures_begin).rfind(|&nth| is_header(nth))?;
        let (row, below) = (&rows[nth].1, rows.get(figures_begin).map_or(&[][..], |row| &row.1));
        let [Some(workers), Some(batch), Some(time)] = find(row, below) else { return None };
        let is_global_batch = is_global(&words(&row[batch]));
        let shared = if is_global_batch { " (shared out among them)" } else { "" };
        let note = (is_global_batch || row.len() > 3).then(|| {
            format!(
                "the workers are taken from \"{}\", the batch from \"{}\"{shared} and the time from \"{}\"",
                row[workers], row[batch], row[time]
            )
        });
        let seconds_per_unit = unit_of(&words(&row[time])).unwrap_or(1.0);
        Some(Self {
            first_row: nth + 1,
            width: row.len(),
            workers,
            batch,
            time,
            is_global_batch,
            seconds_per_unit,
            note,
        })
    }

    /// Returns `None` unless the row is a header, as where files were joined.
    pub(super) fn is_repeated_by(&self, row: &[String]) -> Option<bool> {
        let layout = |it: &Self| (it.width, it.batch, it.time, it.is_global_batch, it.seconds_per_unit);
        Self::headed(&[(0, row.to_vec())]).map(|other| layout(&other) == layout(self))
    }

    /// Takes a table for three columns of figures with no headings above them.
    pub(super) fn bare(rows: &[Row]) -> Option<Self> {
        let first_row = rows.iter().position(|row| row.1.len() > 1 && !is_comment(row))?;
        let [workers, batch, _] = &rows[first_row].1[..] else { return None };
        figures::whole(workers).and(figures::whole(batch))?;
        let note = Some(
            "it has no headings, so its columns are taken as workers, batch per worker and seconds".into(),
        );
        Some(Self {
            first_row,
            width: 3,
            workers: 0,
            batch: 1,
            time: 2,
            is_global_batch: false,
            seconds_per_unit: 1.0,
            note,
        })
    }

    /// Says why neither `headed` nor `bare` found the columns.
    pub(super) fn lack(rows: &[Row]) -> String {
        let best = rows
            .iter()
            .take(100)
            .map(|row| find(&row.1, &[]))
            .max_by_key(|found| found.iter().flatten().count());
        let Some(best) = best else { return "it is empty".into() };
        let missing = ["the workers", "the batch", "an epoch's time"]
            .into_iter()
            .zip(best)
            .filter(|column| column.1.is_none());
        format!("it has no column for {}", missing.map(|column| column.0).collect::<Vec<_>>().join(" or "))
    }
}

/// Returns the columns of the workers, the batch and the time. `below` is a row of figures, if one is known.
fn find(row: &[String], below: &[String]) -> [Option<usize>; 3] {
    let headings: Vec<Vec<String>> = row.iter().map(|cell| words(cell)).collect();
    let best = |rank: &dyn Fn(&[String]) -> Option<usize>| {
        let is_text = |column: usize| {
            below
                .get(column)
                .is_some_and(|cell| cell.starts_with(char::is_alphabetic) && !figures::is_out_of_memory(cell))
        };
        let ranked = headings
            .iter()
            .enumerate()
            .filter_map(|(column, words)| Some((is_text(column), rank(words)?, column)));
        ranked.min().map(|found| found.2).filter(|_| row.len() > 1)
    };
    let has = |names: &[&str], words: &[String]| rank_of(names, words).is_some();
    let is_of_workers =
        |words: &[String]| ![&BATCH[..], &TIME, &["memory", "node"]].iter().any(|names| has(names, words));
    [
        best(&|words| rank_of(&WORKERS, words).filter(|_| is_of_workers(words))),
        best(&|words| (has(&BATCH, words) && !has(&TIME, words)).then(|| is_global(words).into())),
        best(&rank_as_time),
    ]
}

fn rank_as_time(words: &[String]) -> Option<usize> {
    // "Time without loading" is still that of an epoch.
    let cut = words.iter().position(|word| {
        ["without", "excluding", "excl", "no", "with", "including", "incl"].contains(&word.as_str())
    });
    let described = format!(" {}", words[..cut.unwrap_or(words.len())].join(" "));
    let is_part = NOT_AN_EPOCH.iter().any(|part| described.contains(&format!(" {part}")));
    let is_time = rank_of(&TIME, words).is_some() || unit_of(words).is_some();
    (is_time && !is_part)
        .then(|| 2 * rank_of(&["epoch", "total"], words).unwrap_or(2) + usize::from(cut.is_some()))
}

fn unit_of(words: &[String]) -> Option<f64> {
    words.iter().find_map(|word| figures::unit(word))
}

fn is_global(words: &[String]) -> bool {
    rank_of(&["global", "total", "effective"], words).is_some()
}

/// Long names also match as part of a word, as in `ngpus` and `batchsize`.
fn rank_of(names: &[&str], words: &[String]) -> Option<usize> {
    let is_in =
        |name: &str, word: &String| word == name || (name.len() > 3 || name == "gpu") && word.contains(name);
    names.iter().position(|name| words.iter().any(|word| is_in(name, word)))
}

fn words(heading: &str) -> Vec<String> {
    let heading = heading.to_lowercase().replace('/', " per ");
    heading.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).map(str::to_owned).collect()
}
