//! A tensor's values as a slice, and passes over those on all threads.

use std::borrow::Cow;

use burn_flex::FlexDevice;
use rayon::prelude::*;

use super::{CHUNK, Tensor, vectorized};

pub(super) fn tensor(values: Vec<f32>, sides: &[usize]) -> Tensor {
    Tensor::new(values, sides, &FlexDevice)
}

pub(super) fn per_channel(figures: Vec<f64>) -> Tensor {
    Tensor::per_channel(figures.into_iter().map(|figure| figure as f32).collect(), &FlexDevice)
}

pub(super) fn values(x: &Tensor) -> Cow<'_, [f32]> {
    match x.0.as_slice() {
        Some(values) => values.into(),
        None => x.0.to_contiguous().storage()[..x.len()].to_vec().into(),
    }
}

/// Copies the values first if another tensor shares them.
pub(super) fn values_mut(x: &mut Tensor) -> &mut [f32] {
    let len = x.len();
    if x.0.layout().contiguous_offsets() != Some((0, len)) || !x.0.is_unique() {
        *x = tensor(values(x).into_owned(), &x.sides());
    }
    &mut x.0.storage_mut()[..len]
}

pub(super) fn in_place(mut x: Tensor, change: impl FnOnce(&mut [f32])) -> Tensor {
    change(values_mut(&mut x));
    x
}

/// Calls `work` on all threads with each piece of `rows` equal rows, after its row and its offset in `values`.
fn by_pieces(values: &mut [f32], rows: usize, work: impl Fn(usize, usize, &mut [f32]) + Sync) {
    let row_len = values.len() / rows;
    values.par_chunks_mut(row_len).enumerate().with_min_len(CHUNK / row_len + 1).for_each(|(row, values)| {
        values
            .par_chunks_mut(CHUNK)
            .enumerate()
            .for_each(|(nth, piece)| work(row, row * row_len + nth * CHUNK, piece));
    });
}

/// Applies each row's function to its values.
pub(super) fn map<F: Fn(f32) -> f32>(
    x: Tensor,
    rows: usize,
    function_of: impl Fn(usize) -> F + Sync,
) -> Tensor {
    if !x.0.is_unique() {
        return combine(tensor(vec![0.0; x.len()], &x.sides()), &x, rows, |row| {
            let function = function_of(row);
            move |_, value| function(value)
        });
    }
    in_place(x, |x| {
        by_pieces(x, rows, |row, _, piece| {
            let function = function_of(row);
            vectorized!(for value in piece {
                *value = function(*value);
            });
        })
    })
}

/// Applies each row's function to its values and those of `second`.
pub(super) fn combine<F: Fn(f32, f32) -> f32>(
    first: Tensor,
    second: &Tensor,
    rows: usize,
    function_of: impl Fn(usize) -> F + Sync,
) -> Tensor {
    let second = values(second);
    in_place(first, |first| {
        by_pieces(first, rows, |row, offset, piece| {
            let (function, second) = (function_of(row), &second[offset..]);
            vectorized!(for (value, &other) in piece.iter_mut().zip(second) {
                *value = function(*value, other);
            });
        })
    })
}

/// Adds up each row's function of its values and those of `second`, in an order that no number of threads changes.
pub(super) fn row_sums<F: Fn(f32, f32) -> f32>(
    first: &Tensor,
    second: &Tensor,
    rows: usize,
    function_of: impl Fn(usize) -> F + Sync,
) -> Vec<f32> {
    const LANES: usize = 16;
    let (row_len, first, second) = (first.len() / rows, values(first), values(second));
    let of_piece = |function: F, first: &[f32], second: &[f32]| {
        let (mut sums, (first, second)) =
            ([0.0; LANES], (first.as_chunks::<LANES>(), second.as_chunks::<LANES>()));
        vectorized!(for (first, second) in first.0.iter().zip(second.0) {
            for (sum, (&first, &second)) in sums.iter_mut().zip(first.iter().zip(second)) {
                *sum += function(first, second);
            }
        });
        let rest = first.1.iter().zip(second.1).map(|(&first, &second)| function(first, second));
        sums.into_iter().chain(rest).map(f64::from).sum::<f64>()
    };
    let of_row = |(row, (first, second)): (usize, (&[f32], &[f32]))| {
        let pieces = first.par_chunks(CHUNK).zip(second.par_chunks(CHUNK));
        let sums: Vec<f64> =
            pieces.map(|(first, second)| of_piece(function_of(row), first, second)).collect();
        sums.iter().sum::<f64>() as f32
    };
    first
        .par_chunks(row_len)
        .zip(second.par_chunks(row_len))
        .enumerate()
        .with_min_len(CHUNK / row_len + 1)
        .map(of_row)
        .collect()
}

/// Calls `work` on all threads with each image's index, its input, and its output, which starts as zeros.
pub(super) fn by_image(
    input: &[f32],
    input_len: usize,
    output_len: usize,
    work: impl Fn(usize, &[f32], &mut [f32]) + Sync,
) -> Vec<f32> {
    let mut output = vec![0.0; input.len() / input_len * output_len];
    let images = output.par_chunks_mut(output_len).zip(input.par_chunks(input_len)).enumerate();
    images.for_each(|(nth, (output, input))| work(nth, input, output));
    output
}
