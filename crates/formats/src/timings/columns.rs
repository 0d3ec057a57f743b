//! Which column of a table of times is which.

use super::figures;
use crate::delimited::Row;

/// Words in headings, the surest first.
const WORKERS: [&str; 8] = ["worker", "gpu", "rank", "device", "process", "replica", "world", "node"];
const BATCH: [&str; 3] = ["batch", "minibatch", "bs"];
const TIME: [&str; 7] = ["seconds", "time", "duration", "sec", "s", "ms", "min"];
/// A heading with one of these is of a part of the time, or of something else.
const NOT_AN_EPOCH: [&str; 10] =
    ["comm", "compute", "load", "step", "iter", "per s", "stamp", "std", "speedup", "throughput"];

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
    /// From the first row that heads all three.
    pub(super) fn headed(rows: &[Row]) -> Option<Self> {
        rows.iter().enumerate().find_map(|(nth, (_, row))| {
            let [Some(workers), Some(batch), Some(time)] = find(row) else { return None };
            let is_global_batch = is_global(&words(&row[batch]));
            let unit = words(&row[time]).iter().find_map(|word| figures::unit(word));
            let note = match (is_global_batch, row.len()) {
                (true, _) => Some(format!("\"{}\" is taken to be shared out among the workers", row[batch])),
                (_, 4..) => Some(format!("the times are those under \"{}\"", row[time])),
                _ => None,
            };
            let seconds_per_unit = unit.unwrap_or(1.0);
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
        })
    }

    /// Of three columns of figures, with no headings above them.
    pub(super) fn bare(rows: &[Row]) -> Option<Self> {
        let first_row = rows.iter().position(|row| row.1.len() > 1)?;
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

    /// Why neither was found.
    pub(super) fn lack(rows: &[Row]) -> String {
        let best =
            rows.iter().take(100).map(|row| find(&row.1)).max_by_key(|found| found.iter().flatten().count());
        let Some(best) = best else { return "it is empty".into() };
        let missing = ["the workers", "the batch", "an epoch's time"]
            .into_iter()
            .zip(best)
            .filter(|column| column.1.is_none());
        format!("it has no column for {}", missing.map(|column| column.0).collect::<Vec<_>>().join(" or "))
    }
}

/// The columns of the workers, the batch and the time.
fn find(row: &[String]) -> [Option<usize>; 3] {
    let headings: Vec<Vec<String>> = row.iter().map(|cell| words(cell)).collect();
    let best = |rank: &dyn Fn(&[String]) -> Option<usize>| {
        headings
            .iter()
            .enumerate()
            .filter_map(|(column, words)| Some((rank(words)?, column)))
            .min()
            .map(|found| found.1)
    };
    let is_part = |words: &[String]| {
        NOT_AN_EPOCH.iter().any(|part| format!(" {}", words.join(" ")).contains(&format!(" {part}")))
    };
    let time = |words: &[String]| {
        // "Epoch time without loading" is of an epoch, whatever else it says.
        let is_epoch = words.first().is_some_and(|first| first == "epoch");
        let rank = rank_of(&TIME, words)
            .filter(|_| is_epoch || !is_part(words) && rank_of(&BATCH, words).is_none())?;
        Some(if rank_of(&["epoch", "total"], words).is_some() {
            usize::from(is_part(words))
        } else {
            2 + rank
        })
    };
    let is_other = |words: &[String]| {
        rank_of(&BATCH, words)
            .or(rank_of(&TIME[..4], words))
            .or(rank_of(&["memory", "name", "type", "model"], words))
            .is_some()
    };
    [
        best(&|words| rank_of(&WORKERS, words).filter(|_| !is_other(words))),
        best(&|words| {
            rank_of(&BATCH, words)
                .filter(|_| rank_of(&TIME[..4], words).is_none())
                .map(|_| is_global(words).into())
        }),
        best(&time),
    ]
    .map(|found| found.filter(|_| row.len() > 1))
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
