//! Convolutions in which each channel reads only itself.
//!
//! A lane holds one channel. For codes it holds the two taps of a row that one multiply-add takes, so each row of input is
//! paired up once, and kept in a ring until the window has passed it.

use bytemuck::Zeroable;

use super::{
    instruction::MultiplyAdd,
    padding::{pad_row, top_of},
};
use crate::{
    Conv,
    cpu::{
        buffer::Buffer,
        pass::{Pass, Scratch},
    },
};

struct Depthwise<M: MultiplyAdd> {
    instruction: M,
    conv: Conv,
    zero: M::Stored,
    /// The multiply-adds in one row of the window.
    steps: usize,
    /// A row of the ring has only the padded columns that are a multiple of this.
    spacing: usize,
    /// The operands in a row of the ring.
    row_len: usize,
    /// For each vector of channels, and each multiply-add, `DEPTH` weights of each channel.
    weights: Buffer,
    bias: Vec<M::Sum>,
}

/// `zero` is what padding holds. The instruction's `DEPTH` is 1, or 2 for bytes.
pub(super) fn pass<M: MultiplyAdd, W: Copy + Into<M::Operand>>(
    instruction: M,
    conv: Conv,
    (weights, bias): (&[W], &[M::Sum]),
    zero: M::Stored,
) -> Pass {
    let (window, channels, len) = (conv.window, conv.input.channels, M::LANES * M::DEPTH);
    let (steps, lanes) = (window.kernel[1].div_ceil(M::DEPTH), channels.next_multiple_of(M::LANES));
    let mut packed = Buffer::default();
    let room = packed.room(lanes * window.kernel[0] * steps * M::DEPTH);
    for (nth, &weight) in weights.iter().enumerate() {
        let (channel, y, x) =
            (nth / window.taps(), nth / window.kernel[1] % window.kernel[0], nth % window.kernel[1]);
        let step = (channel / M::LANES * window.kernel[0] + y) * steps + x / M::DEPTH;
        room[step * len + channel % M::LANES * M::DEPTH + x % M::DEPTH] = weight.into();
    }
    let spacing = if window.stride[1].is_multiple_of(2) { M::DEPTH } else { 1 };
    let columns = window.padded(conv.input).width.div_ceil(spacing);
    let depthwise = Depthwise {
        instruction,
        conv,
        zero,
        steps,
        spacing,
        row_len: (columns * channels * M::DEPTH).next_multiple_of(len) + len,
        weights: packed,
        bias: bias.iter().copied().chain(std::iter::repeat(Zeroable::zeroed())).take(lanes).collect(),
    };
    let pass = Pass::new(0, move |strip, sums: &mut [M::Sum], scratch| {
        let rows = (strip.pixels.start / conv.output.width..)
            .zip(sums.chunks_exact_mut(conv.output.width * channels));
        for (row, sums) in rows {
            instruction.enable(
                #[inline(always)]
                || depthwise.fill_ring(strip.operand(0), row, scratch),
            );
            depthwise.convolve_row(scratch.ring.values(), &scratch.places, sums);
        }
    });
    Pass { granule: conv.output.width, work: 4 * window.taps(), ..pass }
}

