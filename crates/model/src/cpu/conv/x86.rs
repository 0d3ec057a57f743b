//! The dot products of x86, of four bytes into a 32-bit lane. Values are unsigned, weights signed, and sums wrap.
#![expect(unsafe_code, reason = "the SIMD crate has none of these instructions")]

use std::arch::x86_64::*;

use super::instruction::MultiplyAdd;

macro_rules! dot_product {
    (
        $(#[$doc:meta])* $name:ident, [$($feature:tt),+], $vector:ty, $accumulators:literal, $splat:ident,
        |$sums:ident, $values:ident, $weights:ident| $add:expr
    ) => {
        $(#[$doc])*
        #[derive(Clone, Copy)]
        pub(super) struct $name(());

        impl $name {
            pub(super) fn detect() -> Option<Self> {
                ($(is_x86_feature_detected!($feature))&&+).then_some(Self(()))
            }
        }

        impl MultiplyAdd for $name {
            const DEPTH: usize = 4;
            const LANES: usize = size_of::<$vector>() / 4;
            const ACCUMULATORS: usize = $accumulators;
            type Stored = u8;
            type Operand = i8;
            type Sum = i32;
            type Operands = $vector;
            type Sums = $vector;
            const READS_IN_PLACE: bool = true;

            #[inline(always)]
            fn operand(byte: u8) -> i8 {
                byte as i8
            }

            #[inline(always)]
            fn enable<R>(self, kernel: impl FnOnce() -> R) -> R {
                #[inline]
                $(#[target_feature(enable = $feature)])+
                fn enabled<R>(kernel: impl FnOnce() -> R) -> R {
                    kernel()
                }
                // SAFETY: `detect` found these features.
                unsafe { enabled(kernel) }
            }

            #[inline(always)]
            fn load(self, operands: &[i8]) -> $vector {
                // SAFETY: the slice has the vector's bytes, and any bits are a vector.
                unsafe { operands[..size_of::<$vector>()].as_ptr().cast::<$vector>().read_unaligned() }
            }

            #[inline(always)]
            fn broadcast(self, values: &[i8]) -> $vector {
                // SAFETY: `detect` found the features.
                unsafe { $splat(bytemuck::pod_read_unaligned(bytemuck::cast_slice(values))) }
            }

            #[inline(always)]
            fn sums(self, sums: &[i32]) -> $vector {
                self.load(bytemuck::cast_slice(sums))
            }

            #[inline(always)]
            fn add(self, $sums: $vector, $values: $vector, $weights: $vector) -> $vector {
                // SAFETY: `detect` found the features.
                unsafe { $add }
            }

            #[inline(always)]
            fn store(self, sums: $vector, to: &mut [i32]) {
                // SAFETY: the slice has the vector's lanes.
                unsafe { to[..Self::LANES].as_mut_ptr().cast::<$vector>().write_unaligned(sums) }
            }
        }
    };
}

dot_product! {
    /// Proof that the processor has VNNI on 512 bits.
    Vnni512, ["avx512bw", "avx512vnni"], __m512i, 24, _mm512_set1_epi32,
    |sums, values, weights| _mm512_dpbusd_epi32(sums, values, weights)
}

dot_product! {
    /// Proof that the processor has VNNI on 256 bits.
    Vnni256, ["avx2", "avxvnni"], __m256i, 12, _mm256_set1_epi32,
    |sums, values, weights| _mm256_dpbusd_avx_epi32(sums, values, weights)
}

dot_product! {
    /// Proof that the processor has AVX2, which adds two products in 16 bits first. See [`NarrowWeights::takes`].
    NarrowWeights, ["avx2"], __m256i, 8, _mm256_set1_epi32,
    |sums, values, weights| {
        _mm256_add_epi32(sums, _mm256_madd_epi16(_mm256_maddubs_epi16(values, weights), _mm256_set1_epi16(1)))
    }
}

impl NarrowWeights {
    /// Whether no two products can saturate.
    pub(super) fn takes(weights: &[i8]) -> bool {
        weights.iter().map(|weight| weight.unsigned_abs()).max() <= Some(64)
    }
}
