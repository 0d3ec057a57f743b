//! Every kernel as a plain loop: the twins of the shaders and of the SIMD kernels.

use std::ops::{Add, AddAssign, Mul};

use clipscope_quant::{Levels, Multiplier};

use crate::{Activation, Blend, Conv, Shape, Window};

/// The twin of `conv_float` or `conv_int`, depending on the multiply-add that it is given.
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

/// The twin of `mul_float` or `mul_int`.
pub(super) fn mul<X: Copy, T: From<X> + Mul<Output = T>>(a: &[X], b: &[X], from: Shape) -> Vec<T> {
    // A gate of one pixel serves every pixel of its sample.
    let (run, repeats) = if a.len() == b.len() { (a.len(), 1) } else { (from.channels, from.pixels()) };
    let mut products = Vec::with_capacity(a.len());
    for (nth, a) in a.chunks(run).enumerate() {
        products.extend(a.iter().zip(&b[nth / repeats * run..]).map(|(&a, &b)| T::from(a) * T::from(b)));
    }
    products
}

/// The twin of `mean_float` or `mean_int`, depending on what is done with the total of an output pixel.
pub(super) fn mean<X: Copy, T: Copy + From<X> + Default + AddAssign>(
    input: &[X],
    from: Shape,
    to: Shape,
    window: Window,
    finish: impl Fn(T, usize) -> T,
) -> Vec<T> {
    let mut output = vec![T::default(); input.len() / from.size() * to.size()];
    for (nth, totals) in output.chunks_mut(to.channels).enumerate() {
        let (sample, pixel) = (&input[nth / to.pixels() * from.size()..], nth % to.pixels());
        window.visit(from, pixel / to.width, pixel % to.width, |_, source| {
            totals
                .iter_mut()
                .zip(&sample[source * from.channels..])
                .for_each(|(total, &x)| *total += x.into());
        });
        totals.iter_mut().for_each(|total| *total = finish(*total, pixel));
    }
    output
}

/// `bounds` has one pair for all channels, or one for each.
pub(super) fn clamp<T: Copy + PartialOrd>(input: &[T], bounds: &[[T; 2]]) -> Vec<T> {
    input.iter().zip(bounds.iter().cycle()).map(|(&value, &bounds)| within(value, bounds)).collect()
}

#[inline(always)]
pub(super) fn within<T: PartialOrd>(value: T, [low, high]: [T; 2]) -> T {
    if value > high { high } else { larger(value, low) }
}

pub(super) fn activation(
    function: Activation,
    input: &[f32],
    figures: &[f32],
    gains: &[[f32; 2]],
) -> Vec<f32> {
    let each = input.iter().zip(figures.iter().cycle()).zip(gains.iter().cycle());
    each.map(|((&x, &figure), [before, after])| function.at(x * before, figure) * after).collect()
}

pub(super) fn dequantize<X: Copy + Into<f64>>(input: &[X], scales: &[f64]) -> Vec<f32> {
    input.iter().zip(scales.iter().cycle()).map(|(&value, scale)| (value.into() * scale) as f32).collect()
}

/// `tables` has one for all channels, or one for each.
pub(super) fn lookup(codes: &[i16], tables: &[Vec<i32>], lowest: i32) -> Vec<i32> {
    let sum = |code: i16, table: &[i32]| table[(i32::from(code) - lowest) as usize];
    match tables {
        [table] => codes.iter().map(|&code| sum(code, table)).collect(),
        _ => codes.iter().zip(tables.iter().cycle()).map(|(&code, table)| sum(code, table)).collect(),
    }
}

pub(super) fn concat<A: Copy, B: Copy, T: From<A> + From<B>>(
    a: &[A],
    b: &[B],
    from: Shape,
    to: Shape,
) -> Vec<T> {
    let mut joined = Vec::with_capacity(a.len() + b.len());
    for (a, b) in a.chunks(from.channels).zip(b.chunks(to.channels - from.channels)) {
        joined.extend(a.iter().map(|&a| T::from(a)).chain(b.iter().map(|&b| T::from(b))));
    }
    joined
}

pub(super) fn gather<X: Copy, T: From<X> + Default>(input: &[X], from: Shape, sources: &[u32]) -> Vec<T> {
    let value =
        |sample: &[X], source: u32| sample.get(source as usize).map_or(T::default(), |&value| value.into());
    input
        .chunks(from.size())
        .flat_map(|sample| sources.iter().map(move |&source| value(sample, source)))
        .collect()
}

pub(super) fn resize<X: Copy, T: Copy + From<X> + Add<Output = T> + Mul<Output = T>>(
    input: &[X],
    from: Shape,
    [rows, columns]: &[Vec<Blend>; 2],
    shares: impl Fn(Blend) -> [T; 2],
) -> Vec<T> {
    let mut output = Vec::with_capacity(input.len() / from.pixels() * rows.len() * columns.len());
    for (sample, &row) in
        input.chunks(from.size()).flat_map(|sample| rows.iter().map(move |row| (sample, row)))
    {
        for &column in columns {
            let pixel = |y: u32, x: u32| {
                &sample[(y as usize * from.width + x as usize) * from.channels..][..from.channels]
            };
            let (corners, [upper, lower], [left, right]) =
                (row.sources.map(|y| column.sources.map(|x| pixel(y, x))), shares(row), shares(column));
            output.extend((0..from.channels).map(|channel| {
                let across = |[a, b]: [&[X]; 2]| T::from(a[channel]) * left + T::from(b[channel]) * right;
                across(corners[0]) * upper + across(corners[1]) * lower
            }));
        }
    }
    output
}

pub(super) fn requantize(sums: &[i32], multipliers: &[Multiplier], levels: Levels) -> Vec<i16> {
    sums.iter()
        .zip(multipliers.iter().cycle())
        .map(|(&sum, &multiplier)| code(sum, multiplier, levels))
        .collect()
}

pub(super) fn code(sum: i32, multiplier: Multiplier, levels: Levels) -> i16 {
    multiplier.apply(sum).max(levels.lowest.into()).min(levels.highest.into()) as i16
}

/// Keeps a NaN in `a`, so that it reaches the check that refuses it.
#[inline(always)]
pub(super) fn larger<T: PartialOrd>(a: T, b: T) -> T {
    if a < b { b } else { a }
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
