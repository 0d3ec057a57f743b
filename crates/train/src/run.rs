//! The state of a run, which is all that its checkpoint holds.

use clipscope_experiment::TrainReport;
use clipscope_formats::Checkpoint;
use clipscope_model::Tensor;
use serde::{Deserialize, Serialize};

use crate::{clips::NodeClips, loss::Tally, selection::Selection, task::Task};

/// All that a checkpoint holds beside the model and the momentum. Its fields' names are stored, as are those of its
/// parts, so a field that is added needs a default.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Progress {
    pub(crate) report: TrainReport,
    pub(crate) origin: serde_json::Value,
    pub(crate) data_digest: String,
    /// Of every image. A checkpoint need not have this.
    #[serde(default)]
    pub(crate) contents_digest: Option<String>,
    #[serde(default)]
    pub(crate) selection: Selection,
    /// By the graph's node, for the weights as they are trained. Empty in a dynamic run.
    pub(crate) static_clips: Vec<NodeClips>,
    pub(crate) first_loss: Option<f64>,
    pub(crate) epoch_so_far: Tally,
    pub(crate) since_probe: Tally,
    pub(crate) epoch_seconds: f64,
}

/// A model with its data and settings, ready to train: from [`Run::new`] or [`crate::SavedRun::resume`].
#[derive(Clone, Debug)]
pub struct Run {
    /// Its model and the momentum are the last that were sound.
    pub(crate) task: Task,
    pub(crate) momentum: Vec<Tensor>,
    pub(crate) progress: Progress,
}

impl Run {
    /// As the run stands before [`Run::train`].
    pub fn report(&self) -> &TrainReport {
        &self.progress.report
    }

    /// As a checkpoint.
    pub(crate) fn to_bytes(&self) -> Vec<u8> {
        let (model, momentum) = (self.task.model(), self.momentum.clone());
        Checkpoint { model, momentum, progress: serde_json::json!(self.progress) }.to_bytes()
    }
}
