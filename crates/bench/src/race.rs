//! Sides take turns, so that a machine that slows down does so for all of them.

use std::{
    thread,
    time::{Duration, Instant},
};

use anyhow::{Result, ensure};
use serde::Deserialize;

/// Short work is repeated for this long, and its median taken.
const TURN: Duration = Duration::from_millis(300);
/// Thread pools spin for a while after their work.
const PAUSE: Duration = Duration::from_millis(150);

#[derive(Clone, Deserialize)]
pub(crate) struct Turn {
    pub(crate) seconds: f64,
    pub(crate) answer: Vec<f64>,
}

pub(crate) type Side<'a> = Box<dyn FnMut() -> Result<Turn> + 'a>;

/// Each side's median turn.
pub(crate) fn race<const N: usize>(rounds: usize, sides: [Side; N]) -> Result<[Turn; N]> {
    let turns = race_all(rounds, sides.into())?;
    Ok(std::array::from_fn(|nth| turns[nth].clone()))
}

/// As [`race`], for any number of sides.
pub(crate) fn race_all(rounds: usize, mut sides: Vec<Side>) -> Result<Vec<Turn>> {
    let mut turns = vec![Vec::new(); sides.len()];
    for _ in 0..=rounds {
        for (side, turns) in sides.iter_mut().zip(&mut turns) {
            thread::sleep(PAUSE);
            turns.push(side()?);
        }
    }
    Ok(turns.into_iter().map(|mut turns| median(turns.split_off(1))).collect())
}

/// A side that works in this process.
pub(crate) fn ours<'a>(work: impl FnMut() -> Vec<f64> + 'a) -> Side<'a> {
    answering_later(work, |answer| answer)
}

/// As [`ours`], for work whose answer is made once the clock has stopped.
pub(crate) fn answering_later<'a, T>(
    mut work: impl FnMut() -> T + 'a,
    answer: impl Fn(T) -> Vec<f64> + 'a,
) -> Side<'a> {
    repeated(move || {
        let start = Instant::now();
        let result = work();
        Ok(Turn { seconds: start.elapsed().as_secs_f64(), answer: answer(result) })
    })
}

/// A side whose work has a clock of its own.
pub(crate) fn repeated<'a>(mut work: impl FnMut() -> Result<Turn> + 'a) -> Side<'a> {
    Box::new(move || {
        let (start, mut times) = (Instant::now(), Vec::new());
        while start.elapsed() < TURN {
            times.push(work()?);
        }
        Ok(median(times))
    })
}

fn median(mut turns: Vec<Turn>) -> Turn {
    turns.sort_by(|a, b| a.seconds.total_cmp(&b.seconds));
    turns.swap_remove(turns.len() / 2)
}

/// With its name.
pub(crate) fn fastest<'a, Name>(
    names: impl IntoIterator<Item = Name>,
    turns: impl IntoIterator<Item = &'a Turn>,
) -> (Name, &'a Turn) {
    names.into_iter().zip(turns).min_by(|a, b| a.1.seconds.total_cmp(&b.1.seconds)).expect("a race has sides")
}

impl Turn {
    /// Fails unless this share of the answers are within a relative tolerance of the other side's.
    pub(crate) fn agrees(&self, other: &Self, tolerance: f64, share: f64, work: &str) -> Result<()> {
        let (ours, theirs) = (&self.answer, &other.answer);
        let close = ours.iter().zip(theirs).filter(|(a, b)| (*a - *b).abs() <= tolerance * b.abs()).count();
        ensure!(
            ours.len() == theirs.len() && close > 0 && close as f64 >= share * ours.len() as f64,
            "{work}: only {close} of {} answers agree. Ours begin {:?}, and the peer's {:?}",
            ours.len(),
            &ours[..ours.len().min(5)],
            &theirs[..theirs.len().min(5)],
        );
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn turn(seconds: f64, answer: &[f64]) -> Turn {
        Turn { seconds, answer: answer.to_vec() }
    }

    #[test]
    fn a_race_drops_the_warm_up_and_keeps_the_median() {
        let mut times = [0.5, 9.0, 2.0, 3.0].into_iter();
        let [kept] = race(3, [Box::new(|| Ok(turn(times.next().unwrap(), &[])))]).unwrap();
        assert_eq!(kept.seconds, 3.0);
    }

    #[test]
    fn answers_that_differ_or_are_missing_do_not_agree() {
        let agree = |a: &[f64], b: &[f64], share| turn(1.0, a).agrees(&turn(1.0, b), 0.01, share, "").is_ok();
        assert!(agree(&[1.0, 0.0], &[1.005, 0.0], 1.0) && agree(&[1.0, 2.0], &[1.0, 3.0], 0.5));
        assert!(!agree(&[1.0, 2.0], &[1.0, 3.0], 1.0) && !agree(&[1.0], &[1.0, 3.0], 0.5));
        assert!(!agree(&[], &[], 1.0) && !agree(&[f64::NAN], &[1.0], 1.0));
    }
}
