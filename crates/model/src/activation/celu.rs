use super::{Elu, Function};
use crate::{
    Real,
    onnx::{Attribute, Attributes, ReadAttributes},
};

/// An ELU that is stretched by `alpha` along both axes.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Celu {
    pub alpha: f32,
}

impl Function for Celu {
    const ONNX_NAME: &str = "Celu";

    fn read(attributes: &dyn ReadAttributes) -> Result<Self, String> {
        let alpha = Some(attributes.float("alpha").unwrap_or(1.0)).filter(|&alpha| alpha > 0.0);
        Ok(Self { alpha: alpha.ok_or("has an alpha that is not above zero")? })
    }

    fn attributes(&self) -> Attributes {
        vec![("alpha", Attribute::Float(self.alpha))]
    }

    #[inline]
    fn at<R: Real>(&self, x: R, figure: R) -> R {
        Elu { alpha: 1.0 }.at(x / self.alpha, figure) * self.alpha
    }

    #[inline]
    fn slope<R: Real>(&self, x: R, figure: R) -> R {
        Elu { alpha: 1.0 }.slope(x / self.alpha, figure)
    }
}
