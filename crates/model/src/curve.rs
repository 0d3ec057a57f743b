use serde::{Deserialize, Serialize};

/// An activation that integers compute from a table.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Curve {
    Sigmoid,
    /// `slope · x + offset`, clamped from 0 to 1.
    HardSigmoid {
        slope: f32,
        offset: f32,
    },
    /// `x` times PyTorch's hard sigmoid of it.
    HardSwish,
    Tanh,
}

impl Curve {
    /// PyTorch's. ONNX's default slope is 0.2.
    pub const HARD_SIGMOID: Self = Self::HardSigmoid { slope: 1.0 / 6.0, offset: 0.5 };

    #[inline]
    pub fn at(self, x: f32) -> f32 {
        match self {
            // The platform's own `exp` would give each back end a table of its own.
            Self::Sigmoid => 1.0 / (1.0 + libm::expf(-x)),
            Self::HardSigmoid { slope, offset } => (slope * x + offset).clamp(0.0, 1.0),
            Self::HardSwish => x * (x * (1.0 / 6.0) + 0.5).clamp(0.0, 1.0),
            Self::Tanh => libm::tanhf(x),
        }
    }

    /// The derivative, with PyTorch's choice at each corner.
    #[inline]
    pub fn slope(self, x: f32) -> f32 {
        match self {
            Self::Sigmoid => self.at(x) * (1.0 - self.at(x)),
            Self::HardSigmoid { slope, .. } if self.at(x) > 0.0 && self.at(x) < 1.0 => slope,
            Self::HardSwish if x >= 3.0 => 1.0,
            Self::HardSwish if x > -3.0 => x / 3.0 + 0.5,
            Self::Tanh => 1.0 - self.at(x) * self.at(x),
            _ => 0.0,
        }
    }

    pub(crate) fn is_non_negative(self) -> bool {
        matches!(self, Self::Sigmoid | Self::HardSigmoid { .. })
    }
}
