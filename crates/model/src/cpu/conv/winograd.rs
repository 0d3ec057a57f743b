//! 3×3 convolutions in 16 multiplications for each 2×2 pixels, in place of 36 (Winograd's F(2×2, 3×3); Lavin and Gray, 2016).
//!
//! For codes it is exact. The weights are transformed at four times their size, so they stay whole, and the sums are
//! divided at the end.

use std::{
    array,
    ops::{Add, Range, Sub},
};

use bytemuck::{Pod, Zeroable};
use fearless_simd::prelude::*;

use super::{
    block::Block,
    instruction::{Floats, MultiplyAdd, Pairs},
    padding::{pad_row, rows_read, top_of},
};
use crate::{
    Conv, Shape, Window,
    cpu::pass::{Pass, Scratch},
};

/// The transformed values of a tile.
const POINTS: usize = 16;

/// A multiply-add whose operands have room for the transforms.
pub(super) trait Transform:
    MultiplyAdd<Operand: Arithmetic, Operands: Arithmetic, Sums: Arithmetic>
{
    fn store_operands(self, operands: Self::Operands, to: &mut [Self::Operand]);
    fn quarter(sums: Self::Sums) -> Self::Sums;
}

pub(super) trait Arithmetic: Copy + Add<Output = Self> + Sub<Output = Self> {}

impl<T: Copy + Add<Output = T> + Sub<Output = T>> Arithmetic for T {}

impl<S: Simd> Transform for Pairs<S> {
    #[inline(always)]
    fn store_operands(self, operands: S::i16s, to: &mut [i16]) {
        operands.store_slice(to);
    }

    #[inline(always)]
    fn quarter(sums: S::i32s) -> S::i32s {
        sums >> 2
    }
}

impl<S: Simd> Transform for Floats<S, true> {
    #[inline(always)]
    fn store_operands(self, operands: S::f32s, to: &mut [f32]) {
        operands.store_slice(to);
    }

    #[inline(always)]
    fn quarter(sums: S::f32s) -> S::f32s {
        sums * 0.25
    }
}

/// Few channels would not pay for the transforms, nor few pixels for loading the larger weights. Four times any sum of
/// bytes must fit an i32.
pub(super) fn suits(Conv { input, output, window, groups }: Conv) -> bool {
    (groups, window.kernel, window.stride, window.dilation) == (1, [3; 2], [1; 2], [1; 2])
        && (16..=i32::MAX as usize / (4 * 9 * 255 * 128)).contains(&input.channels)
        && output.channels >= 16
        && output.pixels() >= 64
        && output.height.min(output.width) >= 6
}

struct Winograd<M: MultiplyAdd> {
    instruction: M,
    conv: Conv,
    zero: M::Stored,
    /// For each point, the blocks of a 1×1 convolution.
    points: [Vec<Block<M>>; POINTS],
    bias: Vec<M::Sum>,
}

/// `zero` is what padding holds.
pub(super) fn pass<M: Transform, W: Pod + Into<M::Operand>>(
    instruction: M,
    conv: Conv,
    (weights, bias): (&[W], &[M::Sum]),
    zero: M::Stored,
) -> Pass {
    let spread = |[a, b, c]: [M::Operand; 3]| [a + a, a + b + c, a - b + c, c + c];
    let mut transformed: [Vec<M::Operand>; POINTS] =
        array::from_fn(|_| vec![Zeroable::zeroed(); weights.len() / 9]);
    for (nth, filter) in weights.as_chunks::<9>().0.iter().enumerate() {
        let rows: [_; 3] = array::from_fn(|y| spread(array::from_fn(|x| filter[3 * y + x].into())));
        for x in 0..4 {
            for (y, weight) in spread(rows.map(|row| row[x])).into_iter().enumerate() {
                transformed[4 * y + x][nth] = weight;
            }
        }
    }
    let [input, output] = [conv.input, conv.output].map(|shape| Shape::new(shape.channels, 1, 1));
    let product = Conv { input, output, window: Window::new([1, 1]), groups: 1 };
    let lanes = output.channels.next_multiple_of(M::LANES);
    let winograd = Winograd {
        instruction,
        conv,
        zero,
        points: transformed.map(|weights| Block::all(product, (&weights, &[]))),
        bias: bias.iter().copied().chain(std::iter::repeat(Zeroable::zeroed())).take(lanes).collect(),
    };
    let pass = Pass::new(0, move |strip, sums, scratch| {
        let rows = strip.pixels.start / conv.output.width..strip.pixels.end / conv.output.width;
        instruction.enable(
            #[inline(always)]
            || winograd.run(strip.operand(0), rows, sums, scratch),
        );
    });
    Pass { granule: 2 * conv.output.width, least_pixels: 192, work: conv.fan_in() / 2, ..pass }
}

impl<M: Transform> Winograd<M> {
    /// The upper row of each row of tiles. It is an even one of its sample, so that no float depends on where a strip ends.
    fn bands(&self, rows: Range<usize>) -> Vec<usize> {
        let mut bands = Vec::from_iter(rows.map(|row| row - row % self.conv.output.height % 2));
        bands.dedup();
        bands
    }

