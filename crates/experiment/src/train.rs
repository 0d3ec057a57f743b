//! The report of a training run, and of a study of many.

use clipscope_model::{Normalization, Note, Preprocessing, Shape};
use clipscope_quant::keyword_enum;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{DeviceInfo, Machine, Parallel, Qat, Recipe};

keyword_enum! {
    #[non_exhaustive]
    pub enum Status {
        /// As saved along the way. A run that was killed stays so.
        Running = "running",
        Interrupted = "interrupted",
        Diverged = "diverged",
        Finished = "finished",
    }
}

/// One training run, finished or not.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct TrainReport {
    pub model: TrainModel,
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
    /// Of a run with no epochs.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub without_training: Option<Tested>,
    /// The trained model's accuracy in integers, with its clips frozen.
    pub integer_accuracy: Option<f64>,
    /// The weighted layers, in the order of every list in a probe.
    pub layer_names: Vec<String>,
    pub probes: Vec<Probe>,
    #[serde(flatten, with = "crate::notes::remarks")]
    #[schemars(with = "crate::notes::remarks::Remarks")]
    pub notes: Vec<Note>,
}

impl TrainReport {
    pub fn steps_per_epoch(&self) -> usize {
        self.data.train_samples.div_ceil(self.recipe.global_batch())
    }

    pub fn planned_steps(&self) -> usize {
        self.steps_per_epoch().saturating_mul(self.recipe.epochs)
    }

    /// At the end of a run that finished.
    pub(crate) fn result(&self) -> Option<Tested> {
        self.epochs
            .last()
            .map(Epoch::tested)
            .or(self.without_training)
            .filter(|_| self.status == Status::Finished)
    }

    /// The last [`Tested::figure`] of a run that finished.
    pub fn figure(&self) -> Option<f64> {
        self.result().map(Tested::figure)
    }

    #[doc(hidden)]
    pub fn is_of_questions(&self) -> bool {
        self.data.questions.is_some()
    }

    /// What [`TrainReport::figure`] is.
    #[doc(hidden)]
    pub fn measure(&self) -> &'static str {
        if self.is_of_questions() { "F1" } else { "accuracy" }
    }

    /// Of all training and testing.
    pub fn seconds(&self) -> f64 {
        self.epochs.iter().map(Epoch::tested).chain(self.without_training).map(|part| part.seconds).sum()
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct TrainModel {
    pub name: String,
    /// Absent for a model from ONNX.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub architecture: Option<String>,
    /// Absent for BERT, as are the classes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub input: Option<Shape>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub classes: Option<usize>,
    /// The number of weights, without biases.
    pub weights: usize,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct TrainData {
    pub name: String,
    /// Images, or windows of a question and its context.
    pub train_samples: usize,
    pub test_samples: usize,
    #[serde(flatten)]
    pub images: Option<ImageData>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub questions: Option<QuestionData>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ImageData {
    /// As applied to the test images.
    #[serde(flatten)]
    pub preprocessing: Preprocessing,
    #[serde(flatten)]
    pub normalization: Normalization,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct QuestionData {
    /// The tokens in a window, and those of the context that it shares with the next.
    pub max_length: usize,
    pub overlap: usize,
    /// Without training, those that static clips were found on.
    pub train: QuestionSplit,
    pub test: QuestionSplit,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct QuestionSplit {
    pub questions: usize,
    pub articles: usize,
    /// Questions with no answer that their context holds. They are scored, but not trained on.
    pub answers_not_in_context: usize,
    /// Answers that were found elsewhere than at their `answer_start`.
    pub answers_moved: usize,
}

/// One pass over the test split, with the quantizers as they are in training.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Tested {
    pub loss: f64,
    /// For questions, the exact match.
    pub accuracy: f64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub f1: Option<f64>,
    pub seconds: f64,
}

impl Tested {
    /// What runs are compared by: F1 for questions, and accuracy for images.
    pub fn figure(self) -> f64 {
        self.f1.unwrap_or(self.accuracy)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Epoch {
    /// The mean over the epoch's samples, as is the training accuracy.
    pub train_loss: f64,
    /// For questions, the share of the answers' starts and ends that were right.
    pub train_accuracy: f64,
    pub test_loss: f64,
    /// With the quantizers as they are in training. For questions, the exact match.
    pub test_accuracy: f64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub test_f1: Option<f64>,
    /// At the epoch's last step.
    pub lr: f64,
    /// Of training and testing.
    pub seconds: f64,
}

impl Epoch {
    pub fn tested(&self) -> Tested {
        Tested { loss: self.test_loss, accuracy: self.test_accuracy, f1: self.test_f1, seconds: self.seconds }
    }
}

/// What one training step showed, with a figure for each weighted layer. In full precision there are no clips.
/// Of several workers, it is the first one's, before the gradients are averaged.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Probe {
    /// The steps before this one.
    pub step: usize,
    /// The mean over all workers and over the steps since the last probe, this one included.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub train_loss: Option<f32>,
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

/// The runs of a study file.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct StudyReport {
    pub name: String,
    pub description: Option<String>,
    /// More than there are runs, until the study is complete.
    pub planned_runs: usize,
    pub runs: Vec<TrainReport>,
}
