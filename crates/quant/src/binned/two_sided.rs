//! Ranges with an end on each side of zero, for levels that have a zero point.

use super::{BinnedValues, Noise, Point, iterates};
use crate::{Grid, Method};

/// The values of one sign, as running totals from the largest magnitude down.
struct Tail {
    magnitudes: Vec<f64>,
    /// The count and the sum of the first so many magnitudes.
    totals: Vec<(f64, f64)>,
}

impl Tail {
    fn new(side: &BinnedValues) -> Self {
        let mut tail = Self { magnitudes: Vec::new(), totals: vec![(0.0, 0.0)] };
        for (nth, point) in side.points.iter().rev().enumerate() {
            let (count, sum) = tail.totals[nth];
            tail.magnitudes.push(point.value);
            tail.totals.push((count + point.count, sum + point.count * point.value));
        }
        tail
    }

    /// The count and the sum of the magnitudes above `end`.
    fn beyond(&self, end: f64) -> (f64, f64) {
        self.totals[self.magnitudes.partition_point(|&magnitude| magnitude > end)]
    }

    fn within(&self, end: f64) -> f64 {
        self.beyond(0.0).0 - self.beyond(end).0
    }

    /// The least end, from 0 up, that the magnitudes pass by at most `excess` in all.
    fn end(&self, excess: f64) -> f64 {
        self.totals[1..].iter().map(|(count, sum)| (sum - excess) / count).fold(0.0, f64::max)
    }
}

impl BinnedValues {
    /// Returns the method's `[low, high]`, with `low ≤ 0 ≤ high`, for [`Grid::levels_between`].
    pub fn range(&self, grid: Grid, method: Method) -> [f32; 2] {
        let sides = self.sides();
        let [low, high] = match method {
            Method::Octav => octav_ends(&sides.each_ref().map(Tail::new), noise_constant(grid)),
            Method::Sweep => self.swept_ends(grid, sides.map(|side| side.max)),
            // Each side gets about half of the codes, as on a signed grid.
            _ => sides.map(|side| side.clip(Grid { signed: true, ..grid }, method)),
        };
        [0.0 - low, high]
    }

    /// Returns the error that the levels of this range really make.
    pub fn measured_range_noise(&self, grid: Grid, range: [f32; 2]) -> Noise {
        let levels = grid.levels_between(range);
        let step = f64::from(levels.step);
        self.range_noise(range, |value, _| {
            let code = (value / step).round_ties_even().clamp(levels.lowest.into(), levels.highest.into());
            (code * step - value).powi(2)
        })
    }

    /// Returns OCTAV's model of that error.
    pub fn modelled_range_noise(&self, grid: Grid, range: [f32; 2]) -> Noise {
        let rounding = noise_constant(grid) * (f64::from(range[1]) - f64::from(range[0])).powi(2);
        self.range_noise(range, |_, excess| if excess > 0.0 { excess * excess } else { rounding })
    }

    /// Returns the share of all values that lie outside the range.
    pub fn outside_share(&self, range: [f32; 2]) -> f64 {
        self.range_noise(range, |_, _| 1.0).clipping
    }

    /// Runs OCTAV's recursion on both ends at once, from `first` on each side or else each side's mean. It ends once
    /// a range repeats.
    pub fn range_iterates(&self, grid: Grid, first: Option<f32>) -> Vec<[f32; 2]> {
        let tails = self.sides().each_ref().map(Tail::new);
        let next = |ends: [f32; 2]| newton_step(&tails, noise_constant(grid), ends);
        let first = first.map_or_else(|| next([0.0; 2]), |end| [end; 2]);
        iterates(first, next).into_iter().map(|[low, high]| [0.0 - low, high]).collect()
    }

    /// The magnitudes of the negative values, and of the positive ones. Both keep the zeros.
    fn sides(&self) -> [Self; 2] {
        [true, false].map(|is_negative| {
            let points = self.points.iter().filter(|point| (point.value < 0.0) == is_negative);
            let points: Vec<Point> =
                points.map(|&point| Point { value: point.value.abs(), ..point }).collect();
            let max = points.last().map_or(0.0, |point| point.span.1 as f32);
            Self::new(points, self.zeros, max)
        })
    }

    /// Sweeps one end with the other held, since every pair would be 10,000 tries.
    fn swept_ends(&self, grid: Grid, most: [f32; 2]) -> [f32; 2] {
        let mut ends = most;
        for side in [1, 0, 1] {
            let error = |&end: &f32| {
                let mut tried = ends;
                tried[side] = end;
                self.measured_range_noise(grid, [-tried[0], tried[1]]).total()
            };
            ends[side] = Method::best_of_sweep(most[side], |tries| tries.iter().map(error).collect());
        }
        ends
    }

    /// `error` takes a value, and how far it lies outside the range.
    fn range_noise(&self, [low, high]: [f32; 2], error: impl Fn(f64, f64) -> f64) -> Noise {
        let mut totals = [0.0; 2];
        for point in &self.points {
            let excess = (point.value - f64::from(high)).max(f64::from(low) - point.value);
            totals[usize::from(excess > 0.0)] += point.count * error(point.value, excess);
        }
        Noise { rounding: self.mean(totals[0]), clipping: self.mean(totals[1]) }
    }
}

fn noise_constant(grid: Grid) -> f64 {
    Grid { signed: false, ..grid }.noise_constant()
}

/// Bisects on the excess that each tail is allowed. The rounding noise falls as it grows, so they meet once.
fn octav_ends(tails: &[Tail; 2], noise: f64) -> [f32; 2] {
    let ends = |excess: f64| tails.each_ref().map(|tail| tail.end(excess));
    let (mut least, mut most) = (0.0f64, tails.iter().map(|tail| tail.beyond(0.0).1).sum::<f64>());
    for _ in 0..64 {
        let excess = least.midpoint(most);
        let [low, high] = ends(excess);
        let within = tails[0].within(low) + tails[1].within(high);
        *(if noise * (low + high) * within >= excess { &mut least } else { &mut most }) = excess;
    }
    ends(least).map(|end| end as f32)
}

/// The ends at which both tails would have the excess that the rounding noise asks for, if no value changed sides.
fn newton_step(tails: &[Tail; 2], noise: f64, ends: [f32; 2]) -> [f32; 2] {
    let rounding = noise * (tails[0].within(ends[0].into()) + tails[1].within(ends[1].into()));
    // An end beyond all its values goes back to the largest of them.
    let beyond = [0, 1].map(|side| match tails[side].beyond(ends[side].into()) {
        (0.0, _) => tails[side].totals.get(1).copied(),
        some => Some(some),
    });
    let solve = |beyond: [Option<(f64, f64)>; 2]| {
        let (means, shares) = beyond
            .iter()
            .flatten()
            .fold((0.0, 0.0), |so_far, (count, sum)| (so_far.0 + sum / count, so_far.1 + 1.0 / count));
        let excess = rounding * means / (1.0 + rounding * shares);
        beyond.map(|side| side.map_or(0.0, |(count, sum)| (sum - excess) / count))
    };
    let first = solve(beyond);
    // An end that would cross zero stays there.
    solve([0, 1].map(|side| beyond[side].filter(|_| first[side] > 0.0))).map(|end| end as f32)
}
