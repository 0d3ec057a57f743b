//! The report of a training run, and of a study of many.

use clipscope_model::{Normalization, Note, Preprocessing, Shape};
use clipscope_quant::keyword_enum;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{DeviceInfo, Machine, Parallel, Qat, Recipe};

keyword_enum! {
    #[non_exhaustive]
    pub enum Status {
        /// The report was saved during the run. A run that was killed keeps this status.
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
    /// This counts the values that are trained, without batch norm's running statistics.
    pub parameters: usize,
    /// The weights started from this file. It is absent for a run from scratch.
    pub init: Option<String>,
    /// This is absent in full precision.
    pub quantization: Option<Qat>,
    pub recipe: Recipe,
    pub seed: u64,
    pub data: TrainData,
    /// The device and the machine are the first worker's.
    pub device: DeviceInfo,
    pub machine: Machine,
    /// This is absent for one worker.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub parallel: Option<Parallel>,
    pub status: Status,
    /// This counts the steps that have been taken.
    pub steps: usize,
    pub epochs: Vec<Epoch>,
    /// This is the result of a run with no epochs.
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

    /// Returns the last test of a run that finished.
    pub(crate) fn result(&self) -> Option<Tested> {
        self.epochs
            .last()
            .map(Epoch::tested)
            .or(self.without_training)
            .filter(|_| self.status == Status::Finished)
    }

    /// Returns the last [`Tested::figure`] of a run that finished.
    pub fn figure(&self) -> Option<f64> {
        self.result().map(Tested::figure)
    }

    pub fn is_of_questions(&self) -> bool {
        self.data.questions.is_some()
    }

    /// Names what [`TrainReport::figure`] measures.
    pub fn measure(&self) -> &'static str {
        if self.is_of_questions() { "F1" } else { "accuracy" }
    }

    /// Returns the time of all training and testing, if every part of that has one.
    pub fn seconds(&self) -> Option<f64> {
        self.epochs.iter().map(Epoch::tested).chain(self.without_training).map(|part| part.seconds).sum()
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct TrainModel {
    pub name: String,
    /// This is absent for a model from ONNX.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub architecture: Option<String>,
    /// The input and the classes are absent for BERT.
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
    /// This counts images, or windows of a question and its context.
    pub train_samples: usize,
    pub test_samples: usize,
    #[serde(flatten)]
    pub images: Option<ImageData>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub questions: Option<QuestionData>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ImageData {
    /// This is the preprocessing of the test images.
    #[serde(flatten)]
    pub preprocessing: Preprocessing,
    #[serde(flatten)]
    pub normalization: Normalization,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct QuestionData {
    /// A window has `max_length` tokens, and shares `overlap` tokens of the context with the next.
    pub max_length: usize,
    pub overlap: usize,
    /// In a run without training, these are the questions that static clips were found on.
    pub train: QuestionSplit,
    pub test: QuestionSplit,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct QuestionSplit {
    pub questions: usize,
    pub articles: usize,
    /// This counts the questions whose context holds none of their answers. They are scored, but not trained
    /// on.
    pub answers_not_in_context: usize,
    /// This counts the answers that were found elsewhere than at their `answer_start`.
    pub answers_moved: usize,
}

/// One pass over the test split, with the quantizers as they are in training.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Tested {
    pub loss: f64,
    /// For questions, this is the exact match.
    pub accuracy: f64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub f1: Option<f64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub seconds: Option<f64>,
}

impl Tested {
    /// Returns the figure that runs are compared by: F1 for questions, and accuracy for images.
    pub fn figure(self) -> f64 {
        self.f1.unwrap_or(self.accuracy)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Epoch {
    /// The training loss and accuracy are means over the epoch's samples.
    pub train_loss: f64,
    /// For questions, this is the share of the answers' starts and ends that were right.
    pub train_accuracy: f64,
    pub test_loss: f64,
    /// This is measured with the quantizers as they are in training. For questions, it is the exact match.
    pub test_accuracy: f64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub test_f1: Option<f64>,
    /// This is the rate at the epoch's last step.
    pub lr: f64,
    /// This time includes training and testing. A document may leave it out, as when its machine was busy.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub seconds: Option<f64>,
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
    /// This counts the steps before the probed one.
    pub step: usize,
    /// The mean over all workers and over the steps since the last probe, this one included.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub train_loss: Option<f32>,
    /// Each figure is the mean over a layer's output channels.
    pub weight_clips: Vec<f32>,
    pub input_clips: Vec<f32>,
    /// The share of the weights that lie beyond their clips.
    pub clipped_weights: Vec<f32>,
    /// Each is the variance of the gradient of a sample's own loss at the layer's output.
    pub gradient_variances: Vec<f32>,
    /// The share of the weights whose gradient is exactly 0, before weight decay.
    pub zero_gradients: Vec<f32>,
}

/// The runs of a study file.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct StudyReport {
    pub name: String,
    pub description: Option<String>,
    /// This exceeds the number of runs until the study is complete.
    pub planned_runs: usize,
    pub runs: Vec<TrainReport>,
}
