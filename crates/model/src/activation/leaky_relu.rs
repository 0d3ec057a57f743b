use super::Function;
use crate::{
    Real,
    onnx::{Attribute, Attributes, ReadAttributes},
};

/// `x` above zero, and `alpha · x` below.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct LeakyRelu {
    pub alpha: f32,
}

impl Function for LeakyRelu {
    const ONNX_NAME: &str = "LeakyRelu";
    const IS_HOMOGENEOUS: bool = true;

    fn read(attributes: &dyn ReadAttributes) -> Result<Self, String> {
        Ok(Self { alpha: attributes.float("alpha").unwrap_or(0.01) })
    }

    fn attributes(&self) -> Attributes {
        vec![("alpha", Attribute::Float(self.alpha))]
    }

    #[inline]
    fn at<R: Real>(&self, x: R, _: R) -> R {
        x.clone().if_positive(x.clone(), x * self.alpha)
    }

    #[inline]
    fn slope<R: Real>(&self, x: R, _: R) -> R {
        x.clone().if_positive(x.constant(1.0), x.constant(self.alpha))
    }
}
