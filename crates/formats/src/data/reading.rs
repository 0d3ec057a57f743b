//! What stored values stand for, where their file leaves that open.

use std::num::NonZeroU32;

use clipscope_model::{Alpha, Preprocessing};

/// The part of a [`Preprocessing`] that applies as an image is read. What is absent follows the file's type.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Reading {
    pub raw: bool,
    pub white: Option<NonZeroU32>,
    pub alpha: Option<Alpha>,
}

impl Reading {
    pub const RAW: Self = Self { raw: true, white: None, alpha: None };

    pub fn of(steps: &Preprocessing) -> Self {
        Self { raw: steps.raw, white: steps.white, alpha: steps.alpha }
    }

    pub fn record_in(self, steps: &mut Preprocessing) {
        (steps.raw, steps.white, steps.alpha) = (self.raw, self.white, self.alpha);
    }
}

/// What a sample of the images shows, before any reading.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Survey {
    /// This describes the values that are not stored as bytes, if there are any.
    pub numbers: Option<Numbers>,
    pub has_transparency: bool,
    /// Whether each transparent image has a single colour.
    pub is_blank_without_alpha: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Numbers {
    pub least: f64,
    pub most: f64,
    pub are_whole: bool,
    /// Whether their type is a float.
    pub are_floats: bool,
}

impl Numbers {
    /// Resampling can leave a pixel just under zero.
    pub fn go_below_zero(self) -> bool {
        self.least < -0.05 * self.most.max(0.0)
    }
}

impl Survey {
    pub(super) fn add_numbers(&mut self, values: impl Iterator<Item = f64>, are_floats: bool) {
        for value in values {
            let Numbers { least, most, are_whole, .. } = self.numbers.get_or_insert(Numbers {
                least: value,
                most: value,
                are_whole: true,
                are_floats,
            });
            (*least, *most, *are_whole) =
                (least.min(value), most.max(value), *are_whole && value.fract() == 0.0);
        }
    }
}
