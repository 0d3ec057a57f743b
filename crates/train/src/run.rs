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
    /// This digest covers every image. Older checkpoints and runs of BERT have none.
    #[serde(default)]
    pub(crate) contents_digest: Option<String>,
    #[serde(default)]
    pub(crate) selection: Selection,
    /// A run with static or learned clips has an entry for each node of the graph, before batch norm is folded. A dynamic run has none.
    pub(crate) static_clips: Vec<NodeClips>,
    pub(crate) first_loss: Option<f64>,
    pub(crate) epoch_so_far: Tally,
    pub(crate) since_probe: Tally,
    pub(crate) epoch_seconds: f64,
}

/// A model with its data and settings, ready to train: from [`Run::new`] or [`crate::SavedRun::resume`].
#[derive(Clone, Debug)]
pub struct Run {
    /// The model and the momentum change only when the run saves, so a run that diverges keeps its last sound ones.
    pub(crate) task: Task,
    pub(crate) momentum: Vec<Tensor>,
    pub(crate) progress: Progress,
}

impl Run {
    /// The report as it stands before [`Run::train`].
    pub fn report(&self) -> &TrainReport {
        &self.progress.report
    }

    /// Encodes the run as a checkpoint.
    pub(crate) fn to_bytes(&self) -> Vec<u8> {
        let (model, momentum) = (self.task.model(), self.momentum.clone());
        Checkpoint { model, momentum, progress: serde_json::json!(self.progress) }.to_bytes()
    }
}
