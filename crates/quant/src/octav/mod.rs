//! OCTAV's root, in one pass over the tensor or at worst two.
//!
//! The root is the smallest `s` with `c·s·#{0 < |x| ≤ s} ≥ Σ{|x| − s : |x| > s}`. Values below it matter only by their
//! number, and those above by their number and sum. So a pass keeps just the magnitudes of a band, and solves among
//! those. A sample suggests the band. If that misses the root, the same pass yields one that cannot.

mod band;

use self::band::Band;
use crate::{Cpu, cpu::CHUNK, kernels};

/// Near the root, the recursion settles in half this many steps unless it cycles.
const MOST_STEPS: usize = 12;
/// A pass over fewer values than this takes less time than handing it to another thread.
const ONE_THREAD: usize = 1 << 15;
/// From this many values on, no thread should fall asleep between two passes.
const ALL_THREADS: usize = 1 << 22;

pub(crate) fn root(cpu: Cpu, values: &[f32], noise: f64) -> f32 {
    let helpers = if values.len() < ALL_THREADS { 0 } else { cpu.threads() - 1 };
    cpu.with_helpers(helpers, || {
        solve(Band::guess(cpu, values, noise), noise, cpu, |band| Tail::gather(cpu, values, band))
    })
}

fn solve(band: Band, noise: f64, cpu: Cpu, mut read: impl FnMut(Band) -> Tail) -> f32 {
    let mut tail = read(band);
    if tail.nonzero == 0 {
        return 0.0;
    }
    if tail.step(tail.all, noise) <= band.floor.into() || tail.step(tail.over, noise) > band.ceiling.into() {
        tail = read(Band::above(tail.safe_floor(noise)));
    }
    // Passes over the tail alone shrink it for as long as they pay.
    while tail.kept() > (tail.nonzero / 16).max(64) {
        let before = tail.kept();
        tail = tail.above(cpu, tail.safe_floor(noise));
        if tail.kept() > before - before / 4 {
            break;
        }
    }
    tail.settle(cpu, noise).unwrap_or_else(|| tail.select_root(noise))
}

/// The number of some magnitudes, and their sum.
type Totals = (usize, f64);

fn total(parts: impl IntoIterator<Item = Totals>) -> Totals {
    parts.into_iter().fold((0, 0.0), |all, part| (all.0 + part.0, all.1 + part.1))
}

/// One chunk's share of a [`Tail`].
struct Part {
    magnitudes: Vec<f32>,
    all: Totals,
    over: Totals,
    nonzero: usize,
}

impl Part {
    fn of(cpu: Cpu, values: &[f32], band: Band) -> Self {
        let (mut magnitudes, nonzero) = kernels::gather(cpu, values, band.floor);
        let (all, mut over) = (kernels::beyond(cpu, &magnitudes, band.floor), (0, 0.0));
        if band.ceiling.is_finite() {
            over = kernels::beyond(cpu, &magnitudes, band.ceiling);
            let kept = kernels::keep_up_to(cpu, &mut magnitudes, band.ceiling);
            // A copy leaves the longer buffer for the next chunk, and fresh memory is slow.
            magnitudes = magnitudes[..kept].to_vec();
        }
        Self { magnitudes, all, over, nonzero }
    }
}

/// What lies above a band's floor.
struct Tail {
    band: Band,
    /// The magnitudes within the band.
    parts: Vec<Vec<f32>>,
    all: Totals,
    /// These are the totals of the magnitudes above the ceiling.
    over: Totals,
    /// This counts the nonzero values of the whole tensor.
    nonzero: usize,
}

impl Tail {
    fn gather(cpu: Cpu, values: &[f32], band: Band) -> Self {
        Self::of(band, cpu.map_chunks(values, CHUNK, |chunk| Part::of(cpu, chunk, band)))
    }

    fn of(band: Band, parts: Vec<Part>) -> Self {
        Self {
            band,
            all: total(parts.iter().map(|part| part.all)),
            over: total(parts.iter().map(|part| part.over)),
            nonzero: parts.iter().map(|part| part.nonzero).sum(),
            parts: parts.into_iter().map(|part| part.magnitudes).collect(),
        }
    }

