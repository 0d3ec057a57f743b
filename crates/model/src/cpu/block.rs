//! The weights of neighbouring output channels, in the order that a convolution reads them.

use super::instruction::MultiplyAdd;
use crate::Conv;

pub(super) struct Block<M: MultiplyAdd> {
    /// Where each multiply-add reads, from the window's corner in the padded input. Never descending.
    offsets: Vec<u32>,
    /// For each offset, `DEPTH` weights of each channel.
    weights: Vec<M::Operand>,
    bias: Vec<M::Sum>,
}

impl<M: MultiplyAdd> Block<M> {
    /// The block of `width` channels from `first`. Channels that the layer lacks have weights of zero.
    pub(super) fn new<W: Copy + Into<M::Operand>>(
        conv: Conv,
        (weights, bias): (&[W], &[M::Sum]),
        first: usize,
        width: usize,
    ) -> Self {
        let (window, padded) = (conv.window, conv.window.padded(conv.input));
        let read = conv.input_channels(first..first + width);
        // The place of the first channel's weight for each value that is read, tap by tap.
        let (mut offsets, mut places) = (Vec::<u32>::new(), Vec::with_capacity(window.taps() * read.len()));
        for tap in 0..window.taps() {
            let (y, x) = (tap / window.kernel[1], tap % window.kernel[1]);
            let pixel = y * window.dilation[0] * padded.width + x * window.dilation[1];
            for offset in read.clone().map(|channel| pixel * padded.channels + channel) {
                if offsets.last().is_none_or(|&last| offset >= last as usize + M::DEPTH) {
                    offsets.push(offset as u32);
                }
                let nth = offsets.len() - 1;
                places.push(nth * width * M::DEPTH + offset - offsets[nth] as usize);
            }
        }
        let mut block = Self {
            weights: vec![Default::default(); offsets.len() * width * M::DEPTH],
            bias: (first..first + width).map(|nth| bias.get(nth).copied().unwrap_or_default()).collect(),
            offsets,
        };
        for (lane, row) in weights.chunks(conv.fan_in()).skip(first).take(width).enumerate() {
            let skipped = conv.input_channels(first + lane..first + lane + 1).start - read.start;
            for (tap, places) in places.chunks(read.len()).enumerate() {
                for (&place, &weight) in
                    places[skipped..].iter().zip(row[tap..].iter().step_by(window.taps()))
                {
                    block.weights[place + lane * M::DEPTH] = weight.into();
                }
            }
        }
        block
    }

    /// Writes the sums of the windows at `corners`, each `stride` after the last. The block has `VECTORS` vectors.
    #[inline(always)]
    #[expect(unsafe_code, reason = "a bounds check would outweigh each multiply-add")]
    pub(super) fn tile<const PIXELS: usize, const VECTORS: usize>(
        &self,
        instruction: M,
        (padded, corners): (&[M::Operand], &[u32; PIXELS]),
        (output, stride): (&mut [M::Sum], usize),
    ) {
        let reach = self.offsets.last().map_or(0, |&last| last as usize + M::DEPTH);
        let mut windows = [padded; PIXELS];
        for (window, &corner) in windows.iter_mut().zip(corners) {
            *window = &padded[corner as usize..][..reach];
        }
        let mut bias = [instruction.sums(&self.bias[..M::LANES]); VECTORS];
        for (nth, vector) in bias.iter_mut().enumerate() {
            *vector = instruction.sums(&self.bias[nth * M::LANES..][..M::LANES]);
        }
        let (mut tile, len) = ([bias; PIXELS], M::LANES * M::DEPTH);
        for (&offset, weights) in self.offsets.iter().zip(self.weights.chunks_exact(VECTORS * len)) {
            let mut vectors = [instruction.weights(&weights[..len]); VECTORS];
            for (nth, vector) in vectors.iter_mut().enumerate().skip(1) {
                *vector = instruction.weights(&weights[nth * len..][..len]);
            }
            for (sums, window) in tile.iter_mut().zip(windows) {
                // SAFETY: `new` keeps offsets in order, and each window reaches `DEPTH` values past the last.
                let values = unsafe { window.get_unchecked(offset as usize..offset as usize + M::DEPTH) };
                let values = instruction.broadcast(values);
                for (sum, weights) in sums.iter_mut().zip(vectors) {
                    *sum = instruction.add(*sum, values, weights);
                }
            }
        }
        for (pixel, sums) in tile.into_iter().enumerate() {
            let output = &mut output[pixel * stride..][..VECTORS * M::LANES];
            for (lanes, sum) in output.chunks_exact_mut(M::LANES).zip(sums) {
                instruction.store(sum, lanes);
            }
        }
    }
}
