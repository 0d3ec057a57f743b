//! Guesses at where OCTAV's root lies. A wrong one costs a second pass, never the answer.

use super::{Part, Tail, solve};
use crate::{Cpu, kernels};

/// A sample reads the tensor at this many places.
const SAMPLE: usize = 1 << 13;

/// A band holds the magnitudes that are above `floor` and at most `ceiling`.
#[derive(Clone, Copy)]
pub(super) struct Band {
    pub(super) floor: f32,
    pub(super) ceiling: f32,
}

impl Band {
    pub(super) fn guess(cpu: Cpu, values: &[f32], noise: f64) -> Self {
        if values.len() >= 8 * SAMPLE {
            Self::likely(cpu, values, noise)
        } else {
            Self::usual(cpu, values, noise)
        }
    }

    pub(super) fn above(floor: f32) -> Self {
        Self { floor, ceiling: f32::INFINITY }
    }

    /// Starts the band well below the root of a bell curve with the same mean magnitude.
    fn usual(cpu: Cpu, values: &[f32], noise: f64) -> Self {
        let (nonzero, sum) = kernels::beyond(cpu, values, 0.0);
        let multiple = 0.9 * f64::from(((1.0 / noise) as u32).max(2).ilog2()).sqrt() - 0.4;
        Self::above((multiple * sum / nonzero.max(1) as f64).min(f32::MAX.into()) as f32)
    }

    /// Puts the band around a sample's root. Its margin is in ranks, which suits tails of any weight.
    fn likely(cpu: Cpu, values: &[f32], noise: f64) -> Self {
        // A whole cache line costs no more than one value. Neighbours may be alike, so its margin is wider.
        let (places, run, deviations) =
            if values.len() >= 512 * SAMPLE { (SAMPLE / 2, 16, 8) } else { (SAMPLE, 1, 4) };
        let mut sample = vec![0.0; places * run];
        // Each place is a miss in the cache, so a large sample is read on all threads.
        cpu.change_chunks(&mut sample, SAMPLE, |at, sample| {
            for (nth, magnitudes) in ((at / run) as u64..).zip(sample.chunks_exact_mut(run)) {
                // Places follow the golden ratio, which falls into step with no row length.
                let place = (u128::from(nth.wrapping_mul(0x9E37_79B9_7F4A_7C15))
                    * (values.len() / run) as u128)
                    >> 64;
                magnitudes
                    .iter_mut()
                    .zip(&values[place as usize * run..])
                    .for_each(|(to, value)| *to = value.abs());
            }
        });
        let root = solve(Band::usual(cpu, &sample, noise), noise, cpu, |band| {
            Tail::of(band, vec![Part::of(cpu, &sample, band)])
        });
        let (clipped, _) = kernels::beyond(cpu, &sample, root);
        let margin = deviations * clipped.isqrt() + 24;
        let (mut near, _) = kernels::gather(cpu, &sample, root / 2.0);
        if near.len() <= clipped + margin {
            near = sample;
        }
        let mut from_top = |rank: usize| {
            let bits: &mut [u32] = bytemuck::cast_slice_mut(&mut near);
            Some(f32::from_bits(*bits.select_nth_unstable(bits.len().checked_sub(rank + 1)?).1))
        };
        Self {
            floor: from_top(clipped + margin).map_or(0.0, |floor| floor.next_down().max(0.0)),
            ceiling: clipped
                .checked_sub(margin)
                .filter(|_| run > 1)
                .and_then(from_top)
                .unwrap_or(f32::INFINITY),
        }
    }
}
