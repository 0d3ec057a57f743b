//! Finding blocks that repeat.

use std::ops::Range;

use super::Row;

const LONGEST_BLOCK: usize = 64;
/// A fold takes a line itself, so hiding fewer rows than this gains nothing.
const FEWEST_HIDDEN: usize = 3;

/// The repeats of the block that stands just above them.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fold {
    pub rows: Range<usize>,
    /// The number of rows in one block.
    pub period: usize,
}

impl Fold {
    pub fn blocks(&self) -> usize {
        self.rows.len() / self.period
    }
}

/// Takes the block that repeats most often, and then looks above and below it.
pub(super) fn find(rows: &[Row]) -> Vec<Fold> {
    let (mut folds, mut pending) = (Vec::new(), Vec::from_iter(Some(0..rows.len())));
    let crossings = crossings(rows);
    while let Some(within) = pending.pop() {
        if let Some(fold) = most_repeated(rows, &crossings, within.clone()) {
            pending.extend([within.start..fold.rows.start - fold.period, fold.rows.end..within.end]);
            folds.push(fold);
        }
    }
    folds.sort_by_key(|fold| fold.rows.start);
    folds
}

/// Counts the values that pass each row's upper edge, and the last row's lower one.
fn crossings(rows: &[Row]) -> Vec<usize> {
    let mut last_reader = Vec::from_iter(0..rows.len());
    for (nth, row) in rows.iter().enumerate() {
        row.inputs.iter().for_each(|&input| last_reader[input] = nth);
    }
    let (mut ending, mut counts) = (vec![0; rows.len()], vec![0]);
    last_reader.iter().for_each(|&reader| ending[reader] += 1);
    ending.iter().for_each(|ending| counts.push(counts[counts.len() - 1] + 1 - ending));
    counts
}

/// Of blocks that repeat equally often, the shortest wins.
fn most_repeated(rows: &[Row], crossings: &[usize], within: Range<usize>) -> Option<Fold> {
    let mut best: Option<Fold> = None;
    for period in 1..=LONGEST_BLOCK.min(within.len() / 2) {
        let mut run = 0;
        for row in within.start + period..within.end {
            run = if repeats(&rows[row], &rows[row - period], period) { run + 1 } else { 0 };
            let (blocks, end) = (run / period, row + 1);
            let start = end - blocks * period;
            // A block begins and ends where the fewest values pass, so that no fold cuts a branch in two.
            let is_whole = || {
                let fewest = crossings[start - period..start].iter().min();
                fewest.is_some_and(|&fewest| {
                    crossings[start - period].max(crossings[start]).max(crossings[end]) <= fewest
                })
            };
            if end - start >= FEWEST_HIDDEN
                && best.as_ref().is_none_or(|it| blocks > it.blocks())
                && is_whole()
            {
                best = Some(Fold { rows: start..end, period });
            }
        }
    }
    best
}

/// Blocks are alike if their operators and their wiring are, whatever their channels. All may read one value, such as a mask.
fn repeats(row: &Row, earlier: &Row, period: usize) -> bool {
    let is_wired_alike = |(&own, &other): (&usize, &usize)| own == other + period || own == other;
    row.operators == earlier.operators
        && !row.is_output
        && !row.inputs.is_empty()
        && row.inputs.len() == earlier.inputs.len()
        && row.inputs.iter().zip(&earlier.inputs).all(is_wired_alike)
}
