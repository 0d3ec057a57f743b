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

/// Takes the repeat that hides the most rows, and then looks above and below it.
pub(super) fn find(rows: &[Row]) -> Vec<Fold> {
    let (mut folds, mut pending) = (Vec::new(), Vec::from_iter(Some(0..rows.len())));
    while let Some(within) = pending.pop() {
        if let Some(fold) = largest(rows, within.clone()) {
            pending.extend([within.start..fold.rows.start, fold.rows.end..within.end]);
            folds.push(fold);
        }
    }
    folds.sort_by_key(|fold| fold.rows.start);
    folds
}

fn largest(rows: &[Row], within: Range<usize>) -> Option<Fold> {
    let mut best: Option<Fold> = None;
    for period in 1..=LONGEST_BLOCK.min(within.len() / 2) {
        let mut run = 0;
        for row in within.start + period..within.end {
            run = if repeats(&rows[row], &rows[row - period], period) { run + 1 } else { 0 };
            let hidden = run - run % period;
            let most = best.as_ref().map_or(FEWEST_HIDDEN - 1, |best| best.rows.len());
            if hidden > most {
                best = Some(Fold { rows: row + 1 - hidden..row + 1, period });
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
