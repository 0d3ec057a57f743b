//! How a run starts: from an architecture, from a model, or from where it stopped.

use std::{hash::Hasher, path::Path, rc::Rc, sync::Arc};

use clipscope_engine::{DataOptions, Intake, Unwatched, Workbench, training_splits};
use clipscope_experiment::{DeviceKind, ModelInfo, Qat, Recipe, Status, TrainData, TrainReport, words};
use clipscope_formats::{Checkpoint, Dataset, Fitted, Images, Model, Trained};
use clipscope_model::{Architecture, Network, Normalization};
use clipscope_quant::{Cpu, Method};
use fnv::FnvHasher;

use crate::{Device, Run, TrainError, device, feed::Feed, fresh, loss::Tally, run::Progress};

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
    /// Kept in the checkpoint for the caller, as [`SavedRun::origin`].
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
    pub fn new(start: Start, data: &Dataset, options: Options, device: &Device) -> Result<Self, TrainError> {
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
        let report = TrainReport {
            model: ModelInfo {
                name: name.clone(),
                architecture: model.architecture.clone(),
                input: network.input_shape(),
                classes: network.classes(),
                weights: network.weight_count(),
            },
            parameters: 0,
            init: (!is_from_scratch).then_some(name),
            quantization: options.quantization,
            recipe: options.recipe,
            seed: options.seed,
            data: TrainData {
                name: data.name.clone(),
                train_images: train_split(&data).count(),
                test_images: data.test.count(),
                preprocessing,
                normalization: normalization.clone(),
            },
            device: device.info().clone(),
            machine: device::machine(),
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
        let checkpoint = Checkpoint { model, momentum: Vec::new(), progress: serde_json::Value::Null };
        Self::assemble(checkpoint, progress, data, workbench.intake(), device)
    }

    fn assemble(
        saved: Checkpoint,
        mut progress: Progress,
        data: Rc<Dataset>,
        intake: Intake,
        device: &Device,
    ) -> Result<Self, TrainError> {
        let report = &mut progress.report;
        let refuse = |cause: String| TrainError::Input(format!("{}: {cause}", report.model.name));
        let (network, classes) = (&saved.model.network, class_count(&data));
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
        check_memory(network, report, device).map_err(refuse)?;
        let learner = device.learner(&saved, report).map_err(|error| refuse(error.to_string()))?;
        report.parameters = learner.parameters();
        let feed = |images: &Images| Feed {
            images: Arc::new(images.clone()),
            intake,
            shape: network.input_shape(),
            normalization: report.data.normalization.clone(),
            batch: report.recipe.batch,
        };
        let (train, test) = (feed(train_split(&data)), feed(&data.test));
        Ok(Self { learner, saved, progress, data, train, test })
    }
}

/// A run as its folder holds it.
#[derive(Debug)]
pub struct SavedRun {
    checkpoint: Checkpoint,
    progress: Progress,
}

impl SavedRun {
    /// `None` if the folder has no checkpoint.
    pub fn read(folder: &Path) -> Result<Option<Self>, TrainError> {
        let path = folder.join(Checkpoint::FILE_NAME);
        if !path.exists() {
            return Ok(None);
        }
        let mut checkpoint = Checkpoint::read(&clipscope_store::read(&path)?)?;
        let damaged = |cause: &dyn std::fmt::Display| {
            let way_out = "Start a new run from its weights with --init";
            TrainError::Input(format!(
                "{}: its record of the run is damaged ({cause}). {way_out}",
                path.display()
            ))
        };
        let progress: Progress =
            serde_json::from_value(checkpoint.progress.take()).map_err(|error| damaged(&error))?;
        let report = &progress.report;
        check_recipe(&report.recipe).map_err(|error| damaged(&error))?;
        report
            .data
            .normalization
            .check(checkpoint.model.network.input_shape().channels)
            .map_err(|error| damaged(&error))?;
        let into_epoch =
            report.steps.checked_sub(report.epochs.len().saturating_mul(report.steps_per_epoch()));
        if into_epoch.is_none_or(|steps| steps > report.steps_per_epoch()) {
            return Err(damaged(&"its steps do not match its epochs"));
        }
        Ok(Some(Self { checkpoint, progress }))
    }

    pub fn report(&self) -> &TrainReport {
        &self.progress.report
    }

    /// What [`Options::origin`] was.
    pub fn origin(&self) -> &serde_json::Value {
        &self.progress.origin
    }

    /// Returns the data as the run splits it, unless it is not what the run started with.
    pub fn check_data(
        &self,
        data: &Dataset,
        train_limit: Option<usize>,
        test_limit: Option<usize>,
    ) -> Result<Dataset, TrainError> {
        let data = training_splits(data, train_limit, test_limit)?;
        if digest(&data)? != self.progress.data_digest {
            return Err(TrainError::Input(format!(
                "{}: these are not the images that the run started with. Give those, or start a new run in another folder",
                data.name
            )));
        }
        Ok(data)
    }

