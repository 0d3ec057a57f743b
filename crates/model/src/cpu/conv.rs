//! Direct convolution in SIMD, for floats and for codes.
//!
//! A vector holds eight output channels of one pixel, and a tile of pixels shares each load of
//! weights. The input is read in place through a table of offsets, so nothing is unfolded.
//! Codes are multiplied in pairs into 32-bit lanes, which is exact: nothing saturates.

use fearless_simd::{Level, dispatch, f32x8, i16x16, i32x8, prelude::*};

use crate::{Conv, Shape};

const LANES: usize = 8;
/// Output pixels in flight. Their sums must fit the sixteen registers of AVX2, or of 128-bit SIMD on x86.
const TILE: usize = if cfg!(target_arch = "wasm32") { 4 } else { 8 };

/// A type of input, with the multiply-add that consumes `DEPTH` neighbouring values at once.
pub(super) trait Operand: SimdElement {
    const DEPTH: usize;
    type Sum: SimdElement;
    type Sums<S: Simd>: SimdBase<S, Element = Self::Sum>;
    type Weights<S: Simd>: SimdBase<S, Element = Self>;

    fn products<S: Simd>(simd: S, values: &[Self], weights: Self::Weights<S>) -> Self::Sums<S>;
}

impl Operand for f32 {
    const DEPTH: usize = 1;
    type Sum = f32;
    type Sums<S: Simd> = f32x8<S>;
    type Weights<S: Simd> = f32x8<S>;

    #[inline(always)]
    fn products<S: Simd>(_: S, values: &[f32], weights: f32x8<S>) -> f32x8<S> {
        weights * values[0]
    }
}

impl Operand for i16 {
    const DEPTH: usize = 2;
    type Sum = i32;
    type Sums<S: Simd> = i32x8<S>;
    type Weights<S: Simd> = i16x16<S>;

    #[inline(always)]
    fn products<S: Simd>(simd: S, values: &[i16], weights: i16x16<S>) -> i32x8<S> {
        let pair = i32::from(values[0] as u16) | i32::from(values[1]) << 16;
        i32x8::splat(simd, pair).bitcast::<i16x16<S>>().pairwise_dot_product(weights)
    }
}

/// The weights of eight output channels.
struct Block<T: Operand> {
    /// Where each multiply-add reads, from the window's corner in the padded input. Never descending.
    offsets: Vec<u32>,
    /// For each offset, `DEPTH` weights of each channel.
    weights: Vec<T>,
    bias: [T::Sum; LANES],
}

pub(super) struct PackedConv<T: Operand> {
    conv: Conv,
    padded: Shape,
    blocks: Vec<Block<T>>,
}

impl<T: Operand> PackedConv<T> {
    pub(super) fn new<W: Copy + Default + Into<T>>(conv: Conv, weights: &[W], bias: &[T::Sum]) -> Self {
        let Conv { input, window, .. } = conv;
        let padded = window.padded(input);
        let pack = |first: usize| {
            let mut block = Block::<T> {
                offsets: Vec::new(),
                weights: Vec::new(),
                bias: std::array::from_fn(|lane| bias.get(first + lane).copied().unwrap_or_default()),
            };
            for tap in 0..window.taps() {
                let (y, x) = (
                    tap / window.kernel[1] * window.dilation[0],
                    tap % window.kernel[1] * window.dilation[1],
                );
                for channel in conv.input_channels(first..first + LANES) {
                    let offset = ((y * padded.width + x) * input.channels + channel) as u32;
                    block.insert(offset, |lane| conv.weight(weights, first + lane, channel, tap).into());
                }
            }
            block
        };
        Self { conv, padded, blocks: (0..conv.output.channels).step_by(LANES).map(pack).collect() }
    }

