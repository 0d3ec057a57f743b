//! Timing an all-reduce, and checking what it gives.

use std::time::Instant;

use clipscope_experiment::{AllReduceRow, AllReduceTiming};

use crate::{Group, GroupError, transport::Outcome};

/// A time is the median of this many samples.
const SAMPLES: usize = 9;
/// Each sample repeats the call for about this long.
const SAMPLE_SECONDS: f64 = 0.01;
const MOST_REPEATS: f64 = 500.0;
/// Values are whole numbers below this, so their sums are exact in any order.
const MODULUS: usize = 251;

/// Times an all-reduce of `count` floats, in place and out of place. Every member gets the same row.
pub fn time_all_reduce(group: &Group, count: usize) -> Result<AllReduceRow, GroupError> {
    let value = |rank: usize, at: usize| ((at + 1) * (rank + 1) % MODULUS) as f32;
    let own: Vec<f32> = (0..count).map(|at| value(group.shard().rank, at)).collect();
    let expected: Vec<f32> =
        (0..MODULUS).map(|at| (0..group.size()).map(|rank| value(rank, at)).sum()).collect();
    let timing = |mut sums: Vec<f32>, call: &dyn Fn(&mut [f32]) -> Outcome| {
        call(&mut sums)?;
        let wrong =
            sums.iter().zip(expected.iter().cycle()).filter(|(sum, expected)| sum != expected).count();
        let wrong = group.all_gather(&[wrong as u64])?.into_iter().sum::<u64>() as usize;
        let seconds = median_seconds(group, || call(&mut sums))?;
        Ok(AllReduceTiming::new(group.size(), 4 * count, seconds, wrong))
    };
    Ok(AllReduceRow {
        bytes: 4 * count,
        count,
        out_of_place: timing(vec![f32::NAN; count], &|sums| group.transport.all_reduce_into(&own, sums))?,
        in_place: timing(own.clone(), &|sums| group.all_reduce(sums))?,
    })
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
            self.0.all_gather(own, all)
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
        let row = time_all_reduce(&Group::new(Shard::WHOLE, [faulty(), faulty()]), 1000).unwrap();
        assert_eq!((row.in_place.wrong, row.out_of_place.wrong), (1, 1));
    }
}
