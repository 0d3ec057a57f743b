//! A model with its data, and what has been worked out about them so far.

use std::{num::NonZeroUsize, rc::Rc};

use clipscope_experiment::{ModelInfo, QuantizeReport, QuantizeRequest};
use clipscope_formats::{Dataset, Export, Fitted, Interface, Model, Trained, write_onnx};
use clipscope_model::{Network, Normalization, Plan, Preprocessing, Settings, Signedness};

use crate::{
    Device, Error, Intake, Monitor,
    cache::Caches,
    intake,
    job::{Job, Stage},
    normalize::Chosen,
    split::Split,
};

#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct DataOptions {
    /// The most samples to calibrate on: 1,000 by default.
    pub calibration: NonZeroUsize,
    /// Takes the place of the training split.
    pub calibration_data: Option<Rc<Dataset>>,
    /// Image files are brought to the model's size by any step that is left out.
    pub preprocessing: Preprocessing,
    /// If absent, the usual ones are tried on the calibration samples.
    pub normalization: Option<Normalization>,
}

impl Default for DataOptions {
    fn default() -> Self {
        let calibration = const { NonZeroUsize::new(1000).unwrap() };
        Self {
            calibration,
            calibration_data: None,
            preprocessing: Preprocessing::default(),
            normalization: None,
        }
    }
}

impl DataOptions {
    /// Where these say nothing, a checkpoint's own apply.
    fn or_as(mut self, trained: Option<&Trained>) -> Self {
        if let Some(trained) = trained {
            let Preprocessing { resize, crop, bgr, .. } = self.preprocessing;
            if resize.is_none() && crop.is_none() {
                self.preprocessing = trained.preprocessing;
                self.preprocessing.bgr |= bgr;
            }
            self.normalization = self.normalization.or(trained.normalization.clone());
        }
        self
    }
}

/// A model that is known to fit its data.
pub(crate) struct Subject {
    pub(crate) name: String,
    /// Without its graph, which would keep a second copy of the weights.
    pub(crate) network: Network,
    pub(crate) interface: Interface,
    pub(crate) architecture: Option<String>,
    pub(crate) trained: Option<Trained>,
    pub(crate) data: Rc<Dataset>,
    pub(crate) split: Split,
    pub(crate) intake: Intake,
    pub(crate) normalization: Option<Normalization>,
    /// What was assumed about the model and the data.
    pub(crate) notes: Vec<String>,
}

impl Subject {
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

pub struct Workbench {
    subject: Subject,
    caches: Caches,
}

impl Workbench {
    pub fn open(model: &Model, data: Rc<Dataset>, options: DataOptions) -> Result<Self, Error> {
        Self::new(model.name(), Self::fit(model, &data, &options)?, data, options)
    }

    /// Fits a model to the size that these images have after their preprocessing.
    pub fn fit(model: &Model, data: &Dataset, options: &DataOptions) -> Result<Fitted, Error> {
        intake::fit(model, data, options.clone().or_as(model.trained()).preprocessing)
    }

    pub fn new(name: &str, model: Fitted, data: Rc<Dataset>, options: DataOptions) -> Result<Self, Error> {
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
        let split = Split::new(&data, &options, model.trained.as_ref().and_then(|trained| trained.split_of))?;
        let subject = Subject {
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
        };
        Ok(Self { subject, caches: Caches::default() })
    }

    pub fn network(&self) -> &Network {
        &self.subject.network
    }

    pub fn model_info(&self) -> ModelInfo {
        self.subject.model_info()
    }

    /// What a checkpoint was trained with.
    pub fn trained(&self) -> Option<&Trained> {
        self.subject.trained.as_ref()
    }

    /// What was assumed about the model and the data.
    pub fn notes(&self) -> &[String] {
        &self.subject.notes
    }

    /// The one that was given, or else the one that does best, with a note that says so.
    pub async fn normalization(
        &mut self,
        device: &mut Device,
        monitor: &mut impl Monitor,
    ) -> Result<(Normalization, Option<String>), Error> {
        let choose = async |device: &Device| {
            let mut job = self.job(device, monitor, None);
            job.choose_normalization().await?;
            let Chosen { normalization, note } = job.normalization().clone();
            Ok((normalization, note))
        };
        device.with_fallback(choose).await
    }

    pub fn intake(&self) -> Intake {
        self.subject.intake
    }

    /// Calibrates, scores and analyses as asked. Whatever an earlier call worked out is reused.
    pub async fn quantize(
        &mut self,
        device: &mut Device,
        request: &QuantizeRequest,
        monitor: &mut impl Monitor,
    ) -> Result<QuantizeReport, Error> {
        device
            .with_fallback(async |device: &Device| {
                self.job(device, monitor, request.limit).report(request).await
            })
            .await
    }

    /// The plan that [`Workbench::quantize`] scores with these settings, and the normalization that it is for.
    pub async fn calibrate(
        &mut self,
        device: &mut Device,
        settings: &Settings,
        monitor: &mut impl Monitor,
    ) -> Result<(Plan, Normalization), Error> {
        let calibrate = async |device: &Device| {
            let mut job = self.job(device, monitor, None);
            job.choose_normalization().await?;
            job.begin("Calibrating", 1);
            Ok((job.plan(settings).await?, job.normalization().normalization.clone()))
        };
        device.with_fallback(calibrate).await
    }

    /// The model that [`Workbench::quantize`] scores with these settings, as an ONNX file. Its metadata
    /// records the preprocessing, the settings and the classes.
    pub async fn export(
        &mut self,
        device: &mut Device,
        settings: &Settings,
        mut export: Export,
        monitor: &mut impl Monitor,
    ) -> Result<Vec<u8>, Error> {
        let (plan, Normalization { mean, std }) = self.calibrate(device, settings, monitor).await?;
        let Subject { name, network, interface, data, intake, .. } = &self.subject;
        let Preprocessing { resize, crop, bgr, .. } = intake.preprocessing(&data.test);
        // Images that came normalized do not tell how they were.
        let (mean, std) = (!data.test.are_normalized()).then_some((mean, std)).unzip();
        let records = [
            (
                "preprocessing",
                serde_json::json!({ "resize": resize, "crop": crop, "bgr": bgr, "mean": mean, "std": std }),
            ),
            ("settings", serde_json::json!(settings)),
            ("classes", serde_json::json!(data.classes)),
        ];
        export.metadata.extend(records.map(|(key, value)| (format!("clipscope.{key}"), value.to_string())));
        export.signed_activations |= settings.activations == Signedness::Signed;
        write_onnx(network, interface, &plan, &export).map_err(Error::in_file(name))
    }

    fn job<'a, M>(&'a mut self, device: &'a Device, monitor: &'a mut M, limit: Option<usize>) -> Job<'a, M> {
        let Self { subject, caches } = self;
        if caches.device != device.id() {
            *caches = Caches { device: device.id(), ..Caches::default() };
        }
        let scored = &subject.split.scored;
        let scored = &scored[..limit.map_or(scored.len(), |limit| limit.clamp(1, scored.len()))];
        Job { subject, caches, device, monitor, scored, float_classes: Vec::new(), stage: Stage::default() }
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
    let unfinished = trained
        .unfinished
        .as_ref()
        .map(|how| format!("warning: this checkpoint is not fully trained: its run {how}"));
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