    fn above(&self, cpu: Cpu, floor: f32) -> Self {
        let floor = floor.max(self.band.floor);
        let parts = cpu.map_chunks(&self.parts, 1, |part| Part::of(cpu, &part[0], Band::above(floor)));
        let Self { parts, all, .. } = Self::of(self.band, parts);
        Self { band: Band { floor, ..self.band }, parts, all: total([all, self.over]), ..*self }
    }

    fn kept(&self) -> usize {
        self.all.0 - self.over.0
    }

    fn step(&self, (count, sum): Totals, noise: f64) -> f64 {
        newton_step(noise, (self.nonzero - count) as f64, count as f64, sum)
    }

    /// Returns a floor strictly below the root `r`, since `sum − count·r ≤ Σ(|x| − r)⁺ ≤ c·r·nonzero` for any
    /// tail.
    fn safe_floor(&self, noise: f64) -> f32 {
        let bound = newton_step(noise, self.nonzero as f64, self.all.0 as f64, self.all.1);
        (bound as f32).next_down().max(0.0)
    }

    /// Runs the paper's recursion on the tail. A step that clips just what it was computed from is the root.
    fn settle(&self, cpu: Cpu, noise: f64) -> Option<f32> {
        let (mut clipped, together) =
            (self.all, (ONE_THREAD / (self.kept() / self.parts.len()).max(1)).max(1));
        for _ in 0..MOST_STEPS {
            let step = self.step(clipped, noise);
            let below = if f64::from(step as f32) > step { (step as f32).next_down() } else { step as f32 };
            if below < self.band.floor || below > self.band.ceiling {
                return None;
            }
            let of_parts =
                |parts: &[Vec<f32>]| total(parts.iter().map(|part| kernels::beyond(cpu, part, below)));
            let next = total(cpu.map_chunks(&self.parts, together, of_parts).into_iter().chain([self.over]));
            if next.0 == clipped.0 {
                return (next.0 > 0).then_some(step as f32);
            }
            clipped = next;
        }
        None
    }

    /// Bisects on rank, partitioning instead of sorting.
    fn select_root(&self, noise: f64) -> f32 {
        let (mut kept, mut magnitudes) = (self.nonzero - self.all.0, self.parts.concat());
        let (mut highest_kept, (mut clipped, mut clipped_sum)) = (0.0, self.over);
        // Magnitudes sort as their bits do.
        let mut open: &mut [u32] = bytemuck::cast_slice_mut(&mut magnitudes);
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

/// Takes one step of the paper's recursion, from the numbers of kept and clipped magnitudes and the sum of
/// the clipped.
pub(crate) fn newton_step(noise: f64, kept: f64, clipped: f64, clipped_sum: f64) -> f64 {
    clipped_sum / (noise * kept + clipped)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_good_band_takes_one_pass_and_any_band_at_most_two() {
        let smooth: Vec<f32> = (0..5000).map(|i| (i as f32 * 0.37).sin().powi(3)).collect();
        // Its root is 1, at a jump, where the recursion cycles.
        let stepped = [vec![0.5; 50], vec![1.0; 5000], vec![1.1; 100]].concat();
        assert_eq!(root(Cpu::Scalar, &stepped, 0.01), 1.0);
        for values in [smooth, stepped] {
            let expected = root(Cpu::Scalar, &values, 0.01);
            let bands = [(0.0, 1e9, 1), (0.9, 1.05, 1), (1.01, 1e9, 2), (100.0, 200.0, 2), (0.3, 0.99, 2)];
            for (low, high, expected_passes) in bands {
                let (band, mut passes) = (Band { floor: low * expected, ceiling: high * expected }, 0);
                let found = solve(band, 0.01, Cpu::Simd, |band| {
                    passes += 1;
                    Tail::gather(Cpu::Simd, &values, band)
                });
                assert_eq!((found, passes), (expected, expected_passes), "from {low} to {high} of the root");
            }
        }
    }
}
