//! The report of a training run, and of a study of many.

use clipscope_model::{Normalization, Preprocessing};
use clipscope_quant::keyword_enum;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{DeviceInfo, Machine, ModelInfo, Parallel, Qat, Recipe};

keyword_enum! {
    pub enum Status {
        /// As saved along the way. A run that was killed stays so.
        Running = "running",
        Interrupted = "interrupted",
        Diverged = "diverged",
        Finished = "finished",
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct TrainReport {
    pub model: ModelInfo,
    /// The values that are trained, without batch norm's running statistics.
    pub parameters: usize,
    /// The file that the weights started from. Absent for a run from scratch.
    pub init: Option<String>,
    /// Absent in full precision.
    pub quantization: Option<Qat>,
    pub recipe: Recipe,
    pub seed: u64,
    pub data: TrainData,
    /// The first worker's, as is the machine.
    pub device: DeviceInfo,
    pub machine: Machine,
    /// Absent for one worker.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub parallel: Option<Parallel>,
    pub status: Status,
    /// Those that have been taken.
    pub steps: usize,
    pub epochs: Vec<Epoch>,
    /// The trained model's accuracy in integers, with its clips frozen.
    pub integer_accuracy: Option<f64>,
    /// The weighted layers, in the order of every list in a probe.
    pub layer_names: Vec<String>,
    pub probes: Vec<Probe>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
}

impl TrainReport {
    pub fn steps_per_epoch(&self) -> usize {
        self.data.train_images.div_ceil(self.recipe.global_batch())
    }

    pub fn planned_steps(&self) -> usize {
        self.steps_per_epoch().saturating_mul(self.recipe.epochs)
    }

    /// After the last epoch of a run that finished.
    pub fn accuracy(&self) -> Option<f64> {
        self.epochs.last().filter(|_| self.status == Status::Finished).map(|epoch| epoch.test_accuracy)
    }

    pub fn seconds(&self) -> f64 {
        self.epochs.iter().map(|epoch| epoch.seconds).sum()
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct TrainData {
    pub name: String,
    pub train_images: usize,
    pub test_images: usize,
    /// As applied to the test images.
    #[serde(flatten)]
    pub preprocessing: Preprocessing,
    #[serde(flatten)]
    pub normalization: Normalization,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Epoch {
    /// The mean over the epoch's samples, as is the training accuracy.
    pub train_loss: f64,
    pub train_accuracy: f64,
    pub test_loss: f64,
    /// With the quantizers as they are in training.
    pub test_accuracy: f64,
    /// At the epoch's last step.
    pub lr: f64,
    /// Of training and testing.
    pub seconds: f64,
}

/// What one training step showed, with a figure for each weighted layer. In full precision there are no clips.
/// Of several workers, it is the first one's, before the gradients are averaged.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Probe {
    /// The steps before this one.
    pub step: usize,
    /// The mean over the output channels.
    pub weight_clips: Vec<f32>,
    pub input_clips: Vec<f32>,
    /// The share of the weights that lie beyond their clips.
    pub clipped_weights: Vec<f32>,
    /// Of the gradient of each sample's own loss at the layer's output.
    pub gradient_variances: Vec<f32>,
    /// The share of the weights whose gradient is exactly 0, before weight decay.
    pub zero_gradients: Vec<f32>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct StudyReport {
    pub name: String,
    pub description: Option<String>,
    /// More than there are runs, until the study is complete.
    pub planned_runs: usize,
    pub runs: Vec<TrainReport>,
}
