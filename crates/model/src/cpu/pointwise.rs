//! Kernels in which each value follows from the values at the same place.

use bytemuck::Pod;
use clipscope_quant::{Levels, ROUNDER};
use fearless_simd::{Level, dispatch, prelude::*};

use super::{
    pass::{Pass, Stored, lowest_code, repeated},
    scalar,
};
use crate::{Activation, Slot};

fn map<X: Pod, T: Pod>(function: impl Fn(X) -> T + Send + Sync + 'static) -> Pass {
    Pass::vectorized(
        1,
        #[inline(always)]
        move |strip, results: &mut [T]| {
            results.iter_mut().zip(strip.operand(0)).for_each(|(result, &x)| *result = function(x));
        },
    )
}

/// There is a figure for each channel, or one for all.
fn map_by_channel<X: Pod, F: Copy + PartialEq + Send + Sync + 'static, T: Pod>(
    figures: &[F],
    function: impl Fn(X, F) -> T + Send + Sync + 'static,
) -> Pass {
    let first = figures[0];
    if figures.iter().all(|&figure| figure == first) {
        return map(move |x| function(x, first));
    }
    let figures = repeated(figures);
    Pass::vectorized(
        1,
        #[inline(always)]
        move |strip, results: &mut [T]| {
            for (results, values) in
                results.chunks_mut(figures.len()).zip(strip.operand(0).chunks(figures.len()))
            {
                for ((result, &x), &figure) in results.iter_mut().zip(values).zip(&figures) {
                    *result = function(x, figure);
                }
            }
        },
    )
}

fn combine<X: Pod, T: Pod>(function: impl Fn(X, X) -> T + Send + Sync + 'static) -> Pass {
    Pass::vectorized(
        2,
        #[inline(always)]
        move |strip, results: &mut [T]| {
            for ((result, &a), &b) in results.iter_mut().zip(strip.operand(0)).zip(strip.operand(1)) {
                *result = function(a, b);
            }
        },
    )
}

pub(super) fn relu<T: Pod + Default + PartialOrd>() -> Pass {
    map(|value: T| scalar::larger(value, T::default()))
}

pub(super) fn clamp<T: Pod + PartialOrd + Send + Sync>(bounds: &[[T; 2]]) -> Pass {
    map_by_channel(bounds, scalar::within)
}

pub(super) fn add_float() -> Pass {
    combine(|a: f32, b| a + b)
}

pub(super) fn add_int(operands: [&Slot; 2], [first, second]: [i32; 2]) -> Pass {
    let of_zeros = lowest_code(operands[0]) * first + lowest_code(operands[1]) * second;
    combine(move |a: u8, b| {
        i32::from(a)
            .wrapping_mul(first)
            .wrapping_add(i32::from(b).wrapping_mul(second))
            .wrapping_add(of_zeros)
    })
}

/// The second operand may have one pixel.
pub(super) fn mul<X: Stored>(operands: [&Slot; 2]) -> Pass {
    let (shape, lowest) = (operands[0].shape, operands.map(lowest_code));
    let product = move |a: X, b: X| a.widen(lowest[0]) * b.widen(lowest[1]);
    if operands[1].shape == shape {
        return combine(product);
    }
    Pass::vectorized(
        1,
        #[inline(always)]
        move |strip, results: &mut [X::Wide]| {
            let mut pixels =
                results.chunks_exact_mut(shape.channels).zip(strip.operand(0).chunks_exact(shape.channels));
            for (sample, own) in strip.by_sample(shape.pixels()) {
                let gate = &strip.operand(1)[sample * shape.channels..];
                for (results, values) in pixels.by_ref().take(own.len()) {
                    for ((result, &a), &b) in results.iter_mut().zip(values).zip(gate) {
                        *result = product(a, b);
                    }
                }
            }
        },
    )
}

pub(super) fn activation(function: Activation, figures: &[f32], gains: &[[f32; 2]]) -> Pass {
    let channels = figures.len().max(gains.len());
    let each = |figure: &dyn Fn(usize) -> f32| repeated(&Vec::from_iter((0..channels).map(figure)));
    let [before, after] = [0, 1].map(|end| each(&|channel| gains[channel % gains.len()][end]));
    let figures = each(&|channel| figures[channel % figures.len()]);
    let pass = Pass::vectorized(
        1,
        #[inline(always)]
        move |strip, results: &mut [f32]| {
            for (results, values) in
                results.chunks_mut(figures.len()).zip(strip.operand(0).chunks(figures.len()))
            {
                function.map(values, [&before, &figures, &after], results);
            }
        },
    );
    Pass { work: 16, ..pass }
}

/// It is within 1e-6 of the usual one, in a third of the instructions. Every SiLU has one.
pub(super) fn quick_sigmoid() -> Pass {
    #[inline(always)]
    fn in_lanes<S: Simd>(simd: S, values: &[f32], results: &mut [f32]) {
        /// Taylor's series of 2 to a power between −½ and ½, from its last term.
        const SERIES: [f32; 7] = [
            1.540_353e-4,
            1.333_355_8e-3,
            9.618_129e-3,
            5.550_411e-2,
            0.240_226_5,
            std::f32::consts::LN_2,
            1.0,
        ];
        for (results, values) in results.chunks_mut(S::f32s::LEN).zip(values.chunks(S::f32s::LEN)) {
            let x = match values.len() == S::f32s::LEN {
                true => S::f32s::from_slice(simd, values),
                false => S::f32s::from_fn(simd, |lane| values[lane % values.len()]),
            };
            let power = (x * -std::f32::consts::LOG2_E).max(-120.0).min(120.0);
            let rounded = power + ROUNDER;
            let (rest, mut series) = (power - (rounded - ROUNDER), S::f32s::splat(simd, SERIES[0]));
            for term in &SERIES[1..] {
                series = series.mul_add(rest, *term);
            }
            let exponential: S::f32s =
                (series.bitcast::<S::i32s>() + (rounded.bitcast::<S::i32s>() << 23)).bitcast();
            let sigmoid = x.is_nan().select(x, S::f32s::splat(simd, 1.0) / (exponential + 1.0));
            match results.len() == S::f32s::LEN {
                true => sigmoid.store_slice(results),
                false => results.copy_from_slice(&sigmoid.as_slice()[..results.len()]),
            }
        }
    }
    let level = Level::new();
    Pass::new(1, move |strip, results, _| dispatch!(level, simd => in_lanes(simd, strip.operand(0), results)))
}

pub(super) fn quantize(Levels { lowest, highest, step }: Levels) -> Pass {
    map(move |value: f32| {
        let code = scalar::within(value / step, [lowest as f32, highest as f32]);
        // NaN has the code of zero, as in `Levels::code`.
        let rounded = if code.is_nan() { 0.0 } else { code } + ROUNDER;
        (rounded.to_bits() as i32).wrapping_sub(lowest) as u8
    })
}

pub(super) fn dequantize<X: Stored<Wide = i32>>(from: &Slot) -> Pass {
    let lowest = lowest_code(from);
    map_by_channel(&from.scales().unwrap_or_default(), move |x: X, scale| {
        (f64::from(x.widen(lowest)) * scale) as f32
    })
}
