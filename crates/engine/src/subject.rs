//! A model with its data, and the samples that calibrate it.

use std::sync::Arc;

use clipscope_experiment::ModelInfo;
use clipscope_formats::{Dataset, Interface, Trained};
use clipscope_model::{Network, Normalization, Note, Settings};

use crate::{
    Error, Intake,
    settle::{Doubt, Settled, unchanged},
    split::Split,
};

/// A model that is known to fit its data.
pub(crate) struct Subject {
    pub(crate) name: String,
    /// Without its graph, which would keep a second copy of the weights.
    pub(crate) network: Network,
    pub(crate) interface: Interface,
    pub(crate) architecture: Option<String>,
    pub(crate) trained: Option<Trained>,
    pub(crate) data: Arc<Dataset>,
    pub(crate) split: Split,
    pub(crate) intake: Intake,
    /// Of pixels. Raw arrays pass it by.
    pub(crate) normalization: Normalization,
    /// What was assumed about the model and the data.
    pub(crate) notes: Vec<Note>,
    /// How an export differs from the model.
    pub(crate) export_notes: Vec<Note>,
    pub(crate) doubt: Option<Arc<Doubt>>,
}

impl Subject {
    pub(crate) fn new(settled: Settled) -> Result<Self, Error> {
        let Settled { name, model, data, options, mut notes, doubt, .. } = settled;
        notes.extend(model.trained.as_ref().and_then(unfinished_note));
        if data.test.labels().is_none() {
            let text =
                format!("{} has no labels, so each figure is the agreement with the float model", data.name);
            notes.push(Note::info(text));
        }
        Ok(Self {
            split: Split::new(&data, &options, model.trained.as_ref(), &mut notes)?,
            intake: Intake::new(model.network.input_shape(), options.preprocessing),
            normalization: options.normalization.unwrap_or_else(unchanged),
            name,
            network: model.network,
            interface: model.interface,
            architecture: model.architecture,
            trained: model.trained,
            export_notes: model.export_notes,
            data,
            notes,
            doubt,
        })
    }

    /// What the scored images get.
    pub(crate) fn applied_normalization(&self) -> Normalization {
        if self.data.test.are_normalized() { unchanged() } else { self.normalization.clone() }
    }

    pub(crate) fn model_info(&self) -> ModelInfo {
        ModelInfo {
            name: self.name.clone(),
            architecture: self.architecture.clone(),
            input: self.network.input_shape(),
            classes: self.network.classes(),
            weights: self.network.weight_count(),
        }
    }

    pub(crate) fn trained_settings(&self) -> Option<&Settings> {
        self.trained.as_ref()?.settings.as_ref()
    }
}

fn unfinished_note(trained: &Trained) -> Option<Note> {
    let run = trained.unfinished?;
    let how = match run.diverged {
        true => format!("diverged after {} steps", run.steps),
        false => format!("had taken {} of its {} steps", run.steps, run.planned_steps),
    };
    Some(Note::warning(format!("this checkpoint is not fully trained: its run {how}")))
}
