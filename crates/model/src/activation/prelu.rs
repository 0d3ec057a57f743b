use super::Function;
use crate::{Real, onnx::ReadAttributes};

/// A ReLU whose negative side has a learned slope in each channel.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct PRelu;

impl Function for PRelu {
    const ONNX_NAME: &str = "PRelu";
    const TAKES_FIGURES: bool = true;
    const IS_HOMOGENEOUS: bool = true;

    fn read(_: &dyn ReadAttributes) -> Result<Self, String> {
        Ok(Self)
    }

    #[inline]
    fn at<R: Real>(&self, x: R, slope: R) -> R {
        x.clone().if_positive(x.clone(), x * slope)
    }

    #[inline]
    fn slope<R: Real>(&self, x: R, slope: R) -> R {
        let one = x.constant(1.0);
        x.if_positive(one, slope)
    }
}
