//! The values that a quantizer can give: a step, and the codes on either side of zero.

/// Adding this rounds a small float to a whole number, ties to even, which is then in its lowest bits.
pub const ROUNDER: f32 = (3 << 22) as f32;

/// The whole multiples of a step from `lowest` to `highest`.
///
/// Codes count from the zero point, so zero is code 0 on any levels, and padding needs no special value.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Levels {
    pub lowest: i32,
    pub highest: i32,
    pub step: f32,
}

impl Levels {
    /// Returns the nearest code, ties to even. A value beyond the levels gets the code at that end.
    #[inline]
    pub fn code(self, value: f32) -> i32 {
        // Plain x86-64 has no instruction that rounds, and would call a function.
        let position = (value / self.step).clamp(self.lowest as f32, self.highest as f32);
        (position + ROUNDER - ROUNDER) as i32
    }

    /// Returns the unsigned number that stands for zero when the lowest level is stored as 0.
    pub fn zero_point(self) -> i32 {
        -self.lowest
    }

    /// Returns the lowest and the highest level.
    pub fn ends(self) -> [f32; 2] {
        [self.lowest, self.highest].map(|code| code as f32 * self.step)
    }

    /// Tells whether moving values to these levels clamps them at least as much as these bounds do.
    pub fn lie_within(self, [low, high]: [f32; 2]) -> bool {
        self.code(low) == self.lowest && self.code(high) == self.highest
    }

    /// Tells whether there are 256 of them.
    pub fn fill_a_byte(self) -> bool {
        self.highest - self.lowest == i32::from(u8::MAX)
    }

    /// Returns the largest magnitude of a code.
    pub fn reach(self) -> i32 {
        self.highest.max(-self.lowest)
    }
}
