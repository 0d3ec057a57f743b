//! Clips and error curves from a histogram, without the values behind it.

mod two_sided;

use std::{collections::BTreeMap, ops::RangeInclusive};

use crate::{Grid, Method, entropy, method, octav::newton_step};

/// Shifting a float's bits by this leaves 64 bins to an octave.
const COARSE_SHIFT: u32 = 17;

/// The values of one bin.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Point {
    pub(crate) value: f64,
    pub(crate) count: f64,
    /// The values lie between these two magnitudes.
    pub(crate) span: (f64, f64),
}

/// A mean squared error, split by its cause.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Noise {
    /// This part comes from values within the clip.
    pub rounding: f64,
    /// This part comes from values beyond the clip.
    pub clipping: f64,
}

impl Noise {
    pub fn total(self) -> f64 {
        self.rounding + self.clipping
    }
}

/// A finite distribution as weighted points. Its max is exact; OCTAV and percentiles are within 0.2%.
#[derive(Clone, Debug, PartialEq)]
pub struct BinnedValues {
    /// The points are nonzero, and are sorted by ascending magnitude.
    points: Vec<Point>,
    zeros: u64,
    len: u64,
    max: f32,
}

impl BinnedValues {
    pub(crate) fn new(mut points: Vec<Point>, zeros: u64, max: f32) -> Self {
        points.sort_by(|a, b| a.value.abs().total_cmp(&b.value.abs()));
        let len = zeros + points.iter().map(|point| point.count as u64).sum::<u64>();
        Self { points, zeros, len, max }
    }

    /// Returns the number of values, zeros included.
    pub fn count(&self) -> u64 {
        self.len
    }

    /// Returns the number of values that are exactly zero.
    pub fn zeros(&self) -> u64 {
        self.zeros
    }

    /// Returns the largest magnitude.
    pub fn max(&self) -> f32 {
        self.max
    }

    pub fn has_negatives(&self) -> bool {
        self.points.iter().any(|point| point.value < 0.0)
    }

    /// The mean is over all values, zeros included.
    pub fn mean_square(&self) -> f64 {
        self.mean(self.points.iter().map(|point| point.count * point.value.powi(2)).sum())
    }

    /// Computes what [`Cpu::clip`](crate::Cpu::clip) does, but from the bins and not the values.
    pub fn clip(&self, grid: Grid, method: Method) -> f32 {
        if self.points.is_empty() {
            return 0.0;
        }
        match method {
            Method::Max => self.max,
            Method::Octav | Method::Lsq | Method::Pact => self.octav_root(grid.noise_constant()) as f32,
            Method::Sweep => Method::best_of_sweep(self.max, |clips| {
                clips.iter().map(|&clip| self.measured_noise(grid, clip).total()).collect()
            }),
            Method::Percentile(percent) => method::percentile(percent, self.len, self.max, |rank| {
                (self.magnitude_at(rank), self.magnitude_at(rank + 1))
            }),
            Method::Sigma(multiple) => method::sigma(multiple, self.mean_square(), self.max),
            Method::Entropy => {
                let spans = self.points.iter().map(|point| (point.span.0, point.span.1, point.count));
                entropy::threshold(spans, self.max, grid)
            }
        }
    }

    /// Returns the error that the grid really makes.
    pub fn measured_noise(&self, grid: Grid, clip: f32) -> Noise {
        let (kept, clipped) = self.split(clip.into());
        let error = |points: &[Point]| {
            self.mean(
                points.iter().map(|point| point.count * grid.squared_error(point.value, clip.into())).sum(),
            )
        };
        Noise { rounding: error(kept), clipping: error(clipped) }
    }

    /// Returns OCTAV's model of the error, `J(s)`.
    pub fn modelled_noise(&self, grid: Grid, clip: f32) -> Noise {
        let clip = f64::from(clip);
        let (kept, clipped) = self.split(clip);
        let excess = clipped.iter().map(|point| point.count * (point.value.abs() - clip).powi(2)).sum();
        Noise {
            rounding: grid.noise_constant() * clip * clip * self.mean(count(kept)),
            clipping: self.mean(excess),
        }
    }

