//! Gradients that travel in few bits.

use std::fmt;

use clipscope_quant::{Bits, Method, Packing, keyword_enum};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

keyword_enum! {
    /// What clips each block of the gradients.
    #[non_exhaustive]
    #[derive(Default)]
    pub enum GradientMethod {
        #[default]
        Octav = "octav",
        Max = "max",
    }
}

/// The codes that workers send in place of floats.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct GradientCodes {
    pub bits: Bits,
    pub method: GradientMethod,
}

impl GradientCodes {
    /// These are the widths that fill a byte.
    pub const WIDTHS: [Bits; 3] = [Bits::EIGHT, Bits::FOUR, Bits::TWO];

    pub fn packing(self) -> Packing {
        let method = match self.method {
            GradientMethod::Octav => Method::Octav,
            GradientMethod::Max => Method::Max,
        };
        Packing::new(self.bits, method)
    }
}

impl fmt::Display for GradientCodes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let method = match self.method {
            GradientMethod::Octav => "OCTAV",
            GradientMethod::Max => "max-scaled",
        };
        write!(f, "{}-bit {method} gradients", self.bits)
    }
}