    #[inline(always)]
    fn run(&self, input: &[M::Stored], rows: Range<usize>, sums: &mut [M::Sum], scratch: &mut Scratch) {
        let (conv, instruction, len) = (self.conv, self.instruction, M::LANES * M::DEPTH);
        let (bands, across) = (self.bands(rows.clone()), conv.output.width.div_ceil(2));
        let (channels, read) = (conv.input.channels, rows_read(conv, &(bands[0]..rows.end)));
        let (row_len, depth) =
            (conv.window.padded(conv.input).width * channels, channels.next_multiple_of(len));
        let [padded, points, products] = &mut scratch.buffers;
        // A tile at an odd edge reads a row or a column too many, which reaches only the pixels that it drops.
        let padded = padded.room((read.len() + 1) * row_len + channels + len);
        for (row, to) in read.clone().zip(padded.chunks_exact_mut(row_len)) {
            pad_row(conv, (input, self.zero), row, to, M::operand);
        }

        // One vector more keeps the points from sharing sets of the cache.
        let (tiles, stride) = (bands.len() * across, bands.len() * across * depth + len);
        let points = points.room(POINTS * stride);
        for (band, &row) in bands.iter().enumerate() {
            let top = &padded[(top_of(conv, row) - read.start) * row_len..];
            for (x, first) in (0..across).flat_map(|x| (0..depth).step_by(len).map(move |first| (x, first))) {
                let to = &mut points[(band * across + x) * depth + first..];
                self.transform_input((&top[2 * x * channels + first..], [row_len, channels]), (to, stride));
            }
        }

        scratch.places.clear();
        scratch.places.extend((0..tiles).map(|tile| (tile * depth) as u32));
        for (nth, Block { channels, .. }) in self.points[0].iter().enumerate() {
            let (width, apart) = (channels.len(), tiles * channels.len() + M::LANES);
            let products = products.room(POINTS * apart);
            for ((blocks, values), products) in
                self.points.iter().zip(points.chunks(stride)).zip(products.chunks_mut(apart))
            {
                blocks[nth].multiply(instruction, (values, &scratch.places), (products, width));
            }
            for (band, &top) in bands.iter().enumerate() {
                let own = top.max(rows.start)
                    ..(top + 2).min(rows.end).min((top + 1).next_multiple_of(conv.output.height));
                for (x, first) in
                    (0..across).flat_map(|x| channels.clone().step_by(M::LANES).map(move |first| (x, first)))
                {
                    let at = (band * across + x) * width + first - channels.start;
                    let tile = self.transform_output(&products[at..], apart, first);
                    for (row, pair) in (top..).zip(tile).filter(|it| own.contains(&it.0)) {
                        for (right, vector) in pair.into_iter().enumerate().take(conv.output.width - 2 * x) {
                            let pixel = (row - rows.start) * conv.output.width + 2 * x + right;
                            instruction.store_some(
                                vector,
                                &mut sums[pixel * conv.output.channels..][first..conv.output.channels],
                            );
                        }
                    }
                }
            }
        }
    }

    #[inline(always)]
    fn transform_input(
        &self,
        (from, [down, right]): (&[M::Operand], [usize; 2]),
        (to, stride): (&mut [M::Operand], usize),
    ) {
        let (instruction, len) = (self.instruction, M::LANES * M::DEPTH);
        let mut rows = [[instruction.load(&from[..len]); 4]; 4];
        for (y, row) in rows.iter_mut().enumerate() {
            for (x, value) in row.iter_mut().enumerate() {
                *value = instruction.load(&from[y * down + x * right..][..len]);
            }
            *row = differences(*row);
        }
        for x in 0..4 {
            for (y, point) in
                differences([rows[0][x], rows[1][x], rows[2][x], rows[3][x]]).into_iter().enumerate()
            {
                instruction.store_operands(point, &mut to[(4 * y + x) * stride..][..len]);
            }
        }
    }

    #[inline(always)]
    fn transform_output(&self, products: &[M::Sum], stride: usize, channel: usize) -> [[M::Sums; 2]; 2] {
        let bias = self.instruction.sums(&self.bias[channel..][..M::LANES]);
        let (mut columns, mut tile) = ([[bias; 4]; 2], [[bias; 2]; 2]);
        for x in 0..4 {
            let mut column = [bias; 4];
            for (y, point) in column.iter_mut().enumerate() {
                *point = self.instruction.sums(&products[(4 * y + x) * stride..][..M::LANES]);
            }
            [columns[0][x], columns[1][x]] = totals(column);
        }
        for (pair, row) in tile.iter_mut().zip(columns) {
            let [left, right] = totals(row);
            *pair = [M::quarter(left) + bias, M::quarter(right) + bias];
        }
        tile
    }
}

#[inline(always)]
fn differences<T: Arithmetic>([a, b, c, d]: [T; 4]) -> [T; 4] {
    [a - c, b + c, c - b, b - d]
}

#[inline(always)]
fn totals<T: Arithmetic>([a, b, c, d]: [T; 4]) -> [T; 2] {
    [a + b + c, b - c - d]
}
