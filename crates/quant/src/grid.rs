//! The codes that a width offers, and the step that a clip gives them.

use std::{fmt, str::FromStr};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Levels, SettingError, keyword_enum};

/// A width of 2 to 8 bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "u8", into = "u8")]
pub struct Bits(u8);

impl Bits {
    pub const TWO: Self = Self(2);
    pub const FOUR: Self = Self(4);
    pub const SEVEN: Self = Self(7);
    pub const EIGHT: Self = Self(8);
    /// Lists every width, the narrowest first.
    pub const ALL: [Self; 7] = [Self(2), Self(3), Self(4), Self(5), Self(6), Self(7), Self(8)];

    /// Refuses a width outside 2 to 8.
    pub fn new(bits: u8) -> Result<Self, SettingError> {
        if (2..=8).contains(&bits) { Ok(Self(bits)) } else { Err(Self::refuse(bits)) }
    }

    pub fn get(self) -> u8 {
        self.0
    }

    fn refuse(found: impl ToString) -> SettingError {
        SettingError::new("a width from 2 to 8 bits", found)
    }
}

impl TryFrom<u8> for Bits {
    type Error = SettingError;

    fn try_from(bits: u8) -> Result<Self, SettingError> {
        Self::new(bits)
    }
}

impl From<Bits> for u8 {
    fn from(bits: Bits) -> u8 {
        bits.0
    }
}

impl FromStr for Bits {
    type Err = SettingError;

    fn from_str(text: &str) -> Result<Self, SettingError> {
        Self::new(text.trim().parse().map_err(|_| Self::refuse(text))?)
    }
}

impl fmt::Display for Bits {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

keyword_enum! {
    /// Where the clip falls on the grid.
    #[derive(Default)]
    #[non_exhaustive]
    pub enum GridKind {
        /// The clip is on the highest code. This is the `127 / max` scale that ONNX runtimes execute.
        #[default]
        Standard = "standard",
        /// The clip is one step above the highest code, as in Eq. 3 of Sakr et al.
        Paper = "paper",
        /// As the standard grid, but with no code below minus the highest, as some integer kernels need.
        Narrow = "narrow",
    }
}

keyword_enum! {
    /// How many clips a weight tensor has.
    #[non_exhaustive]
    pub enum Granularity {
        Tensor = "tensor",
        /// Each index of the first axis has a clip.
        Channel = "channel",
    }
}

impl Granularity {
    /// Returns the number of equal rows, each with its own clip, in a tensor of this shape.
    pub fn rows(self, shape: &[usize]) -> usize {
        match self {
            Self::Tensor => 1,
            Self::Channel => shape.first().copied().unwrap_or(1),
        }
    }
}

/// A range of integer codes. Zero is always code 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub struct Grid {
    pub bits: Bits,
    pub signed: bool,
    pub kind: GridKind,
}

impl Grid {
    pub fn signed(bits: Bits, kind: GridKind) -> Self {
        Self { bits, signed: true, kind }
    }

    pub fn unsigned(bits: Bits, kind: GridKind) -> Self {
        Self { bits, signed: false, kind }
    }

    /// Returns the lowest code: −128 for 8 signed bits, and 0 on an unsigned grid.
    pub fn lowest(self) -> i32 {
        if self.signed { -self.highest() - i32::from(self.kind != GridKind::Narrow) } else { 0 }
    }

    /// Returns the highest code: 127 for 8 signed bits, and 255 for 8 unsigned ones.
    pub fn highest(self) -> i32 {
        (1 << (self.bits.0 - u8::from(self.signed))) - 1
    }

    /// Returns the number of steps from zero to the clip.
    pub fn steps(self) -> i32 {
        self.highest() + i32::from(self.kind == GridKind::Paper)
    }

    /// Returns the distance between neighbouring levels. It is always positive, since a clip of 0 has step 1.
    pub fn step(self, clip: f32) -> f32 {
        if clip > 0.0 { (clip / self.steps() as f32).max(f32::from_bits(1)) } else { 1.0 }
    }

    /// Returns the nearest code, ties to even. A value beyond the grid gets the code at that end.
    #[inline]
    pub fn code(self, value: f32, step: f32) -> i32 {
        self.levels(step).code(value)
    }

    /// Returns its codes with this step.
    pub fn levels(self, step: f32) -> Levels {
        Levels { lowest: self.lowest(), highest: self.highest(), step }
    }

    /// Spreads the codes of its width from `low` to `high`, and shifts them so that zero is one of them.
    pub fn levels_between(self, [low, high]: [f32; 2]) -> Levels {
        let grid = Self { signed: false, ..self };
        let step = grid.step((high - low).min(f32::MAX));
        let zero_point = grid.code(-low, step);
        Levels { lowest: -zero_point, highest: grid.highest() - zero_point, step }
    }

    /// Returns OCTAV's `c`, which is the modelled rounding noise of one value for a clip of 1.
    pub fn noise_constant(self) -> f64 {
        1.0 / (12.0 * f64::from(self.steps()).powi(2))
    }

    /// Returns the squared distance from a value to its level, in f64 so that no magnitude overflows.
    #[inline]
    pub(crate) fn squared_error(self, value: f64, clip: f64) -> f64 {
        if clip == 0.0 {
            return value * value;
        }
        let step = clip / f64::from(self.steps());
        let code = (value / step).round_ties_even().clamp(self.lowest().into(), self.highest().into());
        (code * step - value).powi(2)
    }
}
