use std::f32::consts::{FRAC_1_SQRT_2, FRAC_2_SQRT_PI};

use super::Function;
use crate::{
    Real,
    onnx::{Attribute, Attributes, ReadAttributes},
};

const SQRT_2_OVER_PI: f32 = FRAC_2_SQRT_PI * FRAC_1_SQRT_2;
/// The weight of `x³` in the approximation of Hendrycks and Gimpel (2016).
const CUBIC: f32 = 0.044715;
/// Beyond this the share is 0 or 1 in f32, and the powers of `x` could overflow.
const SATURATED: f32 = 10.0;

/// `x` times the share of a normal distribution that lies below it.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Gelu {
    /// Whether tanh approximates that share.
    pub by_tanh: bool,
}

impl Gelu {
    /// Twice the share, less 1.
    #[inline]
    fn centred_share<R: Real>(self, x: R) -> R {
        match self.by_tanh {
            true => ((x.clone() * x.clone() * CUBIC + 1.0) * x * SQRT_2_OVER_PI).tanh(),
            false => (x * FRAC_1_SQRT_2).erf(),
        }
    }
}

impl Function for Gelu {
    const ONNX_NAME: &str = "Gelu";
    const OPSET: i64 = 20;

    fn read(attributes: &dyn ReadAttributes) -> Result<Self, String> {
        match attributes.text("approximate").unwrap_or("none") {
            known @ ("none" | "tanh") => Ok(Self { by_tanh: known == "tanh" }),
            other => Err(format!("has the unknown approximation {other}")),
        }
    }

    fn attributes(&self) -> Attributes {
        vec![("approximate", Attribute::Text(if self.by_tanh { "tanh" } else { "none" }))]
    }

    #[inline]
    fn at<R: Real>(&self, x: R, _: R) -> R {
        (self.centred_share(x.clone().clamp(-SATURATED, SATURATED)) + 1.0) * 0.5 * x
    }

    #[inline]
    fn slope<R: Real>(&self, x: R, _: R) -> R {
        let x = x.clamp(-SATURATED, SATURATED);
        let (share, square) = (self.centred_share(x.clone()), x.clone() * x.clone());
        let growth = match self.by_tanh {
            true => (share.clone() * share.clone()).below(1.0) * (square * (3.0 * CUBIC) + 1.0),
            false => (square * -0.5).exp(),
        };
        (share + 1.0 + x * growth * SQRT_2_OVER_PI) * 0.5
    }

    fn moving_range(&self) -> [f32; 2] {
        [-4.0, f32::MAX]
    }
}
