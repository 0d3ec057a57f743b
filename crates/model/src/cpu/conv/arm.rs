//! Arm's dot product, of four signed bytes into a 32-bit lane. Sums wrap and never saturate.
#![expect(unsafe_code, reason = "the SIMD crate lacks the instruction")]

use std::arch::aarch64::*;

use super::instruction::MultiplyAdd;

/// Proof that the processor has the instruction.
#[derive(Clone, Copy)]
pub(super) struct Sdot(());

impl Sdot {
    pub(super) fn detect() -> Option<Self> {
        std::arch::is_aarch64_feature_detected!("dotprod").then_some(Self(()))
    }

    /// The instruction is written in assembly, since its intrinsic is not stable.
    #[inline]
    #[target_feature(enable = "dotprod")]
    fn sdot(mut sums: int32x4_t, values: int8x16_t, weights: int8x16_t) -> int32x4_t {
        // SAFETY: it touches these three registers alone.
        unsafe {
            std::arch::asm!(
                "sdot {:v}.4s, {:v}.16b, {:v}.16b",
                inout(vreg) sums, in(vreg) values, in(vreg) weights,
                options(pure, nomem, nostack, preserves_flags),
            );
        }
        sums
    }
}

impl MultiplyAdd for Sdot {
    const DEPTH: usize = 4;
    const LANES: usize = 4;
    const ACCUMULATORS: usize = 24;
    type Stored = u8;
    type Operand = i8;
    type Sum = i32;
    type Operands = int8x16_t;
    type Sums = int32x4_t;
    const READS_IN_PLACE: bool = false;

    #[inline(always)]
    fn operand(byte: u8) -> i8 {
        (byte ^ 0x80) as i8
    }

    #[inline(always)]
    fn enable<R>(self, kernel: impl FnOnce() -> R) -> R {
        #[target_feature(enable = "dotprod")]
        fn enabled<R>(kernel: impl FnOnce() -> R) -> R {
            kernel()
        }
        // SAFETY: `detect` found this feature.
        unsafe { enabled(kernel) }
    }

    #[inline(always)]
    fn load(self, weights: &[i8]) -> int8x16_t {
        // SAFETY: the slice has the vector's 16 bytes.
        unsafe { vld1q_s8(weights[..16].as_ptr()) }
    }

    #[inline(always)]
    fn broadcast(self, values: &[i8]) -> int8x16_t {
        // SAFETY: the slice has the word's 4 bytes.
        unsafe { vreinterpretq_s8_s32(vdupq_n_s32(values[..4].as_ptr().cast::<i32>().read_unaligned())) }
    }

    #[inline(always)]
    fn sums(self, sums: &[i32]) -> int32x4_t {
        // SAFETY: the slice has the vector's 4 lanes.
        unsafe { vld1q_s32(sums[..4].as_ptr()) }
    }

    #[inline(always)]
    fn add(self, sums: int32x4_t, values: int8x16_t, weights: int8x16_t) -> int32x4_t {
        // SAFETY: `detect` found the instruction.
        unsafe { Self::sdot(sums, values, weights) }
    }

    #[inline(always)]
    fn store(self, sums: int32x4_t, to: &mut [i32]) {
        // SAFETY: the slice has the vector's 4 lanes.
        unsafe { vst1q_s32(to[..4].as_mut_ptr(), sums) }
    }
}
