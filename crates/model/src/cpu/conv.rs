//! Direct convolution in SIMD, for floats and for codes.
//!
//! A vector holds neighbouring output channels of one pixel, and a tile of pixels shares each load of
//! weights. The input is read in place through a table of offsets, so nothing is unfolded.

use fearless_simd::{Level, dispatch};

#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
use super::dot::Dot;
use super::{
    block::Block,
    instruction::{Floats, MultiplyAdd, Pairs},
};
use crate::{Conv, IntegerWeights};

/// A function from whole samples to their sums.
pub(super) type Convolution<X, Sum> = Box<dyn Fn(&[X]) -> Vec<Sum> + Send + Sync>;

pub(super) fn of_floats(level: Level, conv: Conv, weights: &[f32], bias: &[f32]) -> Convolution<f32, f32> {
    dispatch!(level, simd => Packed::new(Floats(simd), conv, (weights, bias)).reading(|value| value))
}

/// The convolution of codes, by the best instruction that the processor has.
#[cfg_attr(not(any(target_arch = "x86_64", target_arch = "aarch64")), expect(unused_variables))]
pub(super) fn of_codes(conv: Conv, weights: &IntegerWeights, zero_point: i16) -> Convolution<i16, i32> {
    #[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
    if let Some(dot) = Dot::detect() {
        // Codes are shifted into the instruction's bytes, and the bias makes up for that.
        let shift = zero_point - 128 * i16::from(Dot::SIGNED);
        let excess =
            |row: &[i8]| row.iter().map(|&code| i32::from(code)).sum::<i32>().wrapping_mul(shift.into());
        let rows = weights.codes.chunks(conv.fan_in()).zip(&weights.bias);
        let bias: Vec<i32> = rows.map(|(row, bias)| bias.wrapping_sub(excess(row))).collect();
        return Packed::new(dot, conv, (&weights.codes, &bias))
            .reading(move |code: i16| (code + shift) as i8);
    }
    of_pairs(Level::new(), conv, weights)
}

fn of_pairs(level: Level, conv: Conv, weights: &IntegerWeights) -> Convolution<i16, i32> {
    dispatch!(level, simd => Packed::new(Pairs(simd), conv, (&weights.codes, &weights.bias)).reading(|code| code))
}

struct Packed<M: MultiplyAdd> {
    instruction: M,
    conv: Conv,
    /// The number of vectors of output channels in a block.
    vectors: usize,
    blocks: Vec<Block<M>>,
    /// Where each output pixel's window starts in a padded sample.
    corners: Vec<u32>,
}

impl<M: MultiplyAdd> Packed<M> {
    fn new<W: Copy + Into<M::Operand>>(instruction: M, conv: Conv, parameters: (&[W], &[M::Sum])) -> Self {
        let (Conv { output, window, .. }, padded) = (conv, conv.window.padded(conv.input));
        // A block reads the inputs of all its groups, so a wide one would mostly multiply by zero.
        let vectors = match (output.channels / conv.groups).div_ceil(M::LANES) {
            1 => 1,
            needed if M::REGISTERS == 32 && (needed % 4 == 0 || needed > 12) => 4,
            _ => 2,
        };
        let corner = |pixel: usize| {
            let (y, x) = (pixel / output.width * window.stride[0], pixel % output.width * window.stride[1]);
            ((y * padded.width + x) * padded.channels) as u32
        };
        let width = vectors * M::LANES;
        let blocks =
            (0..output.channels).step_by(width).map(|first| Block::new(conv, parameters, first, width));
        Self {
            instruction,
            conv,
            vectors,
            blocks: blocks.collect(),
            corners: (0..output.pixels()).map(corner).collect(),
        }
    }

    fn reading<X: Copy + Default>(
        self,
        operand: impl Fn(X) -> M::Operand + Send + Sync + 'static,
    ) -> Convolution<X, M::Sum> {
        Box::new(move |input| {
            self.instruction.enable(
                #[inline(always)]
                || self.run(input, &operand),
            )
        })
    }

    #[inline(always)]
    fn run<X: Copy + Default>(&self, input: &[X], operand: &impl Fn(X) -> M::Operand) -> Vec<M::Sum> {
        let Conv { input: from, output: to, window, .. } = self.conv;
        let (samples, sample_len) = (input.len() / from.size(), window.padded(from).size());
        let padded = self.pad(input, samples, operand);
        let mut corners = Vec::with_capacity(samples * to.pixels());
        for sample in 0..samples {
            corners.extend(self.corners.iter().map(|corner| corner + (sample * sample_len) as u32));
        }
        let mut sums = vec![M::Sum::default(); samples * to.size() + self.vectors * M::LANES];
        // Each tile leaves a few registers for its operands. WASM's compilers keep some for themselves.
        match (self.vectors, M::REGISTERS) {
            (1, _) => self.convolve::<8, 1>(&padded, &corners, &mut sums),
            (4, 32) => self.convolve::<6, 4>(&padded, &corners, &mut sums),
            (_, 32) => self.convolve::<8, 2>(&padded, &corners, &mut sums),
            _ => self.convolve::<4, 2>(&padded, &corners, &mut sums),
        }
        sums.truncate(samples * to.size());
        sums
    }

