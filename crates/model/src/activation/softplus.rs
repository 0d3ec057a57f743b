use super::Function;
use crate::{Real, onnx::ReadAttributes};

/// `ln(1 + exp(x))`.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Softplus;

impl Function for Softplus {
    const ONNX_NAME: &str = "Softplus";

    fn read(_: &dyn ReadAttributes) -> Result<Self, String> {
        Ok(Self)
    }

    #[inline]
    fn at<R: Real>(&self, x: R, _: R) -> R {
        // Above 20 it is `x` to within an f32, and the exponential would overflow.
        (x.clone() - 20.0).if_positive(x.clone(), (x.clamp(-80.0, 20.0).exp() + 1.0).ln())
    }

    #[inline]
    fn slope<R: Real>(&self, x: R, _: R) -> R {
        x.sigmoid()
    }

    fn moving_range(&self) -> [f32; 2] {
        [-8.0, f32::MAX]
    }

    fn is_non_negative(&self, _: bool) -> bool {
        true
    }
}
