//! Passes with a figure for each channel, as batch norm makes them.
//!
//! Few channels would leave the loops short, so the figures are repeated to span several pixels.

use rayon::prelude::*;

use super::vectorized;

const LEAST_SPAN: usize = 256;
/// Spans that are summed in f32 before they join an f64 total.
const SPANS_PER_PIECE: usize = 64;

fn spanned(figures: &[f32]) -> Vec<f32> {
    figures.repeat(LEAST_SPAN.div_ceil(figures.len()))
}

/// Each channel's totals of the two `terms` of `first` and `second − centre`.
pub(super) fn totals(
    first: &[f32],
    second: &[f32],
    centre: &[f32],
    terms: impl Fn(f32, f32) -> [f32; 2] + Sync,
) -> [Vec<f64>; 2] {
    let (channels, centre) = (centre.len(), spanned(centre));
    let (span, piece) = (centre.len(), centre.len() * SPANS_PER_PIECE);
    let of_piece = |(first, second): (&[f32], &[f32])| {
        let (mut ones, mut others) = (vec![0.0; span], vec![0.0; span]);
        vectorized!(for (first, second) in first.chunks(span).zip(second.chunks(span)) {
            let values = first.iter().zip(second).zip(&centre);
            for ((one, other), ((&first, second), centre)) in ones.iter_mut().zip(&mut others).zip(values) {
                let terms = terms(first, second - centre);
                (*one, *other) = (*one + terms[0], *other + terms[1]);
            }
        });
        [ones, others]
    };
    let pieces: Vec<[Vec<f32>; 2]> =
        first.par_chunks(piece).zip(second.par_chunks(piece)).map(of_piece).collect();
    [0, 1].map(|term| {
        let mut totals = vec![0.0; channels];
        for sums in pieces.iter().flat_map(|piece| piece[term].chunks(channels)) {
            totals.iter_mut().zip(sums).for_each(|(total, &sum)| *total += f64::from(sum));
        }
        totals
    })
}

/// Each channel's mean and biased variance.
pub(super) fn moments(x: &[f32], channels: usize) -> [Vec<f64>; 2] {
    let about = |x: &[f32], centre: &[f32]| {
        let count = (x.len() / channels) as f64;
        let [offsets, squares] = totals(x, x, centre, |_, offset| [offset, offset * offset]);
        let means = offsets.iter().zip(centre).map(|(offsets, &centre)| f64::from(centre) + offsets / count);
        let variances =
            offsets.iter().zip(squares).map(|(offsets, squares)| squares / count - (offsets / count).powi(2));
        [means.collect::<Vec<_>>(), variances.map(f64::abs).collect()]
    };
    // Squares are taken about a first estimate of the mean, so that one pass loses nothing to cancellation.
    let [estimate, _] = about(&x[..x.len().min(channels * 1024)], &x[..channels]);
    about(x, &estimate.iter().map(|&mean| mean as f32).collect::<Vec<_>>())
}

/// The figures are the centre, the gain and the shift.
pub(super) fn rescale(x: &[f32], figures: [&[f32]; 3]) -> Vec<f32> {
    let [centre, gain, shift] = figures.map(spanned);
    let (span, mut output) = (centre.len(), vec![0.0; x.len()]);
    let pieces = output.par_chunks_mut(span * SPANS_PER_PIECE).zip(x.par_chunks(span * SPANS_PER_PIECE));
    pieces.for_each(|(output, x)| {
        vectorized!(for (output, x) in output.chunks_mut(span).zip(x.chunks(span)) {
            let figures = centre.iter().zip(&gain).zip(&shift);
            for ((output, x), ((centre, gain), shift)) in output.iter_mut().zip(x).zip(figures) {
                *output = (x - centre) * gain + shift;
            }
        })
    });
    output
}

/// The figures are the scale of `y`, and then those of [`rescale`].
pub(super) fn scale_and_add(y: &mut [f32], x: &[f32], figures: [&[f32]; 4]) {
    let [scale, centre, gain, shift] = figures.map(spanned);
    let span = scale.len();
    y.par_chunks_mut(span * SPANS_PER_PIECE).zip(x.par_chunks(span * SPANS_PER_PIECE)).for_each(|(y, x)| {
        vectorized!(for (y, x) in y.chunks_mut(span).zip(x.chunks(span)) {
            let figures = scale.iter().zip(&centre).zip(gain.iter().zip(&shift));
            for ((y, x), ((scale, centre), (gain, shift))) in y.iter_mut().zip(x).zip(figures) {
                *y = *y * scale + (x - centre) * gain + shift;
            }
        })
    });
}