    pub(super) fn run(&self, input: &[T]) -> Vec<T::Sum> {
        let Conv { output, window, .. } = self.conv;
        let samples = input.len() / self.conv.input.size();
        let mut corners = Vec::with_capacity(samples * output.pixels());
        for sample in 0..samples {
            for y in 0..output.height {
                let row = sample * self.padded.pixels() + y * window.stride[0] * self.padded.width;
                corners
                    .extend((0..output.width).map(|x| (row + x * window.stride[1]) * self.padded.channels));
            }
        }
        let padded = self.pad(input, samples);
        let mut sums = vec![T::Sum::default(); corners.len() * output.channels + LANES];
        dispatch!(Level::new(), simd => self.convolve(simd, &padded, &corners, &mut sums));
        sums.truncate(corners.len() * output.channels);
        sums
    }

    /// Also adds room for the last multiply-add to read past the last value.
    fn pad(&self, input: &[T], samples: usize) -> Vec<T> {
        let (from, [top, left]) = (self.conv.input, self.conv.window.pad_before);
        if self.padded == from {
            return [input, &[T::default()]].concat();
        }
        let mut padded = vec![T::default(); samples * self.padded.size() + 1];
        for (row, values) in input.chunks(from.width * from.channels).enumerate() {
            let y = row / from.height * self.padded.height + row % from.height + top;
            padded[(y * self.padded.width + left) * from.channels..][..values.len()].copy_from_slice(values);
        }
        padded
    }

    #[inline(always)]
    fn convolve<S: Simd>(&self, simd: S, padded: &[T], corners: &[usize], sums: &mut [T::Sum]) {
        let channels = self.conv.output.channels;
        // The last block's spare lanes spill into the next pixel's first block, so that is written last.
        for (index, block) in self.blocks.iter().enumerate().rev() {
            for (tile, corners) in corners.chunks(TILE).enumerate() {
                let full = std::array::from_fn(|pixel| corners[pixel.min(corners.len() - 1)]);
                let results = block.tile(simd, padded, full);
                for (pixel, result) in (tile * TILE..).zip(&results[..corners.len()]) {
                    result.store_slice(&mut sums[pixel * channels + index * LANES..][..LANES]);
                }
            }
        }
    }
}

impl<T: Operand> Block<T> {
    /// Adds the weights of one input value, to the last multiply-add if that reads it already.
    fn insert(&mut self, offset: u32, weight: impl Fn(usize) -> T) {
        assert!(self.offsets.last().is_none_or(|&last| last <= offset), "offsets must come in order");
        let depth = match self.offsets.last() {
            Some(&last) if ((offset - last) as usize) < T::DEPTH => (offset - last) as usize,
            _ => {
                self.offsets.push(offset);
                self.weights.resize(self.offsets.len() * LANES * T::DEPTH, T::default());
                0
            }
        };
        let group = (self.offsets.len() - 1) * LANES * T::DEPTH;
        for lane in 0..LANES {
            self.weights[group + lane * T::DEPTH + depth] += weight(lane);
        }
    }

    #[inline(always)]
    #[expect(unsafe_code, reason = "a bounds check would outweigh each multiply-add")]
    fn tile<S: Simd>(&self, simd: S, padded: &[T], corners: [usize; TILE]) -> [T::Sums<S>; TILE] {
        let reach = self.offsets.last().map_or(0, |&last| last as usize + T::DEPTH);
        let windows = corners.map(|corner| &padded[corner..corner + reach]);
        let mut sums = [T::Sums::<S>::from_slice(simd, &self.bias); TILE];
        for (&offset, weights) in self.offsets.iter().zip(self.weights.chunks_exact(LANES * T::DEPTH)) {
            let weights = T::Weights::<S>::from_slice(simd, weights);
            for (sum, window) in sums.iter_mut().zip(windows) {
                // SAFETY: `insert` keeps offsets in order, and each window reaches `DEPTH` values past the last.
                let values = unsafe { window.get_unchecked(offset as usize..offset as usize + T::DEPTH) };
                *sum += T::products(simd, values, weights);
            }
        }
        sums
    }
}
