//! The weights of neighbouring output channels, in the order that a convolution reads them.

use std::ops::Range;

use bytemuck::Zeroable;

use super::instruction::MultiplyAdd;
use crate::{Conv, cpu::buffer::Buffer};

/// Four of the widest vectors.
const MOST_CHANNELS: usize = 64;

pub(super) struct Block<M: MultiplyAdd> {
    /// Its channels, in whole vectors. Those that the layer lacks have weights of zero.
    pub(super) channels: Range<usize>,
    /// The stretches of the padded input that it reads, from the window's corner. They ascend, and hold whole multiply-adds.
    runs: Vec<Range<usize>>,
    /// For each multiply-add, `DEPTH` weights of each channel.
    weights: Buffer,
    bias: [M::Sum; MOST_CHANNELS],
}

impl<M: MultiplyAdd> Block<M> {
    /// All of a layer's blocks. Its weights are in PyTorch's layout.
    pub(super) fn all<W: Copy + Into<M::Operand>>(conv: Conv, parameters: (&[W], &[M::Sum])) -> Vec<Self> {
        // A block reads the inputs of all its groups, so a wide one would mostly multiply by zero.
        let widest = (conv.output.channels / conv.groups).div_ceil(M::LANES).min(if M::ACCUMULATORS < 24 {
            2
        } else {
            4
        });
        let (mut blocks, mut first) = (Vec::new(), 0);
        while first < conv.output.channels {
            let width = M::LANES << widest.min((conv.output.channels - first).div_ceil(M::LANES)).ilog2();
            blocks.push(Self::new(conv, parameters, first..first + width));
            first += width;
        }
        blocks
    }

    fn new<W: Copy + Into<M::Operand>>(
        conv: Conv,
        (weights, bias): (&[W], &[M::Sum]),
        channels: Range<usize>,
    ) -> Self {
        let (window, padded, width) = (conv.window, conv.window.padded(conv.input), channels.len());
        let read = conv.input_channels(channels.clone());
        // The place of the first channel's weight for each value that is read, channel by channel.
        let (mut runs, mut places, mut len) =
            (Vec::<Range<usize>>::new(), vec![0; window.taps() * read.len()], 0);
        for tap in 0..window.taps() {
            let (y, x) = (tap / window.kernel[1], tap % window.kernel[1]);
            let pixel = y * window.dilation[0] * padded.width + x * window.dilation[1];
            for (nth, offset) in read.clone().map(|channel| pixel * padded.channels + channel).enumerate() {
                if runs.last().is_none_or(|run| offset > run.end) {
                    runs.push(offset..offset);
                }
                let run = runs.last_mut().expect("one was pushed");
                if offset == run.end {
                    (run.end, len) = (run.end + M::DEPTH, len + width * M::DEPTH);
                }
                places[nth * window.taps() + tap] =
                    (len - width * M::DEPTH + offset + M::DEPTH - run.end) as u32;
            }
        }
        let mut packed = Buffer::default();
        let room = packed.room::<M::Operand>(len);
        let rows = channels.clone().zip(weights.chunks(conv.fan_in()).skip(channels.start));
        for (lane, (channel, row)) in rows.enumerate() {
            let skipped = conv.input_channels(channel..channel + 1).start - read.start;
            let room = &mut room[lane * M::DEPTH..];
            for (&place, &weight) in places[skipped * window.taps()..].iter().zip(row) {
                room[place as usize] = weight.into();
            }
        }
        let bias = std::array::from_fn(|lane| {
            bias.get(channels.start + lane).copied().unwrap_or_else(Zeroable::zeroed)
        });
        Self { channels, runs, weights: packed, bias }
    }

    /// How far it reads from a window's corner.
    pub(super) fn reach(&self) -> usize {
        self.runs.last().map_or(0, |run| run.end)
    }

    /// Writes the sums of the windows at `corners`, each `stride` after the last. What lies beyond `sums` is dropped.
    pub(super) fn multiply(
        &self,
        instruction: M,
        input: (&[M::Operand], &[u32]),
        sums: (&mut [M::Sum], usize),
    ) {
        match (self.channels.len() / M::LANES, M::ACCUMULATORS) {
            (1, _) => self.in_tiles::<8, 4, 1>(instruction, input, sums),
            (4, 24) => self.in_tiles::<6, 2, 4>(instruction, input, sums),
            (_, 24) => self.in_tiles::<8, 3, 2>(instruction, input, sums),
            (_, 12) => self.in_tiles::<6, 2, 2>(instruction, input, sums),
            _ => self.in_tiles::<4, 2, 2>(instruction, input, sums),
        }
    }

