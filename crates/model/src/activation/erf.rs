use std::f32::consts::FRAC_2_SQRT_PI;

use super::Function;
use crate::{Real, onnx::ReadAttributes};

/// The error function, from which opsets before 20 build [`Gelu`](super::Gelu).
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Erf;

impl Function for Erf {
    const ONNX_NAME: &str = "Erf";

    fn read(_: &dyn ReadAttributes) -> Result<Self, String> {
        Ok(Self)
    }

    #[inline]
    fn at<R: Real>(&self, x: R, _: R) -> R {
        x.erf()
    }

    #[inline]
    fn slope<R: Real>(&self, x: R, _: R) -> R {
        (x.clone() * x * -1.0).exp() * FRAC_2_SQRT_PI
    }

    fn moving_range(&self) -> [f32; 2] {
        [-3.0, 3.0]
    }
}
