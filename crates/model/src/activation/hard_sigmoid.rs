use super::Function;
use crate::{
    Real,
    onnx::{Attribute, Attributes, ReadAttributes},
};

/// `slope · x + offset`, clamped from 0 to 1.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct HardSigmoid {
    pub slope: f32,
    pub offset: f32,
}

impl HardSigmoid {
    /// PyTorch's has a slope of 1/6, where ONNX's default is 0.2.
    pub const PYTORCH: Self = Self { slope: 1.0 / 6.0, offset: 0.5 };
}

impl Function for HardSigmoid {
    const ONNX_NAME: &str = "HardSigmoid";

    fn read(attributes: &dyn ReadAttributes) -> Result<Self, String> {
        Ok(Self {
            slope: attributes.float("alpha").unwrap_or(0.2),
            offset: attributes.float("beta").unwrap_or(0.5),
        })
    }

    fn attributes(&self) -> Attributes {
        vec![("alpha", Attribute::Float(self.slope)), ("beta", Attribute::Float(self.offset))]
    }

    #[inline]
    fn at<R: Real>(&self, x: R, _: R) -> R {
        (x * self.slope + self.offset).clamp(0.0, 1.0)
    }

    #[inline]
    fn slope<R: Real>(&self, x: R, figure: R) -> R {
        let (zero, slope, y) = (x.constant(0.0), x.constant(self.slope), self.at(x, figure));
        y.clone().if_positive(y.below(1.0).if_positive(slope, zero.clone()), zero)
    }

    fn is_non_negative(&self, _: bool) -> bool {
        true
    }

    fn moving_range(&self) -> [f32; 2] {
        let [a, b] = [0.0, 1.0].map(|end| (end - self.offset) / self.slope);
        // Zero must stay a level, and a slope of 0 gives no finite end.
        [a.min(b).clamp(f32::MIN, 0.0), a.max(b).clamp(0.0, f32::MAX)]
    }
}
