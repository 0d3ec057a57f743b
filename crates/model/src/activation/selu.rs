use super::{Elu, Function};
use crate::{
    Real,
    onnx::{Attribute, Attributes, ReadAttributes},
};

/// An ELU times `gamma`.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Selu {
    pub alpha: f32,
    pub gamma: f32,
}

impl Function for Selu {
    const ONNX_NAME: &str = "Selu";

    fn read(attributes: &dyn ReadAttributes) -> Result<Self, String> {
        Ok(Self {
            alpha: attributes.float("alpha").unwrap_or(1.673_263_2),
            gamma: attributes.float("gamma").unwrap_or(1.050_701),
        })
    }

    fn attributes(&self) -> Attributes {
        vec![("alpha", Attribute::Float(self.alpha)), ("gamma", Attribute::Float(self.gamma))]
    }

    #[inline]
    fn at<R: Real>(&self, x: R, figure: R) -> R {
        Elu { alpha: self.alpha }.at(x, figure) * self.gamma
    }

    #[inline]
    fn slope<R: Real>(&self, x: R, figure: R) -> R {
        Elu { alpha: self.alpha }.slope(x, figure) * self.gamma
    }

    fn moving_range(&self) -> [f32; 2] {
        [-8.0, f32::MAX]
    }

    fn is_non_negative(&self, operand_is: bool) -> bool {
        operand_is && self.gamma >= 0.0
    }
}
