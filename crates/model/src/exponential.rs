//! The exponential without a branch, so that a loop over it can be vectorized.
//!
//! Calibration depends on its last bit. So it rounds at the same places as `libm`'s, and has that one's constants.

use clipscope_quant::ROUNDER;

/// ln 2 in two parts. The first is short enough that its multiples are exact.
const LN_2: [f32; 2] = [f32::from_bits(0x3f31_7200), f32::from_bits(0x35bf_be8e)];
const POLYNOMIAL: [f32; 2] = [0.166_666_25, -0.002_766_733_3];

#[inline(always)]
pub(crate) fn exp(x: f32) -> f32 {
    // The result is 0 or infinite well inside these bounds.
    let x = x.clamp(-110.0, 100.0);
    let size = x.abs();
    let nearest = (std::f32::consts::LOG2_E * x + 0.5f32.copysign(x)).trunc();
    let doublings = match (size > f32::from_bits(0x3eb1_7218), size > f32::from_bits(0x3f85_1592)) {
        (_, true) => nearest,
        (true, false) => 1f32.copysign(x),
        (false, false) => 0.0,
    };
    let (high, low) = (x - doublings * LN_2[0], doublings * LN_2[1]);
    let rest = high - low;
    let square = rest * rest;
    let term = rest - square * (POLYNOMIAL[0] + square * POLYNOMIAL[1]);
    let near_one = 1.0 + (rest * term / (2.0 - term) - low + high);
    // The first factor is exact, so a subnormal result is rounded only once.
    let doublings = ((doublings + ROUNDER).to_bits() as i32).wrapping_sub(ROUNDER.to_bits() as i32);
    let power = |exponent: i32| f32::from_bits((exponent.wrapping_add(127) as u32) << 23);
    let result = near_one * power(doublings >> 1) * power(doublings.wrapping_sub(doublings >> 1));
    if size <= f32::from_bits(0x3900_0000) { 1.0 + x } else { result }
}

#[cfg(test)]
mod tests {
    fn assert_same_bits(floats: impl Iterator<Item = u32>) {
        for x in floats.map(f32::from_bits) {
            let (found, expected) = (super::exp(x), libm::expf(x));
            assert!(found.to_bits() == expected.to_bits() || (found.is_nan() && x.is_nan()), "{x:e}");
        }
    }

    #[test]
    fn it_has_the_bits_of_libm() {
        assert_same_bits((0..=u32::MAX).step_by(251));
        let edges =
            [0, 0x3900_0000, 0x3eb1_7218, 0x3f85_1592, 0x42ae_ac50, 0x42b1_7218, 0x42cf_f1b5, 0x7f80_0000];
        let near = |edge: u32| edge.saturating_sub(99)..edge + 99;
        assert_same_bits(edges.into_iter().flat_map(near).flat_map(|bits| [bits, bits | 1 << 31]));
    }
}
