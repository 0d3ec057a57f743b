//! The multiply-adds that a convolution is built from, on every instruction set.

use fearless_simd::prelude::*;

/// Multiplies `DEPTH` neighbouring values by the weights of `LANES` output channels, and adds to their sums.
pub(super) trait MultiplyAdd: Copy + Send + Sync + 'static {
    const DEPTH: usize;
    const LANES: usize;
    const REGISTERS: usize;
    /// An input value or a weight, as the instruction reads it.
    type Operand: Copy + Default + Send + Sync;
    type Sum: Copy + Default + Send + Sync;
    type Operands: Copy;
    type Sums: Copy;

    /// Compiles a kernel that is always inlined for this instruction set.
    fn enable<R>(self, kernel: impl FnOnce() -> R) -> R;
    /// Loads `LANES` times `DEPTH` weights.
    fn weights(self, weights: &[Self::Operand]) -> Self::Operands;
    /// Loads the same `DEPTH` values for every channel.
    fn broadcast(self, values: &[Self::Operand]) -> Self::Operands;
    fn sums(self, sums: &[Self::Sum]) -> Self::Sums;
    fn add(self, sums: Self::Sums, values: Self::Operands, weights: Self::Operands) -> Self::Sums;
    fn store(self, sums: Self::Sums, to: &mut [Self::Sum]);
}

const fn registers(lanes: usize) -> usize {
    if lanes == 16 || cfg!(target_arch = "aarch64") { 32 } else { 16 }
}

/// The multiply-add of floats. It is never fused, so that every instruction set rounds alike.
#[derive(Clone, Copy)]
pub(super) struct Floats<S>(pub(super) S);

impl<S: Simd> MultiplyAdd for Floats<S> {
    const DEPTH: usize = 1;
    const LANES: usize = S::f32s::LEN;
    const REGISTERS: usize = registers(Self::LANES);
    type Operand = f32;
    type Sum = f32;
    type Operands = S::f32s;
    type Sums = S::f32s;

    #[inline(always)]
    fn enable<R>(self, kernel: impl FnOnce() -> R) -> R {
        self.0.vectorize(kernel)
    }

    #[inline(always)]
    fn weights(self, weights: &[f32]) -> S::f32s {
        S::f32s::from_slice(self.0, weights)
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
        sums + values * weights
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
    const REGISTERS: usize = registers(Self::LANES);
    type Operand = i16;
    type Sum = i32;
    type Operands = S::i16s;
    type Sums = S::i32s;

    #[inline(always)]
    fn enable<R>(self, kernel: impl FnOnce() -> R) -> R {
        self.0.vectorize(kernel)
    }

    #[inline(always)]
    fn weights(self, weights: &[i16]) -> S::i16s {
        S::i16s::from_slice(self.0, weights)
    }

    #[inline(always)]
    fn broadcast(self, values: &[i16]) -> S::i16s {
        S::i32s::splat(self.0, bytemuck::cast([values[0], values[1]])).bitcast()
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
