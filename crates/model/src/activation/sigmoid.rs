use super::Function;
use crate::{Real, onnx::ReadAttributes};

/// `1 / (1 + exp(−x))`.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Sigmoid;

impl Function for Sigmoid {
    const ONNX_NAME: &str = "Sigmoid";

    fn read(_: &dyn ReadAttributes) -> Result<Self, String> {
        Ok(Self)
    }

    #[inline]
    fn at<R: Real>(&self, x: R, _: R) -> R {
        x.sigmoid()
    }

    #[inline]
    fn slope<R: Real>(&self, x: R, _: R) -> R {
        let y = x.sigmoid();
        y.clone() * y.below(1.0)
    }

    fn is_non_negative(&self, _: bool) -> bool {
        true
    }

    fn moving_range(&self) -> [f32; 2] {
        [-8.0, 8.0]
    }
}
