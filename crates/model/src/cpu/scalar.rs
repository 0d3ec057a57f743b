//! Every kernel as a plain loop: the twins of the shaders and of the SIMD kernels.

use std::ops::Add;

use clipscope_quant::{Grid, Multiplier};

use crate::{Conv, Shape, Window};

/// `conv_float` or `conv_int`, by its multiply-add.
pub(super) fn conv<X: Copy, W: Copy + Default, Sum: Copy>(
    conv: Conv,
    input: &[X],
    weights: &[W],
    bias: &[Sum],
    multiply_add: impl Fn(Sum, X, W) -> Sum,
) -> Vec<Sum> {
    slide(input, conv.input, conv.output, |sample, y, x, output| {
        let (mut sum, channels) = (bias[output], conv.input_channels(output..output + 1));
        let row = &weights[output * conv.fan_in()..];
        conv.window.visit(conv.input, y, x, |tap, pixel| {
            for (nth, &value) in sample[pixel * conv.input.channels..][channels.clone()].iter().enumerate() {
                sum = multiply_add(sum, value, row[nth * conv.window.taps() + tap]);
            }
        });
        sum
    })
}

pub(super) fn max_pool<T: Copy + PartialOrd>(
    input: &[T],
    from: Shape,
    to: Shape,
    window: Window,
    least: T,
) -> Vec<T> {
    slide(input, from, to, |sample, y, x, channel| {
        let mut max = least;
        window.visit(from, y, x, |_, pixel| max = larger(max, sample[pixel * from.channels + channel]));
        max
    })
}

pub(super) fn relu<T: Copy + Default + PartialOrd>(input: &[T]) -> Vec<T> {
    input.iter().map(|&value| larger(value, T::default())).collect()
}

pub(super) fn add_float(a: &[f32], b: &[f32]) -> Vec<f32> {
    a.iter().zip(b).map(|(a, b)| a + b).collect()
}

pub(super) fn add_int(a: &[i16], b: &[i16], factors: [i32; 2]) -> Vec<i32> {
    a.iter().zip(b).map(|(&a, &b)| i32::from(a) * factors[0] + i32::from(b) * factors[1]).collect()
}

pub(super) fn mean_float(input: &[f32], from: Shape) -> Vec<f32> {
    channel_totals::<f32, f32>(input, from).into_iter().map(|total| total / from.pixels() as f32).collect()
}

pub(super) fn mean_int(input: &[i16], from: Shape) -> Vec<i32> {
    channel_totals(input, from)
}

pub(super) fn requantize(sums: &[i32], multipliers: &[Multiplier], grid: Grid) -> Vec<i16> {
    let (lowest, highest) = (i64::from(grid.lowest()), i64::from(grid.highest()));
    let mut codes = vec![0; sums.len()];
    for (codes, sums) in codes.chunks_mut(multipliers.len()).zip(sums.chunks(multipliers.len())) {
        for ((code, &sum), multiplier) in codes.iter_mut().zip(sums).zip(multipliers) {
            *code = multiplier.apply(sum).max(lowest).min(highest) as i16;
        }
    }
    codes
}

/// Keeps a NaN in `a`, so that it reaches the check that refuses it.
fn larger<T: PartialOrd>(a: T, b: T) -> T {
    if a < b { b } else { a }
}

fn channel_totals<X: Copy, T: From<X> + Default + Add<Output = T>>(input: &[X], from: Shape) -> Vec<T> {
    slide(input, from, Shape::new(from.channels, 1, 1), |sample, _, _, channel| {
        sample[channel..]
            .iter()
            .step_by(from.channels)
            .fold(T::default(), |total, &value| total + T::from(value))
    })
}

/// Computes each output value from its sample, row, column and channel.
fn slide<X, T>(
    input: &[X],
    from: Shape,
    to: Shape,
    value: impl Fn(&[X], usize, usize, usize) -> T,
) -> Vec<T> {
    let mut output = Vec::with_capacity(input.len() / from.size() * to.size());
    for sample in input.chunks(from.size()) {
        for pixel in 0..to.pixels() {
            output.extend(
                (0..to.channels).map(|channel| value(sample, pixel / to.width, pixel % to.width, channel)),
            );
        }
    }
    output
}
