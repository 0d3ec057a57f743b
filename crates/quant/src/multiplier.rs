//! Rescaling a sum without floating point.

/// A positive ratio as `mantissa / 2^shift`, with a 31-bit mantissa.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Multiplier {
    mantissa: u32,
    shift: u32,
}

impl Multiplier {
    /// Ratios above 2^29 saturate, and those below 2^-32 become 0. Neither changes an 8-bit code.
    pub fn new(ratio: f64) -> Self {
        if ratio.is_nan() || ratio < 0.5f64.powi(32) {
            return Self { mantissa: 0, shift: 1 };
        }
        let ratio = ratio.min(2f64.powi(29));
        let exponent = (ratio.to_bits() >> 52) as i32 - 1023;
        let shift = 30 - exponent;
        match (ratio * 2f64.powi(shift)).round_ties_even() as u32 {
            0x8000_0000 => Self { mantissa: 1 << 30, shift: shift as u32 - 1 },
            mantissa => Self { mantissa, shift: shift as u32 },
        }
    }

    pub fn mantissa(self) -> u32 {
        self.mantissa
    }

    /// The shift is from 1 to 62.
    pub fn shift(self) -> u32 {
        self.shift
    }

    /// Computes `sum · mantissa / 2^shift` from the exact product, and rounds once, with ties to even.
    #[inline(always)]
    pub fn apply(self, sum: i32) -> i64 {
        let product = i64::from(sum) * i64::from(self.mantissa);
        let odd = (product >> self.shift) & 1;
        (product + (1 << (self.shift - 1)) - 1 + odd) >> self.shift
    }
}
