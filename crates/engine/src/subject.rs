//! Checking that a model fits its data, and noting what had to be assumed.

use std::sync::Arc;

use clipscope_experiment::ModelInfo;
use clipscope_formats::{Dataset, Fitted, Interface, Trained};
use clipscope_model::{Network, Normalization, Settings};

use crate::{DataOptions, Error, Intake, split::Split};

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
    pub(crate) normalization: Option<Normalization>,
    /// What was assumed about the model and the data.
    pub(crate) notes: Vec<String>,
}

impl Subject {
    pub(crate) fn new(
        name: &str,
        model: Fitted,
        data: Arc<Dataset>,
        options: DataOptions,
    ) -> Result<Self, Error> {
        if model.network.classes() == 1 {
            return Err(Error::Input(format!(
                "{name}: it has a single output, and an answer here is the largest of several. Give a model with one score for each class"
            )));
        }
        let options = options.or_as(model.trained.as_ref());
        let intake = Intake::new(model.network.input_shape(), options.preprocessing);
        let mut notes = model.notes.clone();
        for data in [&data].into_iter().chain(&options.calibration_data) {
            intake.check(name, data)?;
            if data.test.are_normalized() {
                notes.push(format!(
                    "{} has negative values, so it is taken as normalized already, and gets no mean or std",
                    data.name
                ));
            }
            notes.extend(data.notes.iter().filter(|note| !notes.contains(note)).cloned().collect::<Vec<_>>());
        }
        notes.extend(class_warning(model.network.classes(), &data));
        notes.extend(model.trained.iter().flat_map(|trained| checkpoint_notes(trained, &data)));
        if data.test.labels().is_none() {
            notes.push(format!(
                "{} has no labels, so each figure is the agreement with the float model",
                data.name
            ));
        }
        if let Some(normalization) = &options.normalization {
            normalization
                .check(model.network.input_shape().channels)
                .map_err(|error| Error::Input(error.to_string()))?;
        }
        let split = Split::new(
            &data,
            &options,
            model.trained.as_ref().and_then(|trained| trained.single_split_images),
        )?;
        Ok(Self {
            name: name.to_owned(),
            network: model.network,
            interface: model.interface,
            architecture: model.architecture,
            trained: model.trained,
            data,
            split,
            intake,
            normalization: options.normalization,
            notes,
        })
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

fn class_warning(outputs: usize, data: &Dataset) -> Option<String> {
    let labels = data.test.labels().unwrap_or_default();
    let reached = labels.iter().max().map_or(0, |&label| label as usize + 1);
    // A small sample of numbered classes may simply lack the last ones.
    let is_known = !data.classes.is_empty() || reached > outputs || labels.len() >= 10 * outputs;
    let classes = reached.max(data.classes.len());
    (is_known && classes != outputs).then(|| {
        format!("warning: {} has {classes} classes, but the model has {outputs} outputs, so the accuracy may mean nothing. List the model's classes in its own order (--classes)", data.name)
    })
}

fn checkpoint_notes(trained: &Trained, data: &Dataset) -> impl Iterator<Item = String> {
    let unfinished = trained.unfinished.map(|run| {
        let how = match run.diverged {
            true => format!("diverged after {} steps", run.steps),
            false => format!("had taken {} of its {} steps", run.steps, run.planned_steps),
        };
        format!("warning: this checkpoint is not fully trained: its run {how}")
    });
    let is_moved = |(label, name): (usize, &String)| {
        trained.classes.contains(name) && trained.classes.get(label) != Some(name)
    };
    let order = data.classes.iter().enumerate().any(is_moved).then(|| {
        format!(
            "warning: {} numbers its classes otherwise than the data that the model was trained on. List them in the model's order (--classes)",
            data.name
        )
    });
    unfinished.into_iter().chain(order)
}
