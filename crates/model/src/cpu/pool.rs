//! Max pooling, eight channels at a time.

use clipscope_quant::Cpu;
use fearless_simd::{Level, dispatch, f32x8, i32x8, prelude::*};

use super::scalar;
use crate::{Shape, Window};

pub(super) trait Pooled: SimdElement {
    const LEAST: Self;
    type Lanes<S: Simd>: SimdBase<S, Element = Self>;
}

impl Pooled for f32 {
    const LEAST: Self = f32::NEG_INFINITY;
    type Lanes<S: Simd> = f32x8<S>;
}

impl Pooled for i32 {
    const LEAST: Self = i32::MIN;
    type Lanes<S: Simd> = i32x8<S>;
}

pub(super) fn max_pool<T: Pooled>(cpu: Cpu, input: &[T], from: Shape, to: Shape, window: Window) -> Vec<T> {
    match cpu {
        Cpu::Scalar => scalar::max_pool(input, from, to, window, T::LEAST),
        _ => dispatch!(Level::new(), simd => in_lanes(simd, input, from, to, window)),
    }
}

/// Lanes past a pixel's last channel spill into the next pixel, which is written after it.
#[inline(always)]
fn in_lanes<S: Simd, T: Pooled>(simd: S, input: &[T], from: Shape, to: Shape, window: Window) -> Vec<T> {
    let samples = input.len() / from.size();
    let mut output = vec![T::default(); samples * to.size() + 8];
    let mut offsets = Vec::with_capacity(window.taps() * to.pixels());
    let mut ends = Vec::with_capacity(to.pixels());
    for pixel in 0..to.pixels() {
        window.visit(from, pixel / to.width, pixel % to.width, |_, source| {
            offsets.push(source * from.channels)
        });
        ends.push(offsets.len());
    }
    for sample in 0..samples {
        let mut start = 0;
        for (pixel, &end) in ends.iter().enumerate() {
            for channel in (0..to.channels).step_by(8) {
                let mut max = T::Lanes::<S>::simd_from(simd, T::LEAST);
                for offset in &offsets[start..end] {
                    let rest = &input[sample * from.size() + offset + channel..];
                    max = max.max(match rest.get(..8) {
                        Some(lanes) => T::Lanes::<S>::from_slice(simd, lanes),
                        None => {
                            T::Lanes::<S>::from_fn(simd, |lane| rest.get(lane).copied().unwrap_or(T::LEAST))
                        }
                    });
                }
                max.store_slice(&mut output[sample * to.size() + pixel * to.channels + channel..][..8]);
            }
            start = end;
        }
    }
    output.truncate(samples * to.size());
    output
}
