//! One integer model, layer by layer.

use clipscope_quant::{Grid, Method};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Difference, OutputReport, Score};

/// One integer model.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Run {
    pub method: Method,
    #[serde(flatten)]
    pub score: Score,
    /// The mean KL divergence of its class probabilities from the float model's, in nats, on the scored samples that
    /// hold the first million scores. This is present once all samples have run.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub kl_divergence: Option<f64>,
    /// Weight codes packed at their widths. Biases and steps are extra.
    pub weight_bytes: usize,
    /// The size of the target's file, or for C of its flash. A baseline has none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub file_bytes: Option<usize>,
    /// FNV-1a of the last layer's i32 sums over all scored samples: equal clips give an equal digest on every device.
    pub sums_digest: Option<String>,
    pub layers: Vec<LayerReport>,
    /// The quantizers of operations without weights, such as additions and averages.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub operands: Vec<OperandReport>,
    /// Every output of the model, beginning with the one that is scored. This is present once all samples have run.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub outputs: Vec<OutputReport>,
}

/// The same widths under another method.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Baseline {
    #[serde(flatten)]
    pub run: Run,
    /// The main run's accuracy less this one's.
    pub gain: Difference,
}

/// A weighted layer. One that is left in float has no grids and no clips.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct LayerReport {
    pub name: String,
    pub shape: Vec<usize>,
    pub method: Option<Method>,
    /// Whether the settings gave any of its clips, in place of the method's.
    pub given_clips: bool,
    pub weight_grid: Option<Grid>,
    pub weight_clips: Vec<f32>,
    pub weight_mse: f64,
    pub input_grid: Option<Grid>,
    pub input_clip: Option<f32>,
    /// The lower end of an input with a zero point. Its clip is then the upper end.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub input_low: Option<f32>,
    /// The error of the input on the calibration samples.
    pub input_mse: f64,
    /// Channels whose step was widened to keep their sums inside i32.
    pub widened_channels: Vec<usize>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct OperandReport {
    pub name: String,
    pub clips: Vec<f32>,
    /// The lower end of each operand that has a zero point. This is empty if none has.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub lows: Vec<Option<f32>>,
}
