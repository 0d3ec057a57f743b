//! What the first worker does for all: finding static clips, saving, and scoring the result in integers.

use clipscope_dist::Shard;
use clipscope_engine::{Cancelled, Error, Monitor, Settled, Workbench};
use clipscope_experiment::{QuantizeRequest, Report, Status, TrainReport};
use clipscope_formats::{BuiltModel, Checkpoint};
use clipscope_model::Note;

use super::Replica;
use crate::{
    Stage, TrainError,
    clips::{self, NodeClips},
    feed::Batch,
    images::options_of,
    net::Mode,
    stop::Stop,
    task::Task,
};

/// Static activation clips are the mean over this many batches, as in the paper's E.3.
const STATIC_BATCHES: usize = 5;
const STATIC_BATCHES_OF_BERT: usize = 10;
/// Static clips come from global batches, so that the number of workers decides nothing. This limit keeps such a batch
/// within what one device can take.
const LARGEST_STATIC_BATCH: usize = 128;
/// Dynamic clips are frozen as their mean over the batches that hold this many training images.
const FREEZING_SAMPLES: usize = 1000;

impl Replica<'_> {
    pub(crate) fn find_static_clips(&mut self) -> Result<(), Stop> {
        if self.keeps_clips() && self.group().is_leader() && self.run.progress.static_clips.is_empty() {
            let batch = self.report().recipe.global_batch().min(LARGEST_STATIC_BATCH);
            self.run.progress.static_clips = match self.run.task {
                Task::Images { .. } => self.first_clips(STATIC_BATCHES, batch, Mode::Calibrate)?,
                Task::Questions { .. } => {
                    self.mean_clips(self.train.spaced(STATIC_BATCHES_OF_BERT, batch), Mode::Calibrate)?
                }
            };
        }
        Ok(())
    }

    pub(crate) fn share_static_clips(&mut self) -> Result<(), Stop> {
        if !self.keeps_clips() {
            return Ok(());
        }
        let json =
            self.group().announce(serde_json::json!(self.run.progress.static_clips).to_string().into())?;
        let clips: Option<Vec<NodeClips>> = serde_json::from_slice(&json).ok();
        let misfit = || {
            let answer = Note::advice("Start a new run from it").give("init");
            TrainError::asking("the checkpoint's static clips are damaged", [answer])
        };
        let is_static = self.report().quantization.as_ref().is_some_and(|qat| qat.is_static);
        self.learns_clips = !is_static;
        Ok(clips.and_then(|clips| self.learner.fix_clips(&clips, is_static)).ok_or_else(misfit)?)
    }

    pub(super) fn save(&mut self) -> Result<(), Stop> {
        if self.duties.saving.is_none() {
            return Ok(());
        }
        let ([parameters, momentum], mut task) = (self.learner.weights()??, self.run.task.clone());
        if self.learns_clips {
            let clips = self.learner.own_clips()?;
            if !clips
                .iter()
                .flat_map(|node| node.weights.iter().chain(&node.inputs))
                .all(|clip| clip.is_finite())
            {
                return Err(Stop::Diverged("a learned clip was no longer finite".into()));
            }
            self.run.progress.static_clips = clips;
        }
        match &mut task {
            Task::Images { model, .. } => {
                parameters.into_iter().for_each(|parameter| model.graph.insert(parameter));
                self.freeze(model)?;
            }
            Task::Questions { model, .. } => {
                parameters.into_iter().for_each(|parameter| model.insert(parameter))
            }
        }
        (self.run.task, self.run.momentum) = (task, momentum);
        Ok(self.write()?)
    }

    /// Any checkpoint of a graph can be exported, which needs fixed clips, so each save freezes them.
    fn freeze(&mut self, model: &mut BuiltModel) -> Result<(), Stop> {
        let folded = model.graph.fold_traced()?;
        if let (Some(qat), Some(trained)) = (self.report().quantization.clone(), &mut model.trained) {
            let batch = self.report().recipe.batch;
            let clips = if self.keeps_clips() {
                self.run.progress.static_clips.clone()
            } else {
                self.first_clips(FREEZING_SAMPLES.div_ceil(batch), batch, Mode::Test)?
            };
            trained.plan = Some(clips::frozen(&qat.settings, &model.graph, &folded, clips)?);
            trained.settings = Some(qat.settings.without_clips());
        }
        model.network = folded.network;
        Ok(())
    }

    pub(super) fn finish(&mut self) -> Result<(), Stop> {
        if self.duties.saving.is_some() {
            self.run.progress.report.integer_accuracy = self.score_integers()?;
        }
        self.run.progress.report.status = Status::Finished;
        self.run.momentum.clear();
        Ok(self.write()?)
    }

    /// The checkpoint comes first and holds the report too, so a kill between the two files loses nothing.
    pub(super) fn write(&mut self) -> Result<(), TrainError> {
        let Some((folder, _)) = self.duties.saving else { return Ok(()) };
        let TrainReport { status, steps, ref epochs, .. } = self.run.progress.report;
        let has_sound_result =
            status == Status::Finished || (status == Status::Running && !epochs.is_empty());
        if !folder.may_write(has_sound_result) {
            return Ok(());
        }
        if let Task::Images { model, .. } = &mut self.run.task
            && let Some(trained) = &mut model.trained
        {
            let (planned_steps, diverged) =
                (self.run.progress.report.planned_steps(), status == Status::Diverged);
            trained.unfinished = (status != Status::Finished).then_some(clipscope_formats::Unfinished {
                steps,
                planned_steps,
                diverged,
            });
        }
        clipscope_store::write(&folder.path().join(Checkpoint::FILE_NAME), &self.run.to_bytes())?;
        folder.save_report(Report::Train(self.report().clone().into()))
    }

    /// Whether the clips are part of the run's state, since they are static or learned.
    fn keeps_clips(&self) -> bool {
        self.report()
            .quantization
            .as_ref()
            .is_some_and(|qat| qat.is_static || qat.settings.method.is_learned())
    }

    /// Averages the clips over the first batches of the training split.
    fn first_clips(&mut self, batches: usize, batch: usize, mode: Mode) -> Result<Vec<NodeClips>, Stop> {
        self.mean_clips(self.train.in_order(batches.saturating_mul(batch), batch, Shard::WHOLE), mode)
    }

    fn mean_clips(
        &mut self,
        batches: impl Iterator<Item = Result<Batch, Error>>,
        mode: Mode,
    ) -> Result<Vec<NodeClips>, Stop> {
        let clips = batches.map(|batch| Ok(self.learner.clips(batch?, mode)?));
        Ok(clips::mean(&clips.collect::<Result<Vec<_>, Stop>>()?))
    }

    /// Scores the checkpoint as `clipscope quantize` does.
    fn score_integers(&mut self) -> Result<Option<f64>, Stop> {
        struct Relay<'a, 'b>(&'a mut Replica<'b>);
        impl Monitor for Relay<'_, '_> {
            async fn check_in(&mut self, _: clipscope_experiment::Progress) -> Result<(), Cancelled> {
                self.0.tell(Stage::ScoringIntegers)
            }
        }
        let (TrainReport { quantization: Some(qat), model, .. }, Task::Images { model: built, data }) =
            (self.report(), self.run.task.clone())
        else {
            return Ok(None);
        };
        let mut request = QuantizeRequest::default();
        request.settings = qat.settings.clone();
        // Every clip is given, so calibration decides nothing.
        let mut options = options_of(&built);
        options.calibration = std::num::NonZeroUsize::MIN;
        let mut workbench = Workbench::of(Settled::unquestioned(&model.name, *built, data.into(), options))?;
        let score = async {
            let mut device = self.device.for_scoring().await?;
            workbench.quantize(&mut device, &request, &mut Relay(self)).await
        };
        Ok(pollster::block_on(score)?.run.score.accuracy)
    }
}
