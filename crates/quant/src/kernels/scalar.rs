//! The plain twins of the SIMD kernels, which also finish their last few values.

use crate::{Grid, Levels};

pub(crate) fn max(values: &[f32]) -> f32 {
    values.iter().fold(0.0, |max, value| max.max(value.abs()))
}

pub(crate) fn sum(values: &[f32]) -> f64 {
    values.iter().map(|&value| f64::from(value)).sum()
}

pub(crate) fn beyond(values: &[f32], clip: f32) -> (usize, f64) {
    let clipped = values.iter().map(|value| value.abs()).filter(|&magnitude| magnitude > clip);
    clipped.fold((0, 0.0), |(count, sum), magnitude| (count + 1, sum + f64::from(magnitude)))
}

pub(crate) fn sum_of_squares(values: &[f32]) -> f64 {
    values.iter().map(|&value| f64::from(value).powi(2)).sum()
}

pub(crate) fn gather(values: &[f32], floor: f32) -> (Vec<f32>, usize) {
    let magnitudes = values.iter().map(|value| value.abs()).filter(|&magnitude| magnitude > floor);
    (magnitudes.collect(), values.iter().filter(|&&value| value != 0.0).count())
}

pub(super) fn keep_up_to(magnitudes: &mut [f32], ceiling: f32) -> usize {
    (0..magnitudes.len()).fold(0, |kept, nth| {
        magnitudes[kept] = magnitudes[nth];
        kept + usize::from(magnitudes[nth] <= ceiling)
    })
}

pub(crate) fn squared_error(values: &[f32], grid: Grid, clip: f32) -> f64 {
    values.iter().map(|&value| grid.squared_error(value.into(), clip.into())).sum()
}

pub(crate) fn quantize(values: &[f32], levels: Levels, codes: &mut [i16]) {
    for (code, &value) in codes.iter_mut().zip(values) {
        *code = levels.code(value) as i16;
    }
}

pub(super) fn nonzero(values: &[f32], bits: &mut [u32]) -> usize {
    values.iter().fold(0, |kept, value| {
        bits[kept] = value.to_bits();
        kept + usize::from(*value != 0.0)
    })
}

pub(super) fn dot_product(a: &[i8], b: &[i8]) -> i32 {
    a.iter().zip(b).map(|(&a, &b)| i32::from(a) * i32::from(b)).sum()
}
