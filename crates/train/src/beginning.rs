//! What either kind of model contributes to a new run, so that one function can write the first report of both.

use clipscope_experiment::{TrainData, TrainModel};
use clipscope_model::Note;

use crate::{selection::Selection, task::Task};

/// A task, with all that the report and the checkpoint record of its model and its data.
pub(crate) struct Beginning {
    pub(crate) task: Task,
    pub(crate) model: TrainModel,
    pub(crate) init: Option<String>,
    pub(crate) data: TrainData,
    pub(crate) digest: String,
    pub(crate) layer_names: Vec<String>,
    pub(crate) notes: Vec<Note>,
    pub(crate) selection: Selection,
    pub(crate) contents: Option<String>,
}
