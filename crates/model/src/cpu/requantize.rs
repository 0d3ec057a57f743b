//! Sums to codes in SIMD, exactly.
//!
//! A float product is within 5e-5 of the exact one wherever the code is not clamped, so it rounds to the same code
//! unless it lies that near to a half. The few vectors with such a lane are done again in integers.

use clipscope_quant::{Levels, Multiplier};
use fearless_simd::{Level, dispatch, prelude::*};

/// The lanes in two of the widest vectors.
const MOST_LANES: usize = 32;
const TOO_NEAR_HALF: f32 = 0.5 - 1.0 / 8192.0;
/// Adding this rounds a small float to a whole number, which is then in its lowest bits.
const ROUNDER: f32 = (3 << 22) as f32;

pub(super) struct Requantizer {
    levels: Levels,
    /// The channels' multipliers, repeated until they fill whole vectors.
    multipliers: Vec<Multiplier>,
    ratios: Vec<f32>,
}

impl Requantizer {
    pub(super) fn new(multipliers: &[Multiplier], levels: Levels) -> Self {
        let multipliers =
            multipliers.repeat((MOST_LANES >> multipliers.len().trailing_zeros().min(5)).max(1));
        let ratio = |it: &Multiplier| (f64::from(it.mantissa()) / (1u64 << it.shift()) as f64) as f32;
        Self { levels, ratios: multipliers.iter().map(ratio).collect(), multipliers }
    }

    pub(super) fn run(&self, sums: &[i32]) -> Vec<i16> {
        let mut codes = vec![0; sums.len()];
        dispatch!(Level::new(), simd => self.in_lanes(simd, sums, &mut codes));
        codes
    }

    #[inline(always)]
    fn in_lanes<S: Simd>(&self, simd: S, sums: &[i32], codes: &mut [i16]) {
        let (lanes, period) = (S::i32s::LEN, self.ratios.len());
        let whole = sums.len() / (2 * lanes) * (2 * lanes);
        let mut channel = 0;
        for (sums, codes) in sums.chunks_exact(2 * lanes).zip(codes.chunks_exact_mut(2 * lanes)) {
            let ratios = &self.ratios[channel..][..2 * lanes];
            let (low, low_error) = self.estimate(simd, &sums[..lanes], &ratios[..lanes]);
            let (high, high_error) = self.estimate(simd, &sums[lanes..], &ratios[lanes..]);
            low.narrow(high).store_slice(codes);
            if (low_error.simd_gt(TOO_NEAR_HALF) | high_error.simd_gt(TOO_NEAR_HALF)).any_true() {
                self.exactly(sums, channel, codes);
            }
            channel = if channel + 2 * lanes == period { 0 } else { channel + 2 * lanes };
        }
        self.exactly(&sums[whole..], channel, &mut codes[whole..]);
    }

    /// The codes, and how far they are from the products.
    #[inline(always)]
    fn estimate<S: Simd>(&self, simd: S, sums: &[i32], ratios: &[f32]) -> (S::i32s, S::f32s) {
        let product =
            S::i32s::from_slice(simd, sums).to_float::<S::f32s>() * S::f32s::from_slice(simd, ratios);
        let clamped = product.max(self.levels.lowest as f32).min(self.levels.highest as f32);
        let rounded = clamped + ROUNDER;
        (rounded.bitcast::<S::i32s>() - ROUNDER.to_bits() as i32, (rounded - ROUNDER - clamped).abs())
    }

    #[cold]
    fn exactly(&self, sums: &[i32], channel: usize, codes: &mut [i16]) {
        for ((code, &sum), &multiplier) in codes.iter_mut().zip(sums).zip(&self.multipliers[channel..]) {
            *code = super::scalar::code(sum, multiplier, self.levels);
        }
    }
}

#[cfg(test)]
mod tests {
    use clipscope_quant::{Bits, Grid, GridKind};

    use super::*;

    #[test]
    fn sums_beside_every_half_get_their_exact_codes() {
        let levels = Grid::unsigned(Bits::EIGHT, GridKind::Standard).levels(1.0);
        let ratios = [0.5, 0.1, 1.0 / 3.0, 3.1e-4, 1.234_567e-7, 2f64.powi(-23), 7.0];
        let mut sums = [i32::MIN, i32::MAX].map(|end| [end; 7]).concat();
        for (half, beside) in (-2..258).flat_map(|code| (-40..=40).map(move |by| (f64::from(code) + 0.5, by)))
        {
            sums.extend(ratios.map(|ratio| ((half / ratio) as i32).saturating_add(beside)));
        }
        let multipliers = ratios.map(Multiplier::new);
        let expected = crate::cpu::scalar::requantize(&sums, &multipliers, levels);
        assert!(Requantizer::new(&multipliers, levels).run(&sums) == expected);
    }
}