    /// Returns the share of all values that lie beyond the clip.
    pub fn clipped_share(&self, clip: f32) -> f64 {
        self.mean(count(self.split(clip.into()).1))
    }

    /// Runs the paper's recursion as it is written, from `first` or else the mean nonzero magnitude. It ends
    /// once an iterate repeats, which on odd tensors is a cycle and not the root.
    pub fn octav_iterates(&self, grid: Grid, first: Option<f32>) -> Vec<f32> {
        if self.points.is_empty() {
            return vec![0.0];
        }
        let next = |clip: f32| {
            let (kept, clipped) = self.split(clip.into());
            let sum = clipped.iter().fold(0.0, |sum, point| sum + point.count * point.value.abs());
            newton_step(grid.noise_constant(), count(kept), count(clipped), sum) as f32
        };
        iterates(first.unwrap_or_else(|| next(0.0)), next)
    }

    /// Counts the nonzero values in `bins` equal parts of `range`, for drawing.
    pub fn linear_counts(&self, range: RangeInclusive<f64>, bins: usize) -> Vec<u64> {
        let mut counts = vec![0; bins];
        for point in self.points.iter().filter(|point| range.contains(&point.value)) {
            let position = (point.value - range.start()) / (range.end() - range.start());
            counts[((position * bins as f64) as usize).min(bins - 1)] += point.count as u64;
        }
        counts
    }

    /// Returns the means and counts of bins about 1% wide, in ascending order. Each sign has one bin for all
    /// below `floor`, and the zeros have their own.
    pub fn coarse(&self, floor: f32) -> Vec<(f32, u64)> {
        let mut bins = BTreeMap::<u32, (f64, f64)>::new();
        for point in &self.points {
            let value = point.value as f32;
            let bin =
                bins.entry(value.abs().max(floor).copysign(value).to_bits() >> COARSE_SHIFT).or_default();
            *bin = (bin.0 + point.count * point.value, bin.1 + point.count);
        }
        let means = bins.into_values().map(|(sum, count)| ((sum / count) as f32, count as u64));
        let mut bins: Vec<_> = means.chain([(0.0, self.zeros)]).filter(|bin| bin.1 > 0).collect();
        bins.sort_by(|a, b| a.0.total_cmp(&b.0));
        bins
    }

    fn octav_root(&self, noise: f64) -> f64 {
        let nonzero = (self.len - self.zeros) as f64;
        let (mut clipped, mut sum, mut root) = (0.0, 0.0, 0.0);
        for point in self.points.iter().rev() {
            if root >= point.value.abs() {
                break;
            }
            clipped += point.count;
            sum += point.count * point.value.abs();
            root = newton_step(noise, nonzero - clipped, clipped, sum).min(point.value.abs());
        }
        root
    }

    fn magnitude_at(&self, rank: u64) -> f64 {
        let mut passed = self.zeros;
        if rank < passed {
            return 0.0;
        }
        let point = self.points.iter().find(|point| {
            passed += point.count as u64;
            rank < passed
        });
        point.filter(|_| rank + 1 < self.len).map_or(self.max.into(), |point| point.value.abs())
    }

    fn split(&self, clip: f64) -> (&[Point], &[Point]) {
        self.points.split_at(self.points.partition_point(|point| point.value.abs() <= clip))
    }

    /// Adding 0 turns the empty sum, which is -0, into 0.
    fn mean(&self, total: f64) -> f64 {
        (total + 0.0) / self.len.max(1) as f64
    }
}

fn count(points: &[Point]) -> f64 {
    points.iter().map(|point| point.count).sum()
}

/// A recursion's values from `first` on, until one repeats.
fn iterates<T: Copy + PartialEq>(first: T, next: impl Fn(T) -> T) -> Vec<T> {
    const MOST_STEPS: usize = 32;
    let mut iterates = vec![first];
    for step in 0..MOST_STEPS {
        let value = next(iterates[step]);
        let repeats = iterates.contains(&value);
        if value != iterates[step] {
            iterates.push(value);
        }
        if repeats {
            break;
        }
    }
    iterates
}
