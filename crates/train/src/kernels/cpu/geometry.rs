//! Where a convolution's windows lie. With channels innermost, each is a few runs of neighbouring values.

use std::ops::Range;

use clipscope_model::{Conv, Shape};

use super::tile::Aligned;

/// Output pixels that are worked on together, while their values are in cache. Whole tiles of any height.
pub(super) const BLOCK: usize = 264;
/// Tiles reach this far past a run, with zeros or with sums that are dropped.
const SLACK: usize = 16;

/// Where a convolution's windows lie in a group of padded images.
pub(super) struct Geometry {
    pub(super) conv: Conv,
    padded: Shape,
    /// The number of images in a group.
    pub(super) images: usize,
    /// The start of each output pixel's window.
    pub(super) corners: Vec<usize>,
    /// The start of each run, from the corner.
    pub(super) runs: Vec<usize>,
    pub(super) run_len: usize,
    /// For each value of each run in turn, its weight's place in PyTorch's row.
    pub(super) weight_places: Vec<usize>,
}

impl Geometry {
    pub(super) fn new(conv: Conv, most_images: usize) -> Self {
        let Conv { input, output, window, .. } = conv;
        let groups = most_images.div_ceil((BLOCK / output.pixels()).max(1));
        let (padded, images) = (window.padded(input), most_images.div_ceil(groups));
        let place = |y: usize, x: usize| (y * padded.width + x) * input.channels;
        let corner = |pixel: usize| {
            let (image, within) = (pixel / output.pixels(), pixel % output.pixels());
            image * padded.size()
                + place(within / output.width * window.stride[0], within % output.width * window.stride[1])
        };
        let taps_per_run = if window.dilation[1] == 1 { window.kernel[1] } else { 1 };
        let run = |tap: usize| {
            place(tap / window.kernel[1] * window.dilation[0], tap % window.kernel[1] * window.dilation[1])
        };
        Self {
            conv,
            padded,
            images,
            corners: (0..images * output.pixels()).map(corner).collect(),
            runs: (0..window.taps()).step_by(taps_per_run).map(run).collect(),
            run_len: taps_per_run * input.channels,
            weight_places: (0..conv.fan_in())
                .map(|at| at % input.channels * window.taps() + at / input.channels)
                .collect(),
        }
    }

    /// The geometry of one thread's share of a batch.
    pub(super) fn shared(conv: Conv, batch: usize) -> Self {
        Self::new(conv, batch.div_ceil(rayon::current_num_threads()))
    }

    pub(super) fn scratch(&self) -> Aligned {
        Aligned::zeros(self.images * self.padded.size() + SLACK)
    }

    /// Where each row of the group's images lies in the padded ones.
    pub(super) fn rows(&self) -> impl Iterator<Item = Range<usize>> {
        let Conv { input, window, .. } = self.conv;
        (0..self.images * input.height).map(move |row| {
            let y = row / input.height * self.padded.height + row % input.height + window.pad_before[0];
            let start = (y * self.padded.width + window.pad_before[1]) * input.channels;
            start..start + input.width * input.channels
        })
    }

    pub(super) fn pad(&self, images: &[f32], padded: &mut [f32]) {
        for (row, place) in images.chunks(self.conv.input.width * self.conv.input.channels).zip(self.rows()) {
            padded[place].copy_from_slice(row);
        }
    }

    /// Each run in pieces of at most `len`: where the piece starts from the corner, and its weights' places.
    pub(super) fn pieces(&self, len: usize) -> Vec<(usize, &[usize])> {
        let runs = self.runs.iter().zip(self.weight_places.chunks(self.run_len));
        runs.flat_map(|(&run, places)| (run..).step_by(len).zip(places.chunks(len))).collect()
    }
}
