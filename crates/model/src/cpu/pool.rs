//! Pooling, several channels at a time.

use bytemuck::Pod;
use fearless_simd::{Level, dispatch, f32x8, i32x8, prelude::*};

use super::pass::{Pass, Stored, Strip, lowest_code};
use crate::{Shape, Slot, Window};

/// Where the pixels of each window start in a sample.
struct Sources {
    offsets: Vec<u32>,
    /// Each output pixel's first offset, and the end of the last.
    starts: Vec<u32>,
}

impl Sources {
    fn new(from: Shape, to: Shape, window: Window) -> Self {
        let (mut offsets, mut starts) = (Vec::new(), vec![0]);
        for pixel in 0..to.pixels() {
            window.visit(from, pixel / to.width, pixel % to.width, |_, it| {
                offsets.push((it * from.channels) as u32)
            });
            starts.push(offsets.len() as u32);
        }
        Self { offsets, starts }
    }

    #[inline(always)]
    fn of(&self, pixel: usize) -> &[u32] {
        &self.offsets[self.starts[pixel] as usize..self.starts[pixel + 1] as usize]
    }
}

pub(super) trait Pooled: SimdElement + Pod {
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

pub(super) fn max<T: Pooled>(from: Shape, to: Shape, window: Window) -> Pass {
    let (level, sources) = (Level::new(), Sources::new(from, to, window));
    let pass = Pass::new(0, move |strip, results: &mut [T], _| {
        dispatch!(level, simd => max_in_lanes(simd, strip, &sources, [from, to], results));
    });
    Pass { work: 4 * window.taps(), ..pass }
}

/// Lanes past a pixel's last channel spill into the next pixel, which is written after it.
#[inline(always)]
fn max_in_lanes<S: Simd, T: Pooled>(
    simd: S,
    strip: &Strip,
    sources: &Sources,
    [from, to]: [Shape; 2],
    results: &mut [T],
) {
    let mut at = 0;
    for (sample, pixels) in strip.by_sample(to.pixels()) {
        let values = &strip.operand::<T>(0)[sample * from.size()..];
        for offsets in pixels.map(|pixel| sources.of(pixel)) {
            let done = max_in_tiles::<S, T, 8>(simd, values, offsets, 0, &mut results[at..][..to.channels]);
            let done =
                max_in_tiles::<S, T, 2>(simd, values, offsets, done, &mut results[at..][..to.channels]);
            for channel in (done..to.channels).step_by(8) {
                let mut max = T::Lanes::<S>::simd_from(simd, T::LEAST);
                for &offset in offsets {
                    let rest = &values[offset as usize + channel..];
                    max = max.max(match rest.get(..8) {
                        Some(lanes) => T::Lanes::<S>::from_slice(simd, lanes),
                        None => {
                            T::Lanes::<S>::from_fn(simd, |lane| rest.get(lane).copied().unwrap_or(T::LEAST))
                        }
                    });
                }
                match &mut results[at + channel..] {
                    rest if rest.len() >= 8 => max.store_slice(&mut rest[..8]),
                    rest => rest.copy_from_slice(&max.as_slice()[..rest.len()]),
                }
            }
            at += to.channels;
        }
    }
}

/// Several vectors share each offset and its check. Returns how many of the pixel's channels are then done.
#[inline(always)]
fn max_in_tiles<S: Simd, T: Pooled, const VECTORS: usize>(
    simd: S,
    values: &[T],
    offsets: &[u32],
    mut done: usize,
    pixel: &mut [T],
) -> usize {
    for results in pixel[done..].chunks_exact_mut(8 * VECTORS) {
        let mut tile = [T::Lanes::<S>::simd_from(simd, T::LEAST); VECTORS];
        for &offset in offsets {
            let values = &values[offset as usize + done..][..8 * VECTORS];
            for (max, lanes) in tile.iter_mut().zip(values.chunks_exact(8)) {
                *max = (*max).max(T::Lanes::<S>::from_slice(simd, lanes));
            }
        }
        for (max, lanes) in tile.iter().zip(results.chunks_exact_mut(8)) {
            max.store_slice(lanes);
        }
        done += 8 * VECTORS;
    }
    done
}

/// `finish` gets each total with the figure of its output pixel.
pub(super) fn mean<X: Stored, F: Copy + Send + Sync + 'static>(
    from: &Slot,
    to: Shape,
    window: Window,
    figures: &[F],
    finish: impl Fn(X::Wide, F) -> X::Wide + Send + Sync + 'static,
) -> Pass {
    let (size, lowest, figures) = (from.shape.size(), lowest_code(from), figures.to_vec());
    let sources = Sources::new(from.shape, to, window);
    let pass = Pass::vectorized(
        0,
        #[inline(always)]
        move |strip, results: &mut [X::Wide]| {
            results.fill(Default::default());
            let mut results = results.chunks_exact_mut(to.channels);
            for (sample, pixels) in strip.by_sample(to.pixels()) {
                let values = &strip.operand::<X>(0)[sample * size..];
                for (pixel, totals) in pixels.zip(&mut results) {
                    for &offset in sources.of(pixel) {
                        totals
                            .iter_mut()
                            .zip(&values[offset as usize..])
                            .for_each(|(total, x)| *total += x.widen(lowest));
                    }
                    totals.iter_mut().for_each(|total| *total = finish(*total, figures[pixel]));
                }
            }
        },
    );
    Pass { work: 4 * window.taps(), ..pass }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cpu::{levels, scalar};

    #[test]
    fn a_max_is_the_scalar_one_in_tiles_of_every_width() {
        // Its channels make one wide tile, one narrow tile, a vector and a rest.
        let (from, window) = (Shape::new(64 + 16 + 8 + 3, 5, 4), Window::new([3, 3]).with_padding(1));
        let values = Vec::from_iter((0..2 * from.size() as i32).map(|nth| nth.wrapping_mul(0x61c8_8647)));
        let operands = |_| bytemuck::cast_slice(&values);
        let strip = Strip { pixels: 0..2 * from.pixels(), operands: &operands };
        let sources = Sources::new(from, from, window);
        for level in levels() {
            let mut found = vec![0; values.len()];
            dispatch!(level, simd => max_in_lanes(simd, &strip, &sources, [from; 2], &mut found));
            assert_eq!(found, scalar::max_pool(&values, from, from, window, i32::MIN));
        }
    }
}