    /// The limits must be those that the run started with.
    pub fn resume(
        mut self,
        data: &Dataset,
        train_limit: Option<usize>,
        test_limit: Option<usize>,
        device: &Device,
    ) -> Result<Run, TrainError> {
        let data = Rc::new(self.check_data(data, train_limit, test_limit)?);
        let (report, now) = (&mut self.progress.report, device.info());
        if report.device.to_string() != now.to_string() {
            report.notes.push(format!(
                "the run moved from {} to {now} at step {}, so its last digits differ from an unbroken run's",
                report.device, report.steps
            ));
        }
        (report.device, report.machine, report.status) = (now.clone(), device::machine(), Status::Running);
        let workbench = Workbench::new(
            &report.model.name,
            self.checkpoint.model.clone(),
            data.clone(),
            DataOptions::default(),
        )?;
        Run::assemble(self.checkpoint, self.progress, data, workbench.intake(), device)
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

fn train_split(data: &Dataset) -> &Images {
    data.train.as_ref().expect("`training_splits` gives both")
}

fn class_count(data: &Dataset) -> usize {
    let labels = data.train.iter().chain([&data.test]).flat_map(|images| images.labels().unwrap_or_default());
    labels.map(|&label| label as usize + 1).fold(data.classes.len(), usize::max)
}

/// Of every label, and of each split's first and last image.
fn digest(data: &Dataset) -> Result<String, TrainError> {
    let mut hasher = FnvHasher::default();
    for images in [train_split(data), &data.test] {
        images.labels().unwrap_or_default().iter().for_each(|label| hasher.write(&label.to_le_bytes()));
        for index in [0, images.count() - 1] {
            hasher.write(&images.picture(index)?.into_bytes());
        }
    }
    Ok(format!("{:016x}", hasher.finish()))
}

fn check_recipe(recipe: &Recipe) -> Result<(), TrainError> {
    let is_finite_from_zero = |figure: f64| figure.is_finite() && figure >= 0.0;
    let rules = [
        (recipe.epochs > 0, "--epochs", "at least 1"),
        (recipe.batch > 0, "--batch", "at least 1"),
        (recipe.step_epochs > 0, "--step-epochs", "at least 1"),
        (is_finite_from_zero(recipe.lr), "--lr", "a number of at least 0"),
        ((0.0..1.0).contains(&recipe.momentum), "--momentum", "at least 0 and below 1"),
        (is_finite_from_zero(recipe.weight_decay), "--weight-decay", "a number of at least 0"),
        (is_finite_from_zero(recipe.warmup), "--warmup", "a number of epochs, at least 0"),
        (
            recipe.dropout.is_none_or(|share| (0.0..1.0).contains(&share)),
            "--dropout",
            "at least 0 and below 1",
        ),
    ];
    let broken = rules.into_iter().find(|rule| !rule.0);
    broken.map_or(Ok(()), |(_, flag, rule)| Err(TrainError::Input(format!("{flag} must be {rule}"))))
}

/// Backward needs each layer's input, and something the size of its output, so a step takes at least this much.
fn check_memory(network: &Network, report: &TrainReport, device: &Device) -> Result<(), String> {
    let per_image: u64 = network
        .layers()
        .map(|(_, layer)| 4 * (layer.conv.input.size() + layer.conv.output.size()) as u64)
        .sum();
    let batch = report.recipe.batch.min(report.data.train_images) as u64;
    match device::memory().filter(|_| device.info().kind == DeviceKind::Cpu) {
        Some(memory) if per_image * batch > memory => Err(format!(
            "a batch of {batch} needs over {}, and this machine has {}. Try --batch {}",
            words::bytes((per_image * batch) as usize),
            words::bytes(memory as usize),
            1u64 << (memory / 3 / per_image).max(1).ilog2()
        )),
        _ => Ok(()),
    }
}

fn static_warning(qat: &Qat, network: &Network, is_from_scratch: bool) -> Option<String> {
    let is_depthwise = network
        .layers()
        .any(|(_, layer)| layer.conv.groups > 1 && layer.conv.groups == layer.conv.input.channels);
    let why = match (is_depthwise, is_from_scratch) {
        (true, _) => {
            "static clips tend to fail on depthwise models such as this: Sakr et al. retrain MobileNet-V2 at 4 bits to 0.66% with them, and to 69.32% with dynamic ones (their Table 3)"
        }
        (_, true) => "static clips are fixed on the untrained weights, which training soon outgrows",
        _ => return None,
    };
    qat.is_static.then(|| format!("warning: {why}. Leave out --static"))
}
