//! The threshold with the least KL divergence.
//!
//! For a threshold, P is the histogram of magnitudes up to it, with everything beyond added to the
//! last bin. Q spreads what each level receives evenly over its occupied bins. Q is not rescaled to
//! make up for the clipped values: otherwise keeping one bin alone would score a perfect 0.

use crate::Grid;

const BINS: usize = 2048;
/// Narrower thresholds have too few bins for the comparison to mean anything.
const FEWEST_BINS: usize = 128;

/// `spans` are counts spread evenly from one magnitude to another. Zeros are exact, and left out.
pub(crate) fn threshold(spans: impl Iterator<Item = (f64, f64, f64)>, max: f32, grid: Grid) -> f32 {
    let counts = linear_histogram(spans, max.into());
    let mass = running_total(counts.iter().copied());
    let occupied = running_total(counts.iter().map(|&count| f64::from(count > 0.0)));
    let self_information = running_total(counts.iter().map(|&count| times_log(count)));
    let (steps, highest) = (grid.steps() as usize, grid.highest() as usize);

    let divergence = |kept: usize| {
        let clipped = mass[BINS] - mass[kept];
        let mut total = self_information[kept - 1] + times_log(counts[kept - 1] + clipped);
        let mut start = 0;
        for code in 0..=highest {
            // This code takes the bins whose centres round to it.
            let end = if code == highest { kept } else { ((2 * code + 1) * kept + steps) / (2 * steps) };
            let received = mass[end] - mass[start];
            if received > 0.0 {
                let p = if end == kept { received + clipped } else { received };
                total -= p * (received / (occupied[end] - occupied[start])).ln();
            }
            start = end;
        }
        total
    };
    // A threshold that ends on an empty bin has infinite divergence. Ties go to the widest.
    let candidates = (FEWEST_BINS.max(steps)..=BINS).rev().filter(|&kept| counts[kept - 1] > 0.0);
    let best = candidates.map(|kept| (kept, divergence(kept))).min_by(|a, b| a.1.total_cmp(&b.1));
    best.map_or(max, |(kept, _)| (f64::from(max) * kept as f64 / BINS as f64) as f32)
}

fn linear_histogram(spans: impl Iterator<Item = (f64, f64, f64)>, max: f64) -> Vec<f64> {
    let mut counts = vec![0.0; BINS];
    for (from, to, count) in spans.filter(|span| span.1 > 0.0) {
        let (from, to) = (from / max * BINS as f64, to / max * BINS as f64);
        let (first, last) = ((from as usize).min(BINS - 1), (to as usize).min(BINS - 1));
        if first == last {
            counts[first] += count;
            continue;
        }
        for (bin, total) in (first..).zip(&mut counts[first..=last]) {
            *total += count * (to.min(bin as f64 + 1.0) - from.max(bin as f64)) / (to - from);
        }
    }
    counts
}

fn running_total(terms: impl Iterator<Item = f64>) -> Vec<f64> {
    let totals = terms.scan(0.0, |total, term| {
        *total += term;
        Some(*total)
    });
    std::iter::once(0.0).chain(totals).collect()
}

fn times_log(count: f64) -> f64 {
    if count > 0.0 { count * count.ln() } else { 0.0 }
}
