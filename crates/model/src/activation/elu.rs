use super::Function;
use crate::{
    Real,
    onnx::{Attribute, Attributes, ReadAttributes},
};

/// `x` above zero, and `alpha · (exp(x) − 1)` below.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Elu {
    pub alpha: f32,
}

impl Function for Elu {
    const ONNX_NAME: &str = "Elu";

    fn read(attributes: &dyn ReadAttributes) -> Result<Self, String> {
        Ok(Self { alpha: attributes.float("alpha").unwrap_or(1.0) })
    }

    fn attributes(&self) -> Attributes {
        vec![("alpha", Attribute::Float(self.alpha))]
    }

    #[inline]
    fn at<R: Real>(&self, x: R, _: R) -> R {
        x.clone().if_positive(x.clone(), (decay(x) - 1.0) * self.alpha)
    }

    #[inline]
    fn slope<R: Real>(&self, x: R, _: R) -> R {
        x.clone().if_positive(x.constant(1.0), decay(x) * self.alpha)
    }

    fn moving_range(&self) -> [f32; 2] {
        [-8.0, f32::MAX]
    }
}

/// Both branches are computed for every value, so a large one must not overflow in this one.
#[inline]
fn decay<R: Real>(x: R) -> R {
    x.clamp(-80.0, 0.0).exp()
}
