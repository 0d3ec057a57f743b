//! How a run starts: from an architecture, or from a model.

use clipscope_engine::DataOptions;
use clipscope_experiment::{Qat, Recipe, Status, TrainData, TrainModel, TrainReport};
use clipscope_formats::{Bert, Model};
use clipscope_model::{Architecture, Note};
use clipscope_quant::Method;

use crate::{
    Data, Hardware, Run, TrainError,
    checks::{check_memory, check_recipe},
    classification, fine_tuning,
    loss::Tally,
    run::Progress,
    selection::Selection,
    task::Task,
};

/// The weights that a run starts with.
#[derive(Debug)]
#[non_exhaustive]
pub enum Start {
    /// Drawn from the seed.
    Scratch(Architecture),
    /// An image classifier to retrain.
    Model(Model),
    /// It gets a head for answers, drawn from the seed, if it has none.
    Bert(Box<Bert>),
}

/// The settings of a new run. The default is [`crate::Preset::Quick`], in full precision.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Options {
    pub recipe: Recipe,
    /// `None` trains in full precision.
    pub quantization: Option<Qat>,
    /// Decides the new weights, the order of the samples, the augmentation and the dropout.
    pub seed: u64,
    /// Uses only the first so many images or questions of each split. With no epochs, either limits the test.
    pub train_limit: Option<usize>,
    pub test_limit: Option<usize>,
    /// The tokens in a window. The default is 384, or all that the model can read if that is less.
    pub max_length: Option<usize>,
    /// The tokens that a window shares with the next. The default is a third of `max_length`.
    pub overlap: Option<usize>,
    /// From scratch, the default normalization is 0.5 and 0.5, and ImageNet's is averaged for grey images.
    pub data: DataOptions,
    /// Kept in the checkpoint for the caller, as [`crate::SavedRun::origin`].
    #[doc(hidden)]
    pub origin: serde_json::Value,
}

impl Options {
    /// Refuses what is wrong whatever the model and the data.
    pub fn check(&self) -> Result<(), TrainError> {
        for (setting, limit) in [("limit", self.train_limit), ("test-limit", self.test_limit)] {
            if limit == Some(0) {
                return Err(TrainError::must_be(setting, "at least 1"));
            }
        }
        match self.quantization.as_ref().filter(|qat| !qat.is_static).map(|qat| qat.settings.method) {
            None | Some(Method::Max | Method::Octav) => check_recipe(&self.recipe),
            Some(method) => Err(TrainError::asking(
                format!("{method} can only fix clips before training"),
                [
                    Note::advice("Fix them so").set("static", true),
                    Note::advice("Use octav or max").give("method"),
                ],
            )),
        }
    }
}

/// What a run's report takes from its model and its data.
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

impl Run {
    /// Checks that the model, the data and the machine suit each other. It writes nothing.
    pub fn new(start: Start, data: &Data, options: Options, hardware: &Hardware) -> Result<Self, TrainError> {
        options.check()?;
        let Beginning { task, model, init, data, digest, layer_names, notes, selection, contents } =
            match (start, data) {
                (Start::Bert(model), Data::Questions(data)) => fine_tuning::begin(*model, data, &options)?,
                (Start::Bert(model), _) => return Err(data.misfit(model.name())),
                (start, Data::Images(data)) => classification::begin(start, data, &options)?,
                (Start::Scratch(architecture), _) => return Err(data.misfit(&architecture.to_string())),
                (Start::Model(model), _) => return Err(data.misfit(model.name())),
            };
        let mut recipe = options.recipe;
        // The rate must not be scaled for samples that there are not.
        if recipe.base_batch.is_some() && recipe.epochs > 0 {
            recipe.batch = recipe.batch.min(data.train_samples.div_ceil(recipe.workers));
        }
        let report = TrainReport {
            model,
            parameters: 0,
            init,
            quantization: options.quantization,
            recipe,
            seed: options.seed,
            data,
            device: hardware.device_info().clone(),
            machine: hardware.host().machine.clone(),
            parallel: None,
            status: Status::Running,
            steps: 0,
            epochs: Vec::new(),
            without_training: None,
            integer_accuracy: None,
            layer_names,
            probes: Vec::new(),
            notes,
        };
        let progress = Progress {
            report,
            origin: options.origin,
            data_digest: digest,
            contents_digest: contents,
            selection,
            static_clips: Vec::new(),
            first_loss: None,
            epoch_so_far: Tally::default(),
            since_probe: Tally::default(),
            epoch_seconds: 0.0,
        };
        Self { task, momentum: Vec::new(), progress }.checked(hardware)
    }

    pub(crate) fn checked(self, hardware: &Hardware) -> Result<Self, TrainError> {
        let report = self.report();
        hardware.check_workers(report.recipe.workers)?;
        let refuse = |cause: String| TrainError::Input(format!("{}: {cause}", report.model.name));
        if let Task::Images { model, data } = &self.task {
            classification::check(&model.network, data).map_err(refuse)?;
        }
        check_memory(self.task.footprint(report), report, hardware)?;
        Ok(self)
    }
}

#[cfg(test)]
mod tests {
    use super::Options;

    #[test]
    fn a_limit_that_leaves_no_sample_is_refused() {
        let passes = |train_limit, test_limit| {
            Options { train_limit, test_limit, ..Options::default() }.check().is_ok()
        };
        assert!(passes(Some(1), None) && !passes(Some(0), None) && !passes(None, Some(0)));
    }
}
