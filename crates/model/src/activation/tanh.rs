use super::Function;
use crate::{Real, onnx::ReadAttributes};

/// The hyperbolic tangent.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Tanh;

impl Function for Tanh {
    const ONNX_NAME: &str = "Tanh";

    fn read(_: &dyn ReadAttributes) -> Result<Self, String> {
        Ok(Self)
    }

    #[inline]
    fn at<R: Real>(&self, x: R, _: R) -> R {
        x.tanh()
    }

    #[inline]
    fn slope<R: Real>(&self, x: R, _: R) -> R {
        let y = x.tanh();
        (y.clone() * y).below(1.0)
    }

    fn moving_range(&self) -> [f32; 2] {
        [-4.0, 4.0]
    }
}