impl<M: MultiplyAdd> Depthwise<M> {
    /// Adds the rows that an output row reads, and lists where each of its multiply-adds finds the first pixel.
    #[inline(always)]
    fn fill_ring(&self, input: &[M::Stored], row: usize, scratch: &mut Scratch) {
        let (conv, window, top) = (self.conv, self.conv.window, top_of(self.conv, row));
        let (channels, width) = (conv.input.channels, window.padded(conv.input).width);
        let ring = scratch.ring.room::<M::Operand>(window.reach(0) * self.row_len);
        scratch.ring_rows.resize(window.reach(0), usize::MAX);
        scratch.places.clear();
        for row in (0..window.kernel[0]).map(|y| top + y * window.dilation[0]) {
            let (slot, step) =
                (row % window.reach(0), M::DEPTH * window.dilation[1] / self.spacing * channels * M::DEPTH);
            scratch.places.extend((0..self.steps).map(|nth| (slot * self.row_len + nth * step) as u32));
            if std::mem::replace(&mut scratch.ring_rows[slot], row) == row {
                continue;
            }
            let to = &mut ring[slot * self.row_len..][..self.row_len];
            if M::DEPTH == 1 {
                pad_row(conv, (input, self.zero), row, to, M::operand);
                continue;
            }
            let next = window.dilation[1].min(width) * channels;
            let padded = scratch.buffers[0].room(width * channels + next);
            pad_row(conv, (input, self.zero), row, padded, |byte| byte);
            let (bytes, pairs): (&[u8], &mut [u32]) =
                (bytemuck::cast_slice(padded), bytemuck::cast_slice_mut(to));
            let run = if self.spacing == 1 { width * channels } else { channels };
            for (pairs, start) in pairs.chunks_mut(run).zip((0..width * channels).step_by(self.spacing * run))
            {
                let (firsts, seconds) = (&bytes[start..][..run], &bytes[start + next..][..run]);
                for ((pair, &first), &second) in pairs.iter_mut().zip(firsts).zip(seconds) {
                    *pair = u32::from(first) | u32::from(second) << 16;
                }
            }
        }
    }

    #[inline(never)]
    fn convolve_row(&self, ring: &[M::Operand], offsets: &[u32], sums: &mut [M::Sum]) {
        self.instruction.enable(
            #[inline(always)]
            || {
                let done = self.in_tiles::<8>(ring, offsets, 0, sums);
                let done = self.in_tiles::<4>(ring, offsets, done, sums);
                let done = self.in_tiles::<2>(ring, offsets, done, sums);
                self.in_tiles::<1>(ring, offsets, done, sums);
            },
        );
    }

    /// Does as many whole tiles as follow the pixels that are done, and returns how many pixels then are.
    #[inline(always)]
    #[expect(unsafe_code, reason = "a bounds check would outweigh each multiply-add")]
    fn in_tiles<const PIXELS: usize>(
        &self,
        ring: &[M::Operand],
        offsets: &[u32],
        mut done: usize,
        sums: &mut [M::Sum],
    ) -> usize {
        let (instruction, channels, len) = (self.instruction, self.conv.input.channels, M::LANES * M::DEPTH);
        let step = self.conv.window.stride[1] / self.spacing * channels * M::DEPTH;
        let reach = offsets.iter().copied().max().unwrap_or(0) as usize + (PIXELS - 1) * step + len;
        for sums in sums[done * channels..].chunks_exact_mut(PIXELS * channels) {
            let vectors =
                self.bias.chunks_exact(M::LANES).zip(self.weights.values().chunks_exact(offsets.len() * len));
            for (first, (bias, weights)) in (0..).step_by(M::LANES).zip(vectors) {
                let (window, mut tile) =
                    (&ring[done * step + first * M::DEPTH..][..reach], [instruction.sums(bias); PIXELS]);
                for (&offset, weights) in offsets.iter().zip(weights.chunks_exact(len)) {
                    let weights = instruction.load(weights);
                    for (pixel, sum) in tile.iter_mut().enumerate() {
                        let at = offset as usize + pixel * step;
                        // SAFETY: the window reaches to the end of the last pixel's vector at the largest offset.
                        let values = instruction.load(unsafe { window.get_unchecked(at..at + len) });
                        *sum = instruction.add(*sum, values, weights);
                    }
                }
                if first + M::LANES <= channels {
                    for (pixel, &sum) in tile.iter().enumerate() {
                        let at = pixel * channels + first;
                        // SAFETY: the slice has `PIXELS` whole pixels, and the vector ends inside its own.
                        instruction.store(sum, unsafe { sums.get_unchecked_mut(at..at + M::LANES) });
                    }
                } else {
                    for (pixel, &sum) in tile.iter().enumerate() {
                        instruction
                            .store_some(sum, &mut sums[pixel * channels + first..(pixel + 1) * channels]);
                    }
                }
            }
            done += PIXELS;
        }
        done
    }
}
