//! OCTAV's root, in one pass over the tensor or at worst two.
//!
//! The root is the smallest `s` with `c·s·#{0 < |x| ≤ s} ≥ Σ{|x| − s : |x| > s}`. Values below it
//! matter only by their number, so a pass keeps just the magnitudes above a floor and solves among
//! those. A sample suggests the floor. If that was too high, the same pass yields one that cannot be.

use crate::{Cpu, cpu::CHUNK, kernels};

const SAMPLE: usize = 1 << 13;
/// Room for the sample's error, as a share of its root.
const FLOOR_MARGIN: f32 = 0.85;

pub(crate) fn root(cpu: Cpu, values: &[f32], noise: f64) -> f32 {
    let floor =
        if values.len() >= 8 * SAMPLE { FLOOR_MARGIN * root(cpu, &sample(values), noise) } else { 0.0 };
    solve(floor, noise, cpu, |floor| Tail::gather(cpu, values, floor))
}

fn solve(floor: f32, noise: f64, cpu: Cpu, mut read: impl FnMut(f32) -> Tail) -> f32 {
    let mut tail = read(floor);
    if tail.nonzero == 0 {
        return 0.0;
    }
    if floor > 0.0 && !tail.holds_root(floor, noise) {
        tail = read(tail.safe_floor(noise));
    }
    // Cheap passes over the tail alone shrink it for as long as they pay.
    while tail.magnitudes.len() > 16 {
        let before = tail.magnitudes.len();
        tail = Tail { nonzero: tail.nonzero, ..Tail::gather(cpu, &tail.magnitudes, tail.safe_floor(noise)) };
        if tail.magnitudes.len() > before - before / 8 {
            break;
        }
    }
    tail.select_root(noise)
}

/// Positions follow the golden ratio, which falls into step with no row length.
fn sample(values: &[f32]) -> Vec<f32> {
    let position = |i: u64| (u128::from(i.wrapping_mul(0x9E37_79B9_7F4A_7C15)) * values.len() as u128) >> 64;
    (0..SAMPLE as u64).map(|i| values[position(i) as usize]).collect()
}

/// The magnitudes above some floor.
struct Tail {
    magnitudes: Vec<f32>,
    sum: f64,
    /// In the whole tensor.
    nonzero: usize,
}

impl Tail {
    fn gather(cpu: Cpu, values: &[f32], floor: f32) -> Self {
        let parts = cpu.map_chunks(values, CHUNK, |chunk| {
            let (magnitudes, nonzero) = kernels::gather(cpu, chunk, floor);
            Self { sum: kernels::sum(cpu, &magnitudes), magnitudes, nonzero }
        });
        let joined = parts.into_iter().reduce(|mut all, part| {
            all.magnitudes.extend(part.magnitudes);
            Self { sum: all.sum + part.sum, nonzero: all.nonzero + part.nonzero, ..all }
        });
        joined.unwrap_or(Self { magnitudes: Vec::new(), sum: 0.0, nonzero: 0 })
    }

    fn holds_root(&self, floor: f32, noise: f64) -> bool {
        let count = self.magnitudes.len();
        newton_step(noise, (self.nonzero - count) as f64, count as f64, self.sum) > f64::from(floor)
    }

    /// Strictly below the root `r`, because `sum − count·r ≤ Σ(|x| − r)⁺ ≤ c·r·nonzero` for any tail.
    fn safe_floor(&self, noise: f64) -> f32 {
        let bound = newton_step(noise, self.nonzero as f64, self.magnitudes.len() as f64, self.sum);
        (bound as f32).next_down().max(0.0)
    }

    /// Bisects on rank, partitioning instead of sorting.
    fn select_root(mut self, noise: f64) -> f32 {
        let mut kept = self.nonzero - self.magnitudes.len();
        let (mut highest_kept, mut clipped, mut clipped_sum) = (0.0, 0, 0.0);
        // Magnitudes sort as their bits do.
        let mut open: &mut [u32] = bytemuck::cast_slice_mut(&mut self.magnitudes);
        while !open.is_empty() {
            let (lower, &mut pivot, upper) = open.select_nth_unstable(open.len() / 2);
            let pivot = f64::from(f32::from_bits(pivot));
            let count = clipped + upper.len() + 1;
            let sum = clipped_sum + pivot + kernels::scalar::sum(bytemuck::cast_slice(upper));
            if newton_step(noise, (kept + lower.len()) as f64, count as f64, sum) <= pivot {
                (clipped, clipped_sum, open) = (count, sum, lower);
            } else {
                (kept, highest_kept, open) = (kept + lower.len() + 1, pivot, upper);
            }
        }
        newton_step(noise, kept as f64, clipped as f64, clipped_sum).max(highest_kept) as f32
    }
}

/// The paper's recursion, from the numbers of kept and clipped magnitudes and the sum of the clipped.
pub(crate) fn newton_step(noise: f64, kept: f64, clipped: f64, clipped_sum: f64) -> f64 {
    clipped_sum / (noise * kept + clipped)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_good_floor_takes_one_pass_and_any_floor_at_most_two() {
        let values: Vec<f32> = (0..5000).map(|i| (i as f32 * 0.37).sin().powi(3)).collect();
        let expected = root(Cpu::Scalar, &values, 0.01);
        for (share, expected_passes) in [(0.0, 1), (0.9, 1), (1.01, 2), (1.2, 2), (100.0, 2)] {
            let mut passes = 0;
            let found = solve(share * expected, 0.01, Cpu::Simd, |floor| {
                passes += 1;
                Tail::gather(Cpu::Simd, &values, floor)
            });
            assert_eq!((found, passes), (expected, expected_passes), "floor at {share} of the root");
        }
    }
}
