use super::{Function, Softplus};
use crate::{Real, onnx::ReadAttributes};

/// `x · tanh(softplus(x))`.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Mish;

impl Function for Mish {
    const ONNX_NAME: &str = "Mish";
    const OPSET: i64 = 18;

    fn read(_: &dyn ReadAttributes) -> Result<Self, String> {
        Ok(Self)
    }

    #[inline]
    fn at<R: Real>(&self, x: R, figure: R) -> R {
        x.clone() * Softplus.at(x, figure).tanh()
    }

    #[inline]
    fn slope<R: Real>(&self, x: R, figure: R) -> R {
        let gate = Softplus.at(x.clone(), figure).tanh();
        gate.clone() + x.clone() * x.sigmoid() * (gate.clone() * gate).below(1.0)
    }

    fn moving_range(&self) -> [f32; 2] {
        [-8.0, f32::MAX]
    }
}