    /// In tiles of `PIXELS`, then of `FEWER`, and then one by one. The block has `VECTORS` vectors.
    #[inline(never)]
    fn in_tiles<const PIXELS: usize, const FEWER: usize, const VECTORS: usize>(
        &self,
        instruction: M,
        (input, corners): (&[M::Operand], &[u32]),
        (sums, stride): (&mut [M::Sum], usize),
    ) {
        // The pixels whose every lane has room.
        let whole =
            corners.len().min(sums.len().checked_sub(VECTORS * M::LANES).map_or(0, |rest| rest / stride + 1));
        instruction.enable(
            #[inline(always)]
            || {
                let last_corner = corners.iter().copied().fold(0, u32::max) as usize;
                assert!(last_corner + self.reach() <= input.len(), "the last window must lie in the input");
                let own = &corners[..whole];
                let done = self.tiles::<PIXELS, VECTORS>(instruction, (input, own), (sums, stride));
                let sums = sums.get_mut(done * stride..).unwrap_or_default();
                let more = self.tiles::<FEWER, VECTORS>(instruction, (input, &own[done..]), (sums, stride));
                for (nth, &corner) in corners.iter().enumerate().skip(done + more) {
                    let [vectors] = self.tile::<1, VECTORS>(instruction, (input, &[corner]));
                    for (&vector, at) in
                        vectors.iter().zip(((nth - done) * stride..sums.len()).step_by(M::LANES))
                    {
                        instruction.store_some(vector, &mut sums[at..]);
                    }
                }
            },
        );
    }

    /// Returns the number of pixels in whole tiles.
    #[inline(always)]
    #[expect(unsafe_code, reason = "a bounds check would outweigh each store")]
    fn tiles<const PIXELS: usize, const VECTORS: usize>(
        &self,
        instruction: M,
        (input, corners): (&[M::Operand], &[u32]),
        (sums, stride): (&mut [M::Sum], usize),
    ) -> usize {
        let (tiles, mut at) = (corners.as_chunks::<PIXELS>().0, 0);
        let pixels = tiles.len() * PIXELS;
        assert!(pixels == 0 || (pixels - 1) * stride + VECTORS * M::LANES <= sums.len());
        for corners in tiles {
            // An iterator that owned so large a tile would copy it through memory at every step.
            for vectors in &self.tile::<PIXELS, VECTORS>(instruction, (input, corners)) {
                for (nth, &vector) in vectors.iter().enumerate() {
                    let start = at + nth * M::LANES;
                    // SAFETY: the last vector of the last pixel ends inside the slice.
                    instruction.store(vector, unsafe { sums.get_unchecked_mut(start..start + M::LANES) });
                }
                at += stride;
            }
        }
        pixels
    }

    /// Every window lies in the input.
    #[inline(always)]
    #[expect(unsafe_code, reason = "a bounds check would outweigh each multiply-add")]
    fn tile<const PIXELS: usize, const VECTORS: usize>(
        &self,
        instruction: M,
        (input, corners): (&[M::Operand], &[u32; PIXELS]),
    ) -> [[M::Sums; VECTORS]; PIXELS] {
        let mut windows = [input; PIXELS];
        for (window, &corner) in windows.iter_mut().zip(corners) {
            // SAFETY: `in_tiles` has checked the last corner.
            *window = unsafe { input.get_unchecked(corner as usize..) };
        }
        let mut bias = [instruction.sums(&self.bias[..M::LANES]); VECTORS];
        for (nth, vector) in bias.iter_mut().enumerate() {
            *vector = instruction.sums(&self.bias[nth * M::LANES..][..M::LANES]);
        }
        let (mut tile, len) = ([bias; PIXELS], M::LANES * M::DEPTH);
        let mut weights = self.weights.values::<M::Operand>();
        for run in &self.runs {
            let mut offset = run.start;
            loop {
                // SAFETY: no run is empty, and `new` has packed so many weights for each of their multiply-adds.
                let (own, later) = unsafe { weights.split_at_unchecked(VECTORS * len) };
                let mut vectors = [instruction.load(&own[..len]); VECTORS];
                for (nth, vector) in vectors.iter_mut().enumerate().skip(1) {
                    *vector = instruction.load(&own[nth * len..][..len]);
                }
                for (sums, window) in tile.iter_mut().zip(windows) {
                    // SAFETY: the runs hold whole multiply-adds, and each window reaches to the end of the last.
                    let values =
                        instruction.broadcast(unsafe { window.get_unchecked(offset..offset + M::DEPTH) });
                    for (sum, weights) in sums.iter_mut().zip(vectors) {
                        *sum = instruction.add(*sum, values, weights);
                    }
                }
                (offset, weights) = (offset + M::DEPTH, later);
                if offset >= run.end {
                    break;
                }
            }
        }
        tile
    }
}
