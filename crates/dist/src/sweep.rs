//! Timing an all-reduce, and checking what it gives.

use std::time::Instant;

use clipscope_experiment::{AllReduceRow, AllReduceTiming, GradientCodes};
use clipscope_quant::Packing;

use crate::{Feedback, Group, GroupError, coded, transport::Outcome};

/// A time is the median of this many samples.
const SAMPLES: usize = 9;
/// Each sample repeats the call for about this long.
const SAMPLE_SECONDS: f64 = 0.01;
const MOST_REPEATS: f64 = 500.0;
/// Values are whole numbers below this, so their sums are exact in any order.
const MODULUS: usize = 251;

/// Times an all-reduce of `count` floats, in place and out of place. With `codes` it is the mean that training sends in
/// those. Every member gets the same row.
pub fn time_all_reduce(
    group: &Group,
    count: usize,
    codes: Option<GradientCodes>,
) -> Result<AllReduceRow, GroupError> {
    let [out_of_place, in_place] = match codes {
        Some(codes) => time_codes(group, count, codes.packing())?,
        None => time_floats(group, count)?,
    };
    Ok(AllReduceRow { bytes: 4 * count, count, out_of_place, in_place })
}

fn time_floats(group: &Group, count: usize) -> Result<[AllReduceTiming; 2], GroupError> {
    let value = |rank: usize, at: usize| ((at + 1) * (rank + 1) % MODULUS) as f32;
    let own: Vec<f32> = (0..count).map(|at| value(group.shard().rank, at)).collect();
    let expected: Vec<f32> =
        (0..MODULUS).map(|at| (0..group.size()).map(|rank| value(rank, at)).sum()).collect();
    let time = |mut sums: Vec<f32>, call: &dyn Fn(&mut [f32]) -> Outcome| {
        call(&mut sums)?;
        let wrong =
            sums.iter().zip(expected.iter().cycle()).filter(|(sum, expected)| sum != expected).count();
        timing(group, count, wrong, || call(&mut sums))
    };
    Ok([
        time(vec![f32::NAN; count], &|sums| group.transport.all_reduce_into(&own, sums))?,
        time(own.clone(), &|sums| group.all_reduce(sums))?,
    ])
}

/// It checks values that any codes hold exactly. It times others, with tails like those of gradients, as OCTAV's time depends on them.
fn time_codes(group: &Group, count: usize, packing: Packing) -> Result<[AllReduceTiming; 2], GroupError> {
    let (shard, mut feedback) = (group.shard(), Feedback { packing, errors: vec![0.0; count] });
    let mut average =
        |values: &mut [f32]| coded::average(&*group.transport, shard, values, &mut feedback).map(drop);
    let sign = |at: usize| (at % MODULUS % 3) as f32 - 1.0;
    let mut values = Vec::from_iter((0..count).map(|at| sign(at) * (shard.rank + 1) as f32));
    average(&mut values)?;
    let is_right = |at: usize| (2.0 * values[at] / (shard.workers + 1) as f32 - sign(at)).abs() < 1e-4;
    let wrong = (0..count).filter(|&at| !is_right(at)).count();

    // Multiples of the golden ratio spread evenly, and their logits fall off exponentially on both sides.
    let share = |at: usize| ((at + 1 + shard.rank * count) as f64 * 0.618_033_988_749_895).fract().max(1e-9);
    let own = Vec::from_iter((0..count).map(share).map(|share| (share / (1.0 - share)).ln() as f32));
    let out_of_place = timing(group, count, wrong, || {
        values.copy_from_slice(&own);
        average(&mut values)
    })?;
    Ok([out_of_place, timing(group, count, wrong, || average(&mut values))?])
}

fn timing(
    group: &Group,
    count: usize,
    wrong: usize,
    call: impl FnMut() -> Outcome,
) -> Result<AllReduceTiming, GroupError> {
    let wrong = group.all_gather(&[wrong as u64])?.into_iter().sum::<u64>() as usize;
    Ok(AllReduceTiming::new(group.size(), 4 * count, median_seconds(group, call)?, wrong))
}

/// A sample is the slowest member's time. The first two warm up, and settle the number of repeats.
fn median_seconds(group: &Group, mut call: impl FnMut() -> Outcome) -> Result<f64, GroupError> {
    let (mut repeats, mut samples) = (1.0, Vec::new());
    for nth in 0..2 + SAMPLES {
        let start = Instant::now();
        (0..repeats as usize).try_for_each(|_| call())?;
        let seconds =
            group.all_gather(&[start.elapsed().as_secs_f64() / repeats])?.into_iter().fold(0.0, f64::max);
        if nth < 2 {
            repeats = (SAMPLE_SECONDS / seconds).ceil().clamp(1.0, MOST_REPEATS);
        } else {
            samples.push(seconds);
        }
    }
    samples.sort_by(f64::total_cmp);
    Ok(samples[SAMPLES / 2])
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Shard, threads, transport::Transport};

    /// Gets the last sum wrong.
    struct Faulty(threads::Member);

    impl Transport for Faulty {
        fn send(&self, to: usize, bytes: &[u8]) -> Outcome {
            self.0.send(to, bytes)
        }

        fn receive(&self, from: usize, bytes: &mut [u8]) -> Outcome {
            self.0.receive(from, bytes)
        }

        fn broadcast(&self, bytes: &mut [u8]) -> Outcome {
            self.0.broadcast(bytes)
        }

        fn all_gather(&self, own: &[u8], all: &mut [u8]) -> Outcome {
            self.0.all_gather(own, all)?;
            // Counts and times take eight bytes, and codes more.
            all[all.len() - 1] ^= u8::from(all.len() > 8);
            Ok(())
        }

        fn all_to_all(&self, own: &[u8], all: &mut [u8]) -> Outcome {
            self.0.all_to_all(own, all)
        }

        fn all_reduce(&self, values: &mut [f32]) -> Outcome {
            values[values.len() - 1] += 1.0;
            Ok(())
        }

        fn rest(&self) -> Outcome {
            self.0.rest()
        }
    }

    #[test]
    fn a_wrong_sum_is_counted() {
        let faulty = || Box::new(Faulty(threads::connect(1).remove(0)));
        let group = Group::new(Shard::WHOLE, [faulty(), faulty()]);
        for codes in
            [None, Some(GradientCodes { bits: GradientCodes::WIDTHS[0], method: Default::default() })]
        {
            let row = time_all_reduce(&group, 1000, codes).unwrap();
            assert_eq!((row.in_place.wrong, row.out_of_place.wrong), (1, 1));
        }
    }
}
