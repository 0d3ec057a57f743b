//! The two sources of a resized row or column.

/// Where one row, or one column, of a resized image comes from.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Blend {
    pub sources: [u32; 2],
    /// The share of the second source, from 0 to 1.
    pub share: f32,
}

impl Blend {
    /// In integers a whole share is this, so that a code times two shares fits an i32.
    pub const ONE: i32 = 1 << 11;

    pub fn float_shares(self) -> [f32; 2] {
        [1.0 - self.share, self.share]
    }

    pub fn integer_shares(self) -> [i32; 2] {
        let second = (self.share * Self::ONE as f32).round_ties_even() as i32;
        [Self::ONE - second, second]
    }
}
