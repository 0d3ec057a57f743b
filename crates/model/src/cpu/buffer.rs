//! Memory that is used again for values of any kind.

use bytemuck::{Pod, Zeroable};

use crate::best_fit;

/// A vector that straddles two cache lines takes two loads.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(64))]
struct Line([u8; LINE]);

pub(super) const LINE: usize = 64;

#[derive(Default)]
pub(super) struct Buffer(Vec<Line>);

impl Buffer {
    /// Room for `len` values. It holds what was last written, or zeros if it had to grow.
    #[inline]
    pub(super) fn room<T: Pod>(&mut self, len: usize) -> &mut [T] {
        let lines = (len * size_of::<T>()).div_ceil(LINE);
        if self.0.len() < lines {
            self.0 = vec![Line::zeroed(); lines];
        }
        &mut bytemuck::cast_slice_mut(&mut self.0)[..len]
    }

    /// All that it has room for.
    #[inline]
    pub(super) fn values<T: Pod>(&self) -> &[T] {
        bytemuck::cast_slice(&self.0)
    }
}

/// The buffers that no slot needs now.
#[derive(Default)]
pub(super) struct Spare(Vec<Buffer>);

impl Spare {
    pub(super) fn take(&mut self, bytes: usize) -> Buffer {
        let best = best_fit(self.0.iter().map(|buffer| buffer.0.len() * LINE), bytes);
        best.map(|nth| self.0.remove(nth)).unwrap_or_default()
    }

    pub(super) fn give(&mut self, buffer: Buffer) {
        self.0.push(buffer);
    }
}
