//! What the fast kernels have in common: each computes a strip of neighbouring pixels.

use std::{
    ops::{Add, AddAssign, Mul, Range},
    sync::Arc,
};

use bytemuck::Pod;
use fearless_simd::{Level, dispatch};

use super::buffer::Buffer;
use crate::{Kind, Slot};

/// Some pixels of a result, with what they are computed from.
pub(super) struct Strip<'a> {
    /// They count on from one sample into the next.
    pub(super) pixels: Range<usize>,
    pub(super) operands: &'a dyn Fn(usize) -> &'a [u8],
}

impl Strip<'_> {
    /// An aligned operand has just these pixels, and any other those of all samples.
    #[inline(always)]
    pub(super) fn operand<T: Pod>(&self, nth: usize) -> &[T] {
        bytemuck::cast_slice((self.operands)(nth))
    }

    /// Each sample that it touches, with its own pixels. A sample has `pixels` in all.
    #[inline(always)]
    pub(super) fn by_sample(&self, pixels: usize) -> impl Iterator<Item = (usize, Range<usize>)> {
        let Range { start, end } = self.pixels;
        (start / pixels..end.div_ceil(pixels)).map(move |sample| {
            (sample, start.saturating_sub(sample * pixels)..pixels.min(end - sample * pixels))
        })
    }
}

/// A thread's working memory.
#[derive(Default)]
pub(super) struct Scratch {
    /// Any kernel may overwrite these.
    pub(super) buffers: [Buffer; 3],
    pub(super) places: Vec<u32>,
    /// A depthwise convolution keeps its last rows of input here from strip to strip.
    pub(super) ring: Buffer,
    /// Which rows those are. It is emptied before the first strip.
    pub(super) ring_rows: Vec<usize>,
}

pub(super) type Compute = Arc<dyn Fn(&Strip, &mut [u8], &mut Scratch) + Send + Sync>;

/// A kernel with its constants.
#[derive(Clone)]
pub(super) struct Pass {
    pub(super) compute: Compute,
    /// So many of the first operands are aligned: each pixel of the result reads only the same pixel of those.
    pub(super) aligned: usize,
    /// A strip is a multiple of this many pixels.
    pub(super) granule: usize,
    /// A shorter strip would spend its time loading the constants.
    pub(super) least_pixels: usize,
    /// About how many multiply-adds take as long as one value.
    pub(super) work: usize,
}

impl Pass {
    /// `work` is compiled for each instruction set, so it must be `#[inline(always)]`.
    pub(super) fn vectorized<T: Pod>(
        aligned: usize,
        work: impl Fn(&Strip, &mut [T]) + Send + Sync + 'static,
    ) -> Self {
        let level = Level::new();
        Self::new(aligned, move |strip, result, _| dispatch!(level, _simd => work(strip, result)))
    }

    pub(super) fn new<T: Pod>(
        aligned: usize,
        work: impl Fn(&Strip, &mut [T], &mut Scratch) + Send + Sync + 'static,
    ) -> Self {
        let compute: Compute =
            Arc::new(move |strip, result, scratch| work(strip, bytemuck::cast_slice_mut(result), scratch));
        Self { compute, aligned, granule: 1, least_pixels: 1, work: 8 }
    }
}

/// A value as it lies between passes. A code is a byte that counts from the lowest level.
pub(super) trait Stored: Pod + Send + Sync {
    /// What it is computed with.
    type Wide: Pod + Default + Send + Sync + AddAssign + Add<Output = Self::Wide> + Mul<Output = Self::Wide>;

    /// `lowest` is its slot's [`lowest_code`].
    fn widen(self, lowest: i32) -> Self::Wide;
}

impl Stored for f32 {
    type Wide = f32;

    #[inline(always)]
    fn widen(self, _: i32) -> f32 {
        self
    }
}

impl Stored for i32 {
    type Wide = i32;

    #[inline(always)]
    fn widen(self, _: i32) -> i32 {
        self
    }
}

impl Stored for u8 {
    type Wide = i32;

    #[inline(always)]
    fn widen(self, lowest: i32) -> i32 {
        i32::from(self).wrapping_add(lowest)
    }
}

/// It is 0 for a slot without codes.
pub(super) fn lowest_code(slot: &Slot) -> i32 {
    if let Kind::Codes(levels) = slot.kind { levels.lowest } else { 0 }
}

pub(super) fn bytes_per_pixel(slot: &Slot) -> usize {
    slot.shape.channels * if matches!(slot.kind, Kind::Codes(_)) { 1 } else { 4 }
}

/// The channels' figures, repeated until a loop over them is long enough to vectorize.
pub(super) fn repeated<T: Copy>(figures: &[T]) -> Vec<T> {
    let whole_vectors = 32 >> figures.len().trailing_zeros().min(5);
    figures.repeat(match figures.len() * whole_vectors {
        len @ ..=1024 => whole_vectors * 256usize.div_ceil(len),
        _ => 256usize.div_ceil(figures.len()),
    })
}
