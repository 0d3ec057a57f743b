//! Direct convolution.
//!
//! A vector holds neighbouring output channels of one pixel, and a tile of pixels shares each load of weights. The input
//! is read through a table of offsets, so nothing is unfolded.

use std::ops::Range;

use super::{
    block::Block,
    instruction::MultiplyAdd,
    padding::{pad_row, rows_read, top_of},
};
use crate::{
    Conv, Shape, Window,
    cpu::pass::{Pass, Scratch},
};

/// Weights of more bytes than this leave the fastest cache, so more pixels should share each load of them.
const FEW_WEIGHT_BYTES: usize = 1 << 14;

struct Direct<M: MultiplyAdd> {
    instruction: M,
    blocks: Vec<Block<M>>,
    zero: M::Stored,
}

/// `zero` is what padding holds.
pub(super) fn pass<M: MultiplyAdd, W: Copy + Into<M::Operand>>(
    instruction: M,
    conv: Conv,
    parameters: (&[W], &[M::Sum]),
    zero: M::Stored,
) -> Pass {
    let direct = Direct { instruction, blocks: Block::all(conv, parameters), zero };
    let is_aligned = conv.window == Window::new([1, 1]);
    let pass = Pass::new(is_aligned.into(), move |strip, sums, scratch| {
        let Range { start, end } = strip.pixels;
        let as_row = |shape: Shape| Shape::new(shape.channels, 1, end - start);
        let (conv, rows) = match is_aligned {
            true => (Conv { input: as_row(conv.input), output: as_row(conv.output), ..conv }, 0..1),
            false => (conv, start / conv.output.width..end / conv.output.width),
        };
        direct.run(conv, strip.operand(0), rows, sums, scratch);
    });
    Pass {
        granule: if is_aligned { 1 } else { conv.output.width },
        least_pixels: if parameters.0.len() * size_of::<M::Operand>() > FEW_WEIGHT_BYTES { 96 } else { 24 },
        work: conv.fan_in(),
        ..pass
    }
}

impl<M: MultiplyAdd> Direct<M> {
    fn run(
        &self,
        conv: Conv,
        input: &[M::Stored],
        rows: Range<usize>,
        sums: &mut [M::Sum],
        scratch: &mut Scratch,
    ) {
        let (padded, read) = (conv.window.padded(conv.input), rows_read(conv, &rows));
        let (row_len, step) = (padded.width * padded.channels, conv.window.stride[1] * padded.channels);
        let corners = &mut scratch.places;
        corners.clear();
        for row in rows {
            let start = (top_of(conv, row) - read.start) * row_len;
            corners.extend((0..conv.output.width).map(|x| (start + x * step) as u32));
        }
        // The last multiply-add may read a few values past the last pixel.
        let reach = self.blocks.iter().map(Block::reach).fold(0, usize::max);
        let len = (read.len() * row_len).max(corners[corners.len() - 1] as usize + reach);
        let in_place = input.get(read.start * row_len..).filter(|rest| rest.len() >= len);
        let operands: &[M::Operand] = match in_place.filter(|_| M::READS_IN_PLACE && padded == conv.input) {
            Some(rest) => bytemuck::cast_slice(rest),
            None => {
                let room = scratch.buffers[0].room(len);
                self.instruction.enable(
                    #[inline(always)]
                    || {
                        for (row, to) in read.zip(room.chunks_exact_mut(row_len)) {
                            pad_row(conv, (input, self.zero), row, to, M::operand);
                        }
                    },
                );
                room
            }
        };
        // The last block's spare lanes spill into the next pixel's first block, so that is written last.
        for block in self.blocks.iter().rev() {
            let sums = (&mut sums[block.channels.start..], conv.output.channels);
            block.multiply(self.instruction, (operands, corners), sums);
        }
    }
}
