use super::Function;
use crate::{Real, onnx::ReadAttributes};

/// The magnitude of `x`.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Abs;

impl Function for Abs {
    const ONNX_NAME: &str = "Abs";

    fn read(_: &dyn ReadAttributes) -> Result<Self, String> {
        Ok(Self)
    }

    #[inline]
    fn at<R: Real>(&self, x: R, _: R) -> R {
        x.clone().if_positive(x.clone(), x * -1.0)
    }

    #[inline]
    fn slope<R: Real>(&self, x: R, _: R) -> R {
        let falling = (x.clone() * -1.0).if_positive(x.constant(-1.0), x.constant(0.0));
        x.clone().if_positive(x.constant(1.0), falling)
    }

    fn is_non_negative(&self, _: bool) -> bool {
        true
    }
}
