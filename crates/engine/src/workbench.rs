//! A model with its data, and what has been worked out about them so far.

use std::sync::Arc;

use clipscope_experiment::{ModelInfo, QuantizeReport, QuantizeRequest};
use clipscope_formats::{BuiltModel, CFiles, Dataset, ExportOptions, Model, Trained, write_c, write_onnx};
use clipscope_model::{Network, Normalization, Note, Plan, Preprocessing, Settings, Signedness};
use clipscope_quant::Cpu;
use serde_json::json;

use crate::{
    DataOptions, Device, Error, Monitor, Preprocessor, Unwatched,
    cache::Caches,
    context::Context,
    passes,
    progress::Tracker,
    report::report,
    settle::{Settled, Source, settle},
    workload::Workload,
};

/// A model with its data. It keeps what its jobs work out, a cancelled one too, so that a change of settings costs
/// only what it changes. A job on another device starts afresh.
pub struct Workbench {
    workload: Workload,
    caches: Caches,
}

impl Workbench {
    /// Builds the model for the size that the images have after their preprocessing, and chooses the samples that
    /// calibrate and those that are scored. No sample does both.
    ///
    /// What neither the options nor the files say is settled by running the float model, on the CPU. Where that
    /// leaves the result in doubt, the error is an [`Error::Question`].
    pub fn open(model: &Model, data: Arc<Dataset>, options: DataOptions) -> Result<Self, Error> {
        Self::settle_now(Source::Model(model), &data, options)
    }

    /// As [`Workbench::open`], for a model whose size is settled. Reports and errors call it `name`.
    pub fn new(
        name: &str,
        model: BuiltModel,
        data: Arc<Dataset>,
        options: DataOptions,
    ) -> Result<Self, Error> {
        Self::settle_now(Source::Built(name, &model), &data, options)
    }

    fn settle_now(source: Source, data: &Arc<Dataset>, options: DataOptions) -> Result<Self, Error> {
        let device = Device::cpu(Cpu::Simd);
        Self::of(pollster::block_on(settle(source, data, options, false, &device, &mut Unwatched))?)
    }

    pub fn of(settled: Settled) -> Result<Self, Error> {
        Ok(Self { workload: Workload::new(settled)?, caches: Caches::default() })
    }

    /// The data as the model gets it: its labels are the model's outputs.
    pub fn data(&self) -> &Arc<Dataset> {
        &self.workload.data
    }

    /// The float network, which the plans of [`Workbench::calibrate`] are for.
    pub fn network(&self) -> &Network {
        &self.workload.network
    }

    /// The model as a report describes it.
    pub fn model_info(&self) -> ModelInfo {
        self.workload.model_info()
    }

    pub fn calibration_samples(&self) -> usize {
        self.workload.split.calibration.len()
    }

    /// What a checkpoint was trained with.
    pub fn trained(&self) -> Option<&Trained> {
        self.workload.trained.as_ref()
    }

    /// What was assumed about the model and the data.
    pub fn notes(&self) -> &[Note] {
        &self.workload.notes
    }

    /// Asks what [`Workbench::export`] would: it fails if a guess was made that would cost the export accuracy.
    pub async fn check_guesses(
        &mut self,
        device: &mut Device,
        monitor: &mut impl Monitor,
    ) -> Result<(), Error> {
        device
            .with_fallback(async |device: &Device| {
                passes::check_guesses(&mut self.context(device, monitor, None)).await
            })
            .await?;
        self.workload.doubt = None;
        Ok(())
    }

    pub fn preprocessor(&self) -> Preprocessor {
        self.workload.preprocessor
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
                report(&mut self.context(device, monitor, request.limit), request).await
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
            let mut cx = self.context(device, monitor, None);
            Ok((passes::quantize(&mut cx, settings).await?.plan, cx.workload.applied_normalization()))
        };
        device.with_fallback(calibrate).await
    }

    /// The model that [`Workbench::quantize`] scores with these settings, as an ONNX file. Its metadata
    /// records the preprocessing, the settings and the classes.
    pub async fn export(
        &mut self,
        device: &mut Device,
        settings: &Settings,
        mut export: ExportOptions,
        monitor: &mut impl Monitor,
    ) -> Result<Vec<u8>, Error> {
        let (plan, records) = self.for_export(device, settings, monitor).await?;
        let Workload { name, network, interface, .. } = &self.workload;
        export.metadata.extend(records.map(|(key, value)| (format!("clipscope.{key}"), value)));
        export.signed_activations |= settings.activations == Signedness::Signed;
        write_onnx(network, interface, &plan, &export).map_err(Error::in_file(name))
    }

    /// As [`Workbench::export`], as `STEM.c` and `STEM.h`. The header tells the preprocessing and the classes.
    pub async fn export_c(
        &mut self,
        device: &mut Device,
        settings: &Settings,
        stem: &str,
        monitor: &mut impl Monitor,
    ) -> Result<CFiles, Error> {
        let (plan, [preprocessing, _, classes]) = self.for_export(device, settings, monitor).await?;
        let remarks = [preprocessing, classes].map(|(key, value)| format!("Its {key}: {value}"));
        write_c(&self.workload.network, &plan, stem, &remarks).map_err(Error::in_file(&self.workload.name))
    }

    /// The plan, and the preprocessing, the settings and the classes as JSON.
    async fn for_export(
        &mut self,
        device: &mut Device,
        settings: &Settings,
        monitor: &mut impl Monitor,
    ) -> Result<(Plan, [(&'static str, String); 3]), Error> {
        self.check_guesses(device, monitor).await?;
        let (plan, Normalization { mean, std }) = self.calibrate(device, settings, monitor).await?;
        let Workload { data, preprocessor, .. } = &self.workload;
        let Preprocessing { white, alpha, resize, interpolation, pad, crop, bgr, .. } =
            preprocessor.preprocessing(&data.test);
        // Images that came normalized do not tell how they were.
        let (mean, std) = (!data.test.are_normalized()).then_some((mean, std)).unzip();
        let mut steps = json!({ "resize": resize, "crop": crop, "bgr": bgr, "mean": mean, "std": std });
        let rare = [
            ("white", json!(white)),
            ("alpha", json!(alpha)),
            ("interpolation", json!(interpolation)),
            ("pad", json!(pad)),
        ];
        rare.into_iter().filter(|step| !step.1.is_null()).for_each(|(key, value)| steps[key] = value);
        let records =
            [("preprocessing", steps), ("settings", json!(settings)), ("classes", json!(data.classes))];
        Ok((plan, records.map(|(key, value)| (key, value.to_string()))))
    }

    fn context<'a, M: Monitor>(
        &'a mut self,
        device: &'a Device,
        monitor: &'a mut M,
        limit: Option<usize>,
    ) -> Context<'a, M> {
        let Self { workload, caches } = self;
        if caches.device != device.id() {
            *caches = Caches { device: device.id(), ..Caches::default() };
        }
        let scored = workload.scored(limit, device.host());
        Context { workload, device, caches, progress: Tracker::new(monitor), scored }
    }
}
