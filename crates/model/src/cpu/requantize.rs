//! Sums to codes in SIMD, exactly.
//!
//! A float from 1 to 2 has 23 bits of fraction. Each product is scaled so that the first 8 hold its byte, plus a half, and
//! the other 15 the rest. That is within 2 units of the last place of the exact product, so the byte is right unless the
//! rest is that near to 0. The few vectors with such a lane are done again in integers.

use clipscope_quant::Multiplier;
use fearless_simd::{Level, dispatch, prelude::*};

use super::pass::Pass;

/// The lanes in four of the widest vectors.
const MOST_LANES: usize = 64;
const REST_BITS: u32 = 15;
/// Every product is raised by this many units, so that a doubtful rest is a small one.
const DOUBT: i32 = 3;

/// Each list has the channels in turn, and goes on for `MOST_LANES` past the period.
struct Requantizer {
    period: usize,
    lowest: i32,
    multipliers: Vec<Multiplier>,
    ratios: Vec<f32>,
    /// The bits of the floats that stand for the least and the greatest code.
    ends: [Vec<i32>; 2],
}

/// `ends` has the least and the greatest code of each channel.
pub(super) fn pass(multipliers: &[Multiplier], ends: &[[i32; 2]], lowest: i32) -> Pass {
    let (level, requantizer) = (Level::new(), Requantizer::new(multipliers, ends, lowest));
    Pass::new(
        1,
        move |strip, bytes, _| dispatch!(level, simd => requantizer.run(simd, strip.operand(0), bytes)),
    )
}

fn bits_of_byte(byte: i32) -> i32 {
    1f32.to_bits() as i32 + (byte << REST_BITS) + (1 << (REST_BITS - 1)) + DOUBT
}

impl Requantizer {
    fn new(multipliers: &[Multiplier], ends: &[[i32; 2]], lowest: i32) -> Self {
        let period = MOST_LANES.next_multiple_of(multipliers.len());
        let multipliers = Vec::from_iter(multipliers.iter().copied().cycle().take(period + MOST_LANES));
        let ratio = |it: &Multiplier| (f64::from(it.mantissa()) / (1u64 << it.shift()) as f64 / 256.0) as f32;
        let end = |end: usize| {
            ends.iter().cycle().take(multipliers.len()).map(|it| bits_of_byte(it[end] - lowest)).collect()
        };
        Self {
            period,
            lowest,
            ratios: multipliers.iter().map(ratio).collect(),
            ends: [0, 1].map(end),
            multipliers,
        }
    }

    #[inline(always)]
    fn run<S: Simd>(&self, simd: S, sums: &[i32], bytes: &mut [u8]) {
        let (lanes, len) = (S::i32s::LEN, S::u8s::LEN);
        let zero = S::f32s::splat(simd, f32::from_bits(bits_of_byte(-self.lowest) as u32));
        let (ratios, mut channel) = (&self.ratios[..], 0);
        let (lows, highs) = (&self.ends[0][..ratios.len()], &self.ends[1][..ratios.len()]);
        for (sums, bytes) in sums.chunks_exact(len).zip(bytes.chunks_exact_mut(len)) {
            let (ratios, lows, highs) =
                (&ratios[channel..][..len], &lows[channel..][..len], &highs[channel..][..len]);
            let mut least_rest = S::i32s::splat(simd, i32::MAX);
            let mut codes = [least_rest; 4];
            for (nth, codes) in codes.iter_mut().enumerate() {
                let own = nth * lanes..(nth + 1) * lanes;
                let sums: S::f32s = S::i32s::from_slice(simd, &sums[own.clone()]).to_float();
                let bits: S::i32s =
                    sums.mul_add(S::f32s::from_slice(simd, &ratios[own.clone()]), zero).bitcast();
                let bits = bits
                    .max(S::i32s::from_slice(simd, &lows[own.clone()]))
                    .min(S::i32s::from_slice(simd, &highs[own]));
                least_rest = least_rest.min(bits & ((1 << REST_BITS) - 1));
                *codes = bits >> REST_BITS;
            }
            let (low, high) = (codes[0].saturating_narrow(codes[1]), codes[2].saturating_narrow(codes[3]));
            // Every instruction set has a signed narrowing that saturates, so the bytes pass through it less 128.
            let middle = (bits_of_byte(128) >> REST_BITS) as i16;
            ((low - middle).saturating_narrow(high - middle) ^ i8::MIN)
                .store_slice(bytemuck::cast_slice_mut(bytes));
            if least_rest.simd_lt(2 * DOUBT).any_true() {
                self.exactly(sums, channel, bytes);
            }
            channel = if channel + len >= self.period { channel + len - self.period } else { channel + len };
        }
        let whole = sums.len() / len * len;
        self.exactly(&sums[whole..], channel, &mut bytes[whole..]);
    }

    #[cold]
    fn exactly(&self, sums: &[i32], first: usize, bytes: &mut [u8]) {
        for ((byte, &sum), channel) in bytes.iter_mut().zip(sums).zip(first..) {
            let [low, high] = [0, 1].map(|end| i64::from((self.ends[end][channel] >> REST_BITS) as u8));
            *byte = (self.multipliers[channel].apply(sum) - i64::from(self.lowest)).max(low).min(high) as u8;
        }
    }
}

#[cfg(test)]
mod tests {
    use clipscope_quant::Levels;

    use super::*;
    use crate::cpu::{levels, scalar};

    #[test]
    fn sums_beside_every_half_get_their_exact_codes() {
        let ratios = [0.5, 0.1, 1.0 / 3.0, 3.1e-4, 1.234_567e-7, 2f64.powi(-23), 7.0, 1.7e-5, 5.3e-6];
        let multipliers = ratios.map(Multiplier::new);
        for lowest in [0, -101, -255] {
            let mut sums = [i32::MIN, i32::MAX].map(|end| [end; 9]).concat();
            for (code, beside) in
                (lowest - 2..lowest + 258).flat_map(|code| (-40..=40).map(move |by| (code, by)))
            {
                sums.extend(
                    ratios.map(|ratio| (((f64::from(code) + 0.5) / ratio) as i32).saturating_add(beside)),
                );
            }
            let highest = lowest + 255;
            let expected = scalar::requantize(&sums, &multipliers, Levels { lowest, highest, step: 1.0 });
            // Where only one channel has a sum, no other's doubt can save it.
            for (level, only) in
                levels().into_iter().flat_map(|it| (0..ratios.len()).map(move |nth| (it, nth)))
            {
                let is_kept = |nth: usize| nth % ratios.len() == only;
                let sums =
                    Vec::from_iter(sums.iter().enumerate().map(|(nth, &sum)| sum * i32::from(is_kept(nth))));
                let (mut bytes, requantizer) =
                    (vec![0; sums.len()], Requantizer::new(&multipliers, &[[lowest, highest]], lowest));
                dispatch!(level, simd => requantizer.run(simd, &sums, &mut bytes));
                for (nth, (&byte, &code)) in bytes.iter().zip(&expected).enumerate() {
                    assert_eq!(
                        i32::from(byte) + lowest,
                        i32::from(code) * i32::from(is_kept(nth)),
                        "{level:?}"
                    );
                }
            }
        }
    }
}
