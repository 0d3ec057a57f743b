//! How a run starts: from an architecture, or from a model.

use std::rc::Rc;

use clipscope_engine::{DataOptions, Intake, Unwatched, Workbench, training_splits};
use clipscope_experiment::{Qat, Recipe, Status, TrainData, TrainReport};
use clipscope_formats::{Checkpoint, Dataset, Fitted, Images, Model, Trained};
use clipscope_model::{Architecture, Normalization};
use clipscope_quant::{Cpu, Method};

use crate::{
    Hardware, Run, TrainError,
    checks::{check_memory, check_recipe, static_warning},
    fresh,
    loss::Tally,
    resume::digest,
    run::Progress,
};

/// Labels that are numbers make as many classes as the largest needs.
const MOST_CLASSES: usize = 1 << 15;

/// The weights that a run starts with.
#[derive(Debug)]
#[non_exhaustive]
pub enum Start {
    /// Drawn from the seed.
    Scratch(Architecture),
    From(Model),
}

#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Options {
    pub recipe: Recipe,
    /// `None` trains in full precision.
    pub quantization: Option<Qat>,
    pub seed: u64,
    /// Uses only the first so many images of each split.
    pub train_limit: Option<usize>,
    pub test_limit: Option<usize>,
    /// From scratch, the default normalization is 0.5 and 0.5, and ImageNet's is averaged for grey images.
    pub data: DataOptions,
    /// Kept in the checkpoint for the caller, as [`crate::SavedRun::origin`].
    pub origin: serde_json::Value,
}

impl Options {
    /// Refuses what is wrong whatever the model and the data.
    pub fn check(&self) -> Result<(), TrainError> {
        match self.quantization.as_ref().filter(|qat| !qat.is_static).map(|qat| qat.settings.method) {
            None | Some(Method::Max | Method::Octav) => check_recipe(&self.recipe),
            Some(method) => Err(TrainError::Input(format!(
                "{method} can only fix clips before training. Add --static, or use octav or max"
            ))),
        }
    }
}

impl Run {
    pub fn new(
        start: Start,
        data: &Dataset,
        options: Options,
        hardware: &Hardware,
    ) -> Result<Self, TrainError> {
        options.check()?;
        let (classes, split_of) = (class_count(data), data.train.is_none().then(|| data.test.count()));
        let data = Rc::new(training_splits(data, options.train_limit, options.test_limit)?);
        let mut data_options = options.data;
        let (name, is_from_scratch, mut model) = match start {
            Start::Scratch(architecture) => (
                architecture.to_string(),
                true,
                untrained(architecture, classes, &data, &mut data_options, options.seed)?,
            ),
            Start::From(model) => {
                (model.name().to_owned(), false, Workbench::fit(&model, &data, &data_options)?)
            }
        };
        let mut workbench = Workbench::new(&name, model.clone(), data.clone(), data_options)?;
        let mut cpu = clipscope_engine::Device::cpu(Cpu::Simd);
        let (normalization, how) = pollster::block_on(workbench.normalization(&mut cpu, &mut Unwatched))?;
        let preprocessing = workbench.intake().preprocessing(&data.test);
        let network = &model.network;
        let static_warning =
            options.quantization.as_ref().and_then(|qat| static_warning(qat, network, is_from_scratch));
        let (mut recipe, images) = (options.recipe, train_split(&data).count());
        // The rate must not be scaled for images that there are not.
        if recipe.base_batch.is_some() {
            recipe.batch = recipe.batch.min(images.div_ceil(recipe.workers));
        }
        let report = TrainReport {
            model: workbench.model_info(),
            parameters: 0,
            init: (!is_from_scratch).then_some(name),
            quantization: options.quantization,
            recipe,
            seed: options.seed,
            data: TrainData {
                name: data.name.clone(),
                train_images: images,
                test_images: data.test.count(),
                preprocessing,
                normalization: normalization.clone(),
            },
            device: hardware.device_info().clone(),
            machine: hardware.host().machine.clone(),
            parallel: None,
            status: Status::Running,
            steps: 0,
            epochs: Vec::new(),
            integer_accuracy: None,
            layer_names: network.layers().map(|(index, _)| network.nodes()[index].name.clone()).collect(),
            probes: Vec::new(),
            notes: workbench.notes().iter().cloned().chain(how).chain(static_warning).collect(),
        };
        let normalization = (!data.test.are_normalized()).then_some(normalization);
        model.trained = Some(Trained {
            preprocessing,
            normalization,
            classes: data.classes.clone(),
            settings: None,
            split_of,
            unfinished: None,
        });
        let progress = Progress {
            report,
            origin: options.origin,
            data_digest: digest(&data)?,
            static_clips: Vec::new(),
            first_loss: None,
            epoch_so_far: Tally::default(),
            epoch_seconds: 0.0,
        };
        let saved = Checkpoint { model, momentum: Vec::new(), progress: serde_json::Value::Null };
        Self { saved, progress, data: Dataset::clone(&data) }.checked(hardware)
    }

    pub(crate) fn checked(self, hardware: &Hardware) -> Result<Self, TrainError> {
        let (Self { saved, data, .. }, report) = (&self, self.report());
        hardware.check_workers(report.recipe.workers)?;
        let refuse = |cause: String| TrainError::Input(format!("{}: {cause}", report.model.name));
        let (network, classes) = (&saved.model.network, class_count(data));
        if classes > network.classes() {
            return Err(refuse(format!(
                "it has {} outputs, but {} has {classes} classes. Give a model with an output for each class",
                network.classes(),
                data.name
            )));
        }
        if network.layers().next().is_none() {
            return Err(refuse(
                "it has no convolution or linear layer to train. Give a model with weights".into(),
            ));
        }
        check_memory(network, report, hardware).map_err(refuse)?;
        Ok(self)
    }
}

/// Also settles the normalization, since there is no trained one to search for.
fn untrained(
    architecture: Architecture,
    classes: usize,
    data: &Dataset,
    options: &mut DataOptions,
    seed: u64,
) -> Result<Fitted, TrainError> {
    let refuse = |cause: String| TrainError::Input(format!("{}: {cause}", data.name));
    if !(2..=MOST_CLASSES).contains(&classes) {
        return Err(refuse(format!(
            "its labels make {classes} classes. Give from 2 to {MOST_CLASSES}, numbered from 0"
        )));
    }
    let [largest_side, usual_side] = fresh::sides(architecture);
    let input = Intake::natural_input(train_split(data), options.preprocessing, largest_side, usual_side)?;
    let model = fresh::model(architecture, input, classes, seed).map_err(|error| {
        refuse(format!("{architecture} does not fit it: {error}. Choose another size (--resize) or model"))
    })?;
    let normalization = options.normalization.get_or_insert_with(Normalization::default);
    if *normalization == Normalization::imagenet() && input.channels != 3 {
        *normalization = Normalization::new(&[0.449], &[0.226]);
    }
    Ok(model)
}

pub(crate) fn train_split(data: &Dataset) -> &Images {
    data.train.as_ref().expect("`training_splits` gives both")
}

fn class_count(data: &Dataset) -> usize {
    let labels = data.train.iter().chain([&data.test]).flat_map(|images| images.labels().unwrap_or_default());
    labels.map(|&label| label as usize + 1).fold(data.classes.len(), usize::max)
}
