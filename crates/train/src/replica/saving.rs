//! What the first worker does for all: finding static clips, saving, and scoring the result in integers.

use clipscope_dist::Shard;
use clipscope_engine::{Cancelled, DataOptions, Monitor, Workbench};
use clipscope_experiment::{DeviceChoice, DeviceKind, QuantizeRequest, Report, Status, TrainReport};
use clipscope_formats::Checkpoint;
use clipscope_model::Plan;

use super::Replica;
use crate::{
    Stage, TrainError,
    clips::{self, NodeClips},
    net::Mode,
    stop::Stop,
};

/// Static activation clips are the mean over this many batches, as in the paper's E.3.
const STATIC_BATCHES: usize = 5;
/// Those are global batches, so that the number of workers decides nothing, but no larger than one device can take.
const LARGEST_STATIC_BATCH: usize = 128;
/// Dynamic clips are frozen as their mean over the batches that hold this many training images.
const FREEZING_SAMPLES: usize = 1000;

impl Replica<'_> {
    pub(crate) fn find_static_clips(&mut self) -> Result<(), Stop> {
        if self.is_static() && self.group().is_leader() && self.run.progress.static_clips.is_empty() {
            let batch = self.report().recipe.global_batch().min(LARGEST_STATIC_BATCH);
            self.run.progress.static_clips = self.mean_clips(STATIC_BATCHES, batch, Mode::Calibrate)?;
        }
        Ok(())
    }

    pub(crate) fn share_static_clips(&mut self) -> Result<(), Stop> {
        if !self.is_static() {
            return Ok(());
        }
        let json =
            self.group().announce(serde_json::json!(self.run.progress.static_clips).to_string().into())?;
        let clips: Option<Vec<NodeClips>> = serde_json::from_slice(&json).ok();
        let misfit = || {
            TrainError::Input(
                "the checkpoint's static clips are damaged. Start a new run from it with --init".into(),
            )
        };
        Ok(clips.and_then(|clips| self.learner.fix_clips(&clips)).ok_or_else(misfit)?)
    }

    /// Every checkpoint deploys, so each has its clips frozen.
    pub(super) fn save(&mut self) -> Result<(), Stop> {
        if self.duties.saving.is_none() {
            return Ok(());
        }
        let ([parameters, momentum], mut model) = (self.learner.weights()??, self.run.saved.model.clone());
        parameters.into_iter().for_each(|parameter| model.graph.insert(parameter));
        let folded = model.graph.fold_traced()?;
        if let (Some(qat), Some(trained)) = (self.report().quantization.clone(), &mut model.trained) {
            let batch = self.report().recipe.batch;
            let clips = if qat.is_static {
                self.run.progress.static_clips.clone()
            } else {
                self.mean_clips(FREEZING_SAMPLES.div_ceil(batch), batch, Mode::Test)?
            };
            let settings =
                trained.settings.insert(clips::frozen(&qat.settings, &model.graph, &folded, clips));
            Plan::place(&folded.network, settings)?;
        }
        model.network = folded.network;
        (self.run.saved.model, self.run.saved.momentum) = (model, momentum);
        Ok(self.write()?)
    }

    pub(super) fn finish(&mut self) -> Result<(), Stop> {
        if self.duties.saving.is_some() {
            self.run.progress.report.integer_accuracy = self.score_integers()?;
        }
        self.run.progress.report.status = Status::Finished;
        self.run.saved.momentum.clear();
        Ok(self.write()?)
    }

    /// The checkpoint comes first and holds the report too, so a kill between the two files loses nothing.
    pub(super) fn write(&mut self) -> Result<(), TrainError> {
        let Some((folder, _)) = self.duties.saving else { return Ok(()) };
        let TrainReport { status, steps, .. } = self.run.progress.report;
        if let Some(trained) = &mut self.run.saved.model.trained {
            trained.unfinished = match status {
                Status::Finished => None,
                Status::Diverged => Some(format!("diverged after {steps} steps")),
                _ => Some(format!(
                    "had taken {steps} of its {} steps",
                    self.run.progress.report.planned_steps()
                )),
            };
        }
        self.run.saved.progress = serde_json::json!(self.run.progress);
        clipscope_store::write(&folder.path().join(Checkpoint::FILE_NAME), &self.run.saved.to_bytes())?;
        folder.save_report(Report::Train(self.report().clone().into()))
    }

    fn is_static(&self) -> bool {
        self.report().quantization.as_ref().is_some_and(|qat| qat.is_static)
    }

    /// Over the first batches of the training split.
    fn mean_clips(&mut self, batches: usize, batch: usize, mode: Mode) -> Result<Vec<NodeClips>, Stop> {
        let batches = self.train.in_order(batches.saturating_mul(batch), batch, Shard::WHOLE);
        let clips = batches.map(|batch| Ok(self.learner.clips(batch?, mode)?));
        Ok(clips::mean(&clips.collect::<Result<Vec<_>, Stop>>()?))
    }

    /// Scores the checkpoint as `clipscope quantize` does.
    fn score_integers(&mut self) -> Result<Option<f64>, Stop> {
        struct Relay<'a, 'b>(&'a mut Replica<'b>);
        impl Monitor for Relay<'_, '_> {
            async fn checkpoint(&mut self, _: clipscope_experiment::Progress) -> Result<(), Cancelled> {
                self.0.tell(Stage::ScoringIntegers)
            }
        }
        let TrainReport { quantization: Some(qat), model, device, .. } = self.report() else {
            return Ok(None);
        };
        let mut request = QuantizeRequest::default();
        request.settings = qat.settings.clone();
        // Every clip is given, so calibration decides nothing.
        let mut options = DataOptions::default();
        options.calibration = std::num::NonZeroUsize::MIN;
        let mut workbench =
            Workbench::new(&model.name, self.run.saved.model.clone(), self.run.data.clone().into(), options)?;
        let choice = if device.kind == DeviceKind::Gpu { DeviceChoice::Auto } else { DeviceChoice::Cpu };
        let score = async {
            let mut device = clipscope_engine::Device::open(choice).await?;
            workbench.quantize(&mut device, &request, &mut Relay(self)).await
        };
        Ok(pollster::block_on(score)?.run.score.accuracy)
    }
}