    /// Also adds room for the last multiply-add to read past the last value.
    #[inline(always)]
    fn pad<X: Copy + Default>(
        &self,
        input: &[X],
        samples: usize,
        operand: &impl Fn(X) -> M::Operand,
    ) -> Vec<M::Operand> {
        let (from, [top, left]) = (self.conv.input, self.conv.window.pad_before);
        let to = self.conv.window.padded(from);
        let mut padded = vec![operand(X::default()); samples * to.size() + M::DEPTH];
        let run = if to == from { input.len() } else { from.width * from.channels };
        for (row, values) in input.chunks(run).enumerate() {
            let y = row / from.height * to.height + row % from.height + top;
            for (place, &value) in padded[(y * to.width + left) * from.channels..].iter_mut().zip(values) {
                *place = operand(value);
            }
        }
        padded
    }

    #[inline(always)]
    fn convolve<const PIXELS: usize, const VECTORS: usize>(
        &self,
        padded: &[M::Operand],
        corners: &[u32],
        sums: &mut [M::Sum],
    ) {
        let (channels, (tiles, rest)) = (self.conv.output.channels, corners.as_chunks::<PIXELS>());
        // The last block's spare lanes spill into the next pixel's first block, so that is written last.
        for (index, block) in self.blocks.iter().enumerate().rev() {
            let mut at = index * VECTORS * M::LANES;
            for corners in tiles {
                block.tile::<PIXELS, VECTORS>(
                    self.instruction,
                    (padded, corners),
                    (&mut sums[at..], channels),
                );
                at += PIXELS * channels;
            }
            for &corner in rest {
                block.tile::<1, VECTORS>(self.instruction, (padded, &[corner]), (&mut sums[at..], channels));
                at += channels;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Shape, Window, cpu::scalar};

    /// A processor runs the narrower instruction sets too, each with tiles of its own.
    fn levels() -> Vec<Level> {
        let best = Level::new();
        #[cfg(target_arch = "x86_64")]
        return [Some(best), best.as_avx2().map(Level::Avx2), best.as_sse4_2().map(Level::Sse4_2)]
            .into_iter()
            .flatten()
            .collect();
        #[cfg(not(target_arch = "x86_64"))]
        vec![best]
    }

    /// Codes of which half are at the ends of the range, where an instruction that saturates would show.
    fn codes(len: usize, lowest: i16) -> Vec<i16> {
        let code = |nth: usize| (nth.wrapping_mul(2_654_435_761) >> 11) as i16 % 512;
        (0..len).map(|nth| lowest + (code(nth).abs() - 128).clamp(0, 255)).collect()
    }

    #[test]
    fn every_instruction_set_and_tile_gives_the_scalar_sums() {
        let spread = Window { dilation: [2, 2], pad_after: [3, 0], ..Window::new([2, 3]) };
        let windows = [Window::new([3, 3]).with_padding(1), Window::new([1, 1]).with_stride(2), spread];
        let layers = [(1, 1, 1), (3, 6, 1), (5, 19, 1), (7, 61, 1), (2, 210, 1), (18, 18, 18), (6, 66, 3)];
        for (window, (inputs, outputs, groups)) in
            windows.into_iter().flat_map(|it| layers.map(|layer| (it, layer)))
        {
            let input = Shape::new(inputs, 5, 7);
            let conv = Conv { input, output: window.output(input, outputs).unwrap(), window, groups };
            let weights = IntegerWeights {
                codes: codes(outputs * conv.fan_in(), -128).into_iter().map(|code| code as i8).collect(),
                bias: (0..outputs as i32).map(|nth| 1000 * nth - 7000).collect(),
                ..IntegerWeights::default()
            };
            for zero_point in [0, 37, 128, 255] {
                let x = codes(3 * input.size(), -zero_point);
                let exact = |sum, x, weight| sum + i32::from(x) * i32::from(weight);
                let expected = scalar::conv(conv, &x, &weights.codes, &weights.bias, exact);
                assert_eq!(of_codes(conv, &weights, zero_point)(&x), expected, "{conv:?}");
                for level in levels() {
                    assert_eq!(of_pairs(level, conv, &weights)(&x), expected, "{level:?} {conv:?}");
                }
            }
            let floats = |len: usize| {
                codes(len, -100).into_iter().map(|code| f32::from(code) / 7.0).collect::<Vec<_>>()
            };
            let [x, weights, bias] = [3 * input.size(), weights.codes.len(), outputs].map(floats);
            let expected = scalar::conv(conv, &x, &weights, &bias, |sum, x, weight| sum + x * weight);
            for level in levels() {
                assert_eq!(of_floats(level, conv, &weights, &bias)(&x), expected, "{level:?} {conv:?}");
            }
        }
    }
}
