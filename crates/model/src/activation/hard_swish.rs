use super::Function;
use crate::{Real, onnx::ReadAttributes};

/// `x` times PyTorch's hard sigmoid of it.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct HardSwish;

impl Function for HardSwish {
    const ONNX_NAME: &str = "HardSwish";
    const OPSET: i64 = 14;

    fn read(_: &dyn ReadAttributes) -> Result<Self, String> {
        Ok(Self)
    }

    #[inline]
    fn at<R: Real>(&self, x: R, _: R) -> R {
        x.clone() * (x * (1.0 / 6.0) + 0.5).clamp(0.0, 1.0)
    }

    #[inline]
    fn slope<R: Real>(&self, x: R, _: R) -> R {
        let (zero, one) = (x.constant(0.0), x.constant(1.0));
        let below_three = (x.clone() + 3.0).if_positive(x.clone() / 3.0 + 0.5, zero);
        x.below(3.0).if_positive(below_three, one)
    }

    fn moving_range(&self) -> [f32; 2] {
        [-3.0, f32::MAX]
    }
}
