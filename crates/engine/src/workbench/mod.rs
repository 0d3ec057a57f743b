//! A model with its data, and what has been worked out about them so far.

mod distilling;

use std::sync::Arc;

use clipscope_experiment::{LayerLoss, ModelInfo, Original, QuantizeReport, QuantizeRequest};
use clipscope_formats::{BuiltModel, Dataset, ExportOptions, Model, Trained};
use clipscope_model::{Network, Normalization, Note, Plan, Settings};
use clipscope_quant::Cpu;

pub use self::distilling::Distilling;
use crate::{
    DataOptions, Device, Error, Monitor, Preprocessor, Unwatched,
    cache::Caches,
    context::Context,
    export::{Export, export},
    original, passes,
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

    /// As [`Workbench::quantize`], for a file that came quantized. It is measured against `original`, which has its float
    /// model and the same samples, and the report also tells what the request's settings make of that.
    pub async fn quantize_beside(
        &mut self,
        original: &mut Self,
        device: &mut Device,
        request: &QuantizeRequest,
        monitor: &mut impl Monitor,
    ) -> Result<QuantizeReport, Error> {
        original::check(&self.workload, &original.workload)?;
        let mut bare = QuantizeRequest::default();
        (bare.settings, bare.limit) = (request.settings.clone(), request.limit);
        let instead = original.quantize(device, &bare, monitor).await?;
        let (plan, _) = original.calibrate(device, &request.settings, monitor).await?;
        (self.workload.original, self.caches) = (Some(original.network().clone()), Caches::default());
        let mut report = self.quantize(device, request, monitor).await?;
        let layers = async |device: &Device| {
            original::layers(&mut self.context(device, monitor, request.limit), original.network(), &plan)
                .await
        };
        let mut layers = device.with_fallback(layers).await?;
        layers.extend(report.run.outputs.iter().zip(&instead.run.outputs).map(|(own, ours)| LayerLoss {
            name: format!("the output {}", own.name),
            file_db: own.snr_db,
            instead_db: ours.snr_db,
        }));
        report.analyses.original = Some(Original { name: instead.model.name, instead: instead.run, layers });
        Ok(report)
    }

    /// The model that [`Workbench::quantize`] scores with these settings, as the file of their target: ONNX by default.
    /// Its metadata records the preprocessing, the settings and the classes.
    pub async fn export(
        &mut self,
        device: &mut Device,
        settings: &Settings,
        options: ExportOptions,
        monitor: &mut impl Monitor,
    ) -> Result<Vec<u8>, Error> {
        Ok(self.export_as("model", device, settings, options, monitor).await?.bytes)
    }

    /// As [`Workbench::export`], with all that a C file needs. That includes `STEM.h`, and its names start with the stem.
    pub async fn export_as(
        &mut self,
        stem: &str,
        device: &mut Device,
        settings: &Settings,
        options: ExportOptions,
        monitor: &mut impl Monitor,
    ) -> Result<Export, Error> {
        if self.workload.quantized.is_some() {
            return Err(original::is_fixed(&self.workload));
        }
        self.check_guesses(device, monitor).await?;
        let (plan, _) = self.calibrate(device, settings, monitor).await?;
        export(&self.workload, &plan, settings, stem, options)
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
