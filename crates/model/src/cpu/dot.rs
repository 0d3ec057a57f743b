//! The processors' own dot products, of four bytes into a 32-bit lane. Sums wrap and never saturate.
#![expect(unsafe_code, reason = "the SIMD crate has neither instruction")]

#[cfg(target_arch = "aarch64")]
use std::arch::aarch64::*;
#[cfg(target_arch = "x86_64")]
use std::arch::x86_64::*;

use super::instruction::MultiplyAdd;

/// Proof that the processor has the instruction.
#[derive(Clone, Copy)]
pub(super) struct Dot(());

#[cfg(target_arch = "x86_64")]
impl Dot {
    pub(super) const NAME: &str = "AVX-512 VNNI";
    /// Whether it reads input values as signed. Weights always are.
    pub(super) const SIGNED: bool = false;

    pub(super) fn detect() -> Option<Self> {
        (is_x86_feature_detected!("avx512bw") && is_x86_feature_detected!("avx512vnni")).then_some(Self(()))
    }
}

#[cfg(target_arch = "x86_64")]
impl MultiplyAdd for Dot {
    const DEPTH: usize = 4;
    const LANES: usize = 16;
    const REGISTERS: usize = 32;
    type Operand = i8;
    type Sum = i32;
    type Operands = __m512i;
    type Sums = __m512i;

    #[inline(always)]
    fn enable<R>(self, kernel: impl FnOnce() -> R) -> R {
        #[target_feature(enable = "avx512bw,avx512vnni")]
        fn enabled<R>(kernel: impl FnOnce() -> R) -> R {
            kernel()
        }
        // SAFETY: `detect` found these features.
        unsafe { enabled(kernel) }
    }

    #[inline(always)]
    fn weights(self, weights: &[i8]) -> __m512i {
        // SAFETY: `detect` found AVX-512, and the slice has the vector's 64 bytes.
        unsafe { _mm512_loadu_epi8(weights[..64].as_ptr()) }
    }

    #[inline(always)]
    fn broadcast(self, values: &[i8]) -> __m512i {
        // SAFETY: `detect` found AVX-512, and the slice has the word's 4 bytes.
        unsafe { _mm512_set1_epi32(values[..4].as_ptr().cast::<i32>().read_unaligned()) }
    }

    #[inline(always)]
    fn sums(self, sums: &[i32]) -> __m512i {
        self.weights(bytemuck::cast_slice(sums))
    }

    #[inline(always)]
    fn add(self, sums: __m512i, values: __m512i, weights: __m512i) -> __m512i {
        // SAFETY: `detect` found VNNI.
        unsafe { _mm512_dpbusd_epi32(sums, values, weights) }
    }

    #[inline(always)]
    fn store(self, sums: __m512i, to: &mut [i32]) {
        // SAFETY: `detect` found AVX-512, and the slice has the vector's 16 lanes.
        unsafe { _mm512_storeu_epi32(to[..16].as_mut_ptr(), sums) }
    }
}

#[cfg(target_arch = "aarch64")]
impl Dot {
    pub(super) const NAME: &str = "NEON with SDOT";
    /// Whether it reads input values as signed. Weights always are.
    pub(super) const SIGNED: bool = true;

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

#[cfg(target_arch = "aarch64")]
impl MultiplyAdd for Dot {
    const DEPTH: usize = 4;
    const LANES: usize = 4;
    const REGISTERS: usize = 32;
    type Operand = i8;
    type Sum = i32;
    type Operands = int8x16_t;
    type Sums = int32x4_t;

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
    fn weights(self, weights: &[i8]) -> int8x16_t {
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
