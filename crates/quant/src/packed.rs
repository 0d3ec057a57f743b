//! Values as packed codes, in blocks that each have a step of their own. Gradients travel so.

use crate::{Bits, Cpu, Grid, GridKind, Levels, Method, ROUNDER};

/// A block is short enough to stay in the nearest cache, and long enough for its step to add under 1% at 2 bits.
const BLOCK: usize = 2048;
const STEP_BYTES: usize = size_of::<f32>();

/// How values become bytes. A block is its step and then its codes, which count from the lowest. With `n` bytes of codes,
/// byte `j` holds those of the values `j`, `j + n` and so on, from its lowest bits up.
#[derive(Clone, Copy, Debug)]
pub struct Packing {
    grid: Grid,
    method: Method,
}

impl Packing {
    /// No code spans two bytes, so only 2, 4 and 8 bits waste none.
    pub fn new(bits: Bits, method: Method) -> Self {
        Self { grid: Grid::signed(bits, GridKind::Standard), method }
    }

    /// The bytes that so many values take.
    pub fn bytes(self, values: usize) -> usize {
        values.div_ceil(BLOCK) * STEP_BYTES + values.div_ceil(usize::from(8 / self.grid.bits.get()))
    }

    /// Packs each value plus its error, and leaves in `errors` what the codes miss of that sum. A block that is not finite
    /// unpacks as NaN, and leaves no errors.
    pub fn pack(self, values: &[f32], errors: &mut [f32], bytes: &mut [u8]) {
        let blocks = values.chunks(BLOCK).zip(errors.chunks_mut(BLOCK));
        for ((values, errors), bytes) in blocks.zip(bytes.chunks_mut(self.bytes(BLOCK))) {
            let (step, codes) = bytes[..self.bytes(values.len())].split_at_mut(STEP_BYTES);
            codes.fill(0);
            if !fearless_simd::dispatch!(fearless_simd::Level::new(), _simd => add_finite(values, errors)) {
                errors.fill(0.0);
                step.copy_from_slice(&f32::NAN.to_le_bytes());
                continue;
            }
            let levels = self.grid.levels(self.grid.step(Cpu::Simd.clip(errors, self.grid, self.method)));
            step.copy_from_slice(&levels.step.to_le_bytes());
            for (shift, errors) in self.shifts().zip(errors.chunks_mut(codes.len())) {
                fearless_simd::dispatch!(fearless_simd::Level::new(), _simd => round(levels, shift, errors, codes));
            }
        }
    }

    /// Adds the packed values to `sums`.
    pub fn add_unpacked(self, bytes: &[u8], sums: &mut [f32]) {
        self.merge(bytes, sums, |sum, value| sum + value);
    }

    /// Writes the packed values, each times `factor`.
    pub fn unpack(self, bytes: &[u8], factor: f32, values: &mut [f32]) {
        self.merge(bytes, values, |_, value| value * factor);
    }

    fn merge(self, bytes: &[u8], values: &mut [f32], merge: impl Fn(f32, f32) -> f32) {
        let (lowest, mask) = (self.grid.lowest(), (1 << self.grid.bits.get()) - 1);
        for (values, bytes) in values.chunks_mut(BLOCK).zip(bytes.chunks(self.bytes(BLOCK))) {
            let (step, codes) =
                bytes[..self.bytes(values.len())].split_first_chunk().expect("a block has a step");
            let step = f32::from_le_bytes(*step);
            for (shift, values) in self.shifts().zip(values.chunks_mut(codes.len())) {
                fearless_simd::dispatch!(fearless_simd::Level::new(), _simd => {
                    for (value, &byte) in values.iter_mut().zip(codes) {
                        *value = merge(*value, (((i32::from(byte) >> shift) & mask) + lowest) as f32 * step);
                    }
                });
            }
        }
    }

    fn shifts(self) -> impl Iterator<Item = u8> {
        (0..8).step_by(self.grid.bits.get().into())
    }
}

/// Tells whether every sum is finite.
#[inline(always)]
fn add_finite(values: &[f32], sums: &mut [f32]) -> bool {
    let mut largest = 0;
    for (sum, value) in sums.iter_mut().zip(values) {
        *sum += value;
        largest = largest.max(sum.abs().to_bits());
    }
    largest < f32::INFINITY.to_bits()
}

/// Puts each value's code into its byte, and leaves what the code misses.
#[inline(always)]
fn round(levels: Levels, shift: u8, values: &mut [f32], bytes: &mut [u8]) {
    let (lowest, highest) = (levels.lowest as f32, levels.highest as f32);
    for (value, byte) in values.iter_mut().zip(bytes) {
        let rounded = (*value / levels.step).clamp(lowest, highest) + ROUNDER;
        *value -= (rounded - ROUNDER) * levels.step;
        *byte |= ((rounded - lowest).to_bits() << shift) as u8;
    }
}
