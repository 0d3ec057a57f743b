//! Reports about single tensors.

use clipscope_model::Note;
use clipscope_quant::{Granularity, Grid, Method};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::DeviceInfo;

/// The clips of a file's tensors, and their errors.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ClipReport {
    pub settings: ClipSettings,
    pub data: TensorSource,
    pub device: DeviceInfo,
    /// The clips of all tensors, one after another.
    pub clips: Vec<f32>,
    /// The mean is over the values of all tensors.
    pub mse: f64,
    pub tensors: Vec<TensorReport>,
    #[serde(flatten, with = "crate::notes::remarks")]
    #[schemars(with = "crate::notes::remarks::Remarks")]
    pub notes: Vec<Note>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ClipSettings {
    pub method: Method,
    pub grid: Grid,
    pub granularity: Granularity,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct TensorSource {
    pub name: String,
    pub values: usize,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct TensorReport {
    pub name: String,
    pub shape: Vec<usize>,
    pub max: f32,
    pub clips: Vec<f32>,
    pub mse: f64,
    /// This explains the tensor as a whole.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub explanation: Option<Explanation>,
    /// This explains it on levels with a zero point, if it has negative values.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub two_sided: Option<Explanation>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub timing: Option<Timing>,
}

/// Median times to find the clips. On a GPU they include the upload and the read-back.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Timing {
    pub max_seconds: f64,
    pub octav_seconds: f64,
    pub sweep_seconds: f64,
}

/// A histogram to draw.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Distribution {
    pub low: f64,
    pub high: f64,
    /// The bins divide `low` to `high` equally, and leave out the zeros.
    pub counts: Vec<u64>,
    pub zeros: u64,
    /// This counts the far outliers, which are left out so that the rest can be seen.
    pub outside: u64,
    pub mean_square: f64,
}

/// How a tensor's error depends on its clip.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Explanation {
    pub grid: Grid,
    pub distribution: Distribution,
    /// The curve is sorted by ascending clip, and has a point at every choice.
    pub curve: Vec<CurvePoint>,
    /// With a zero point, `curve` moves the upper end and this the lower one, away from zero. The other end is held.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub low_curve: Vec<CurvePoint>,
    pub choices: Vec<Choice>,
    /// The paper's recursion, from its first guess.
    pub iterates: Vec<CurvePoint>,
}

impl Explanation {
    /// Returns the tensor's largest magnitude, or a larger clip that is in use.
    pub fn widest_clip(&self) -> f32 {
        self.curve.last().map_or(0.0, |point| point.clip)
    }
}

/// Mean squared errors at one clip.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct CurvePoint {
    pub clip: f32,
    /// The lower end of a range with a zero point. The clip is then the upper end.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub low: Option<f32>,
    pub clipped_share: f64,
    pub measured_rounding: f64,
    pub measured_clipping: f64,
    pub modelled_rounding: f64,
    pub modelled_clipping: f64,
}

impl CurvePoint {
    pub fn measured(&self) -> f64 {
        self.measured_rounding + self.measured_clipping
    }

    /// Returns OCTAV's `J(s)`.
    pub fn modelled(&self) -> f64 {
        self.modelled_rounding + self.modelled_clipping
    }
}

/// One method's clip, and its mean squared error.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Choice {
    pub method: Method,
    pub clip: f32,
    /// The lower end of a range with a zero point. The clip is then the upper end.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub low: Option<f32>,
    pub mse: f64,
}
