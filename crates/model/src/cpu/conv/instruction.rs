//! The multiply-adds that a convolution is built from, on every instruction set.

use bytemuck::Pod;
use fearless_simd::prelude::*;

/// The lanes in the widest vector of sums.
const MOST_LANES: usize = 16;

/// Multiplies `DEPTH` neighbouring values by the weights of `LANES` output channels, and adds to their sums.
pub(super) trait MultiplyAdd: Copy + Send + Sync + 'static {
    const DEPTH: usize;
    const LANES: usize;
    /// How many vectors of sums stay in registers, beside the operands.
    const ACCUMULATORS: usize;
    /// An input value as it lies between passes.
    type Stored: Pod + Send + Sync;
    /// An input value or a weight, as the instruction reads it.
    type Operand: Pod + Send + Sync;
    type Sum: Pod + Send + Sync;
    type Operands: Copy;
    type Sums: Copy;
    /// Whether [`MultiplyAdd::operand`] keeps the bits, so that an input can be read where it lies.
    const READS_IN_PLACE: bool;

    fn operand(value: Self::Stored) -> Self::Operand;
    /// Compiles a kernel that is always inlined for this instruction set.
    fn enable<R>(self, kernel: impl FnOnce() -> R) -> R;
    /// Loads `LANES` times `DEPTH` operands.
    fn load(self, operands: &[Self::Operand]) -> Self::Operands;
    /// Loads the same `DEPTH` values for every channel.
    fn broadcast(self, values: &[Self::Operand]) -> Self::Operands;
    fn sums(self, sums: &[Self::Sum]) -> Self::Sums;
    fn add(self, sums: Self::Sums, values: Self::Operands, weights: Self::Operands) -> Self::Sums;
    fn store(self, sums: Self::Sums, to: &mut [Self::Sum]);

    /// Stores as many lanes as there is room for.
    #[inline(always)]
    fn store_some(self, sums: Self::Sums, to: &mut [Self::Sum]) {
        if let Some(lanes) = to.get_mut(..Self::LANES) {
            return self.store(sums, lanes);
        }
        let mut lanes = [bytemuck::Zeroable::zeroed(); MOST_LANES];
        self.store(sums, &mut lanes[..Self::LANES]);
        to.copy_from_slice(&lanes[..to.len()]);
    }
}

/// WASM's compilers keep some registers for themselves.
const fn accumulators(lanes: usize) -> usize {
    match lanes {
        _ if cfg!(target_arch = "aarch64") => 24,
        16 => 24,
        8 => 12,
        _ => 8,
    }
}

/// The multiply-add of floats. Unless it is `FUSED`, every instruction set rounds alike.
#[derive(Clone, Copy)]
pub(super) struct Floats<S, const FUSED: bool>(pub(super) S);

impl<S: Simd, const FUSED: bool> MultiplyAdd for Floats<S, FUSED> {
    const DEPTH: usize = 1;
    const LANES: usize = S::f32s::LEN;
    const ACCUMULATORS: usize = accumulators(Self::LANES);
    type Stored = f32;
    type Operand = f32;
    type Sum = f32;
    type Operands = S::f32s;
    type Sums = S::f32s;
    const READS_IN_PLACE: bool = true;

    #[inline(always)]
    fn operand(value: f32) -> f32 {
        value
    }

    #[inline(always)]
    fn enable<R>(self, kernel: impl FnOnce() -> R) -> R {
        self.0.vectorize(kernel)
    }

    #[inline(always)]
    fn load(self, operands: &[f32]) -> S::f32s {
        S::f32s::from_slice(self.0, operands)
    }

    #[inline(always)]
    fn broadcast(self, values: &[f32]) -> S::f32s {
        S::f32s::splat(self.0, values[0])
    }

    #[inline(always)]
    fn sums(self, sums: &[f32]) -> S::f32s {
        S::f32s::from_slice(self.0, sums)
    }

    #[inline(always)]
    fn add(self, sums: S::f32s, values: S::f32s, weights: S::f32s) -> S::f32s {
        if FUSED { values.mul_add(weights, sums) } else { sums + values * weights }
    }

    #[inline(always)]
    fn store(self, sums: S::f32s, to: &mut [f32]) {
        sums.store_slice(to);
    }
}

/// Pairs of 16-bit codes into 32-bit lanes. This is exact, where multiplying pairs of bytes would saturate.
#[derive(Clone, Copy)]
pub(super) struct Pairs<S>(pub(super) S);

impl<S: Simd> MultiplyAdd for Pairs<S> {
    const DEPTH: usize = 2;
    const LANES: usize = S::i32s::LEN;
    const ACCUMULATORS: usize = accumulators(Self::LANES);
    type Stored = u8;
    type Operand = i16;
    type Sum = i32;
    type Operands = S::i16s;
    type Sums = S::i32s;
    const READS_IN_PLACE: bool = false;

    #[inline(always)]
    fn operand(byte: u8) -> i16 {
        byte.into()
    }

    #[inline(always)]
    fn enable<R>(self, kernel: impl FnOnce() -> R) -> R {
        self.0.vectorize(kernel)
    }

    #[inline(always)]
    fn load(self, operands: &[i16]) -> S::i16s {
        S::i16s::from_slice(self.0, operands)
    }

    #[inline(always)]
    fn broadcast(self, values: &[i16]) -> S::i16s {
        S::i32s::splat(self.0, bytemuck::pod_read_unaligned(bytemuck::cast_slice(values))).bitcast()
    }

    #[inline(always)]
    fn sums(self, sums: &[i32]) -> S::i32s {
        S::i32s::from_slice(self.0, sums)
    }

    #[inline(always)]
    fn add(self, sums: S::i32s, values: S::i16s, weights: S::i16s) -> S::i32s {
        sums + values.pairwise_dot_product(weights)
    }

    #[inline(always)]
    fn store(self, sums: S::i32s, to: &mut [i32]) {
        sums.store_slice(to);
    }
}
