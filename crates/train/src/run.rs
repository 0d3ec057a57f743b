//! The training loop, which can stop after any step and go on from there.

use std::{
    rc::Rc,
    time::{Duration, Instant},
};

use clipscope_engine::{Cancelled, DataOptions, Monitor, Workbench};
use clipscope_experiment::{
    DeviceChoice, DeviceKind, Epoch, Probe, QuantizeRequest, Report, Status, TrainReport, words,
};
use clipscope_formats::{Checkpoint, Dataset};
use clipscope_model::{ModelError, Plan};
use serde::{Deserialize, Serialize};

use crate::{
    Folder, TrainError,
    clips::{self, NodeClips},
    feed::{Draw, Feed},
    learner::Learn,
    loss::Tally,
    net::Mode,
    recipes::learning_rate,
};

/// Static activation clips are the mean over this many batches, as in the paper's E.3.
const STATIC_BATCHES: usize = 5;
/// Dynamic clips are frozen as their mean over the batches that hold this many training images.
const FREEZING_SAMPLES: usize = 1000;
/// A run is probed at the start of this many equal parts, or of each epoch if that is more, and at its last full batch.
const PROBED_PARTS: usize = 20;
/// A batch's loss has diverged at this many times the first one, or that of guessing if that is more.
const DIVERGED_RATIO: f64 = 100.0;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Stage {
    Training,
    Testing,
    ScoringIntegers,
}

#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Update<'a> {
    pub report: &'a TrainReport,
    pub stage: Stage,
    /// The mean over the present epoch so far.
    pub loss: f64,
}

pub trait Watcher {
    /// Called after every batch. [`Cancelled`] saves the run and ends it.
    fn update(&mut self, update: Update) -> Result<(), Cancelled>;
}

/// All that a checkpoint holds beside the model and the momentum.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Progress {
    pub(crate) report: TrainReport,
    pub(crate) origin: serde_json::Value,
    pub(crate) data_digest: String,
    /// By the graph's node, for the weights as they are trained. Empty in a dynamic run.
    pub(crate) static_clips: Vec<NodeClips>,
    pub(crate) first_loss: Option<f64>,
    pub(crate) epoch_so_far: Tally,
    pub(crate) epoch_seconds: f64,
}

pub struct Run {
    pub(crate) learner: Box<dyn Learn>,
    /// The last that was sound.
    pub(crate) saved: Checkpoint,
    pub(crate) progress: Progress,
    pub(crate) data: Rc<Dataset>,
    pub(crate) train: Feed,
    pub(crate) test: Feed,
}

/// Why the loop ends early.
enum Stop {
    Interrupted,
    Diverged(String),
    Failed(TrainError),
}

impl From<Cancelled> for Stop {
    fn from(_: Cancelled) -> Self {
        Self::Interrupted
    }
}

impl From<TrainError> for Stop {
    fn from(error: TrainError) -> Self {
        Self::Failed(error)
    }
}

impl From<clipscope_engine::Error> for Stop {
    fn from(error: clipscope_engine::Error) -> Self {
        if error == clipscope_engine::Error::Cancelled {
            Self::Interrupted
        } else {
            Self::Failed(error.into())
        }
    }
}

/// The graph was sound at the start, so only its values can have gone wrong.
impl From<ModelError> for Stop {
    fn from(error: ModelError) -> Self {
        Self::Diverged(match error {
            ModelError::NotFinite { tensor, value, .. } => format!("\"{tensor}\" held {value}"),
            _ => "a clip was no longer finite".into(),
        })
    }
}

impl Run {
    pub fn report(&self) -> &TrainReport {
        &self.progress.report
    }

    /// Trains until the run finishes, diverges or is cancelled, as its report's status then tells. It saves at its
    /// start and its end, after every epoch, and whenever `save_interval` has passed.
    pub fn train(
        mut self,
        folder: &Folder,
        save_interval: Duration,
        watcher: &mut impl Watcher,
    ) -> Result<TrainReport, TrainError> {
        let outcome = match self.train_to_end(folder, save_interval, watcher) {
            Err(Stop::Interrupted) => {
                self.progress.report.status = Status::Interrupted;
                self.save(folder)
            }
            // An unreadable image must not cost the steps since the last checkpoint.
            Err(Stop::Failed(error @ TrainError::Engine(_))) => {
                self.progress.report.status = Status::Interrupted;
                self.save(folder).ok();
                Err(error.into())
            }
            other => other,
        };
        match outcome {
            Err(Stop::Failed(error)) => return Err(error),
            Err(Stop::Diverged(evidence)) => {
                let report = &mut self.progress.report;
                report.status = Status::Diverged;
                report.notes.push(format!(
                    "warning: the run diverged after {} steps: {evidence}. Its checkpoint has the last weights that were saved before that. Start again with a lower --lr, or with --warmup",
                    report.steps
                ));
                self.write(folder)?;
            }
            Ok(()) | Err(Stop::Interrupted) => {}
        }
        Ok(self.progress.report)
    }

    fn train_to_end(
        &mut self,
        folder: &Folder,
        save_interval: Duration,
        watcher: &mut impl Watcher,
    ) -> Result<(), Stop> {
        self.fix_static_clips()?;
        self.save(folder)?;
        while self.report().epochs.len() < self.report().recipe.epochs {
            self.train_epoch(folder, save_interval, watcher)?;
            self.test_epoch(watcher)?;
            self.save(folder)?;
        }
        self.progress.report.integer_accuracy = self.score_integers(watcher)?;
        self.progress.report.status = Status::Finished;
        self.saved.momentum.clear();
        Ok(self.write(folder)?)
    }

    fn fix_static_clips(&mut self) -> Result<(), Stop> {
        if !self.report().quantization.as_ref().is_some_and(|qat| qat.is_static) {
            return Ok(());
        }
        if self.progress.static_clips.is_empty() {
            self.progress.static_clips = self.mean_clips(STATIC_BATCHES, Mode::Calibrate)?;
        }
        let misfit = || {
            TrainError::Input(
                "the checkpoint's static clips are damaged. Start a new run from it with --init".into(),
            )
        };
        Ok(self.learner.fix_clips(&self.progress.static_clips).ok_or_else(misfit)?)
    }

    /// Over the first batches of the training split.
    fn mean_clips(&mut self, batches: usize, mode: Mode) -> Result<Vec<NodeClips>, Stop> {
        let batches = self.train.in_order(batches.saturating_mul(self.train.batch));
        let clips = batches.map(|batch| Ok(self.learner.clips(batch?, mode)?));
        Ok(clips::mean(&clips.collect::<Result<Vec<_>, Stop>>()?))
    }

    fn train_epoch(
        &mut self,
        folder: &Folder,
        save_interval: Duration,
        watcher: &mut impl Watcher,
    ) -> Result<(), Stop> {
        let TrainReport { recipe, seed, steps, epochs, .. } = self.report();
        let (recipe, draw, per_epoch) =
            (recipe.clone(), Draw { seed: *seed, epoch: epochs.len() }, self.report().steps_per_epoch());
        let (mut last_step, mut last_save) = (Instant::now(), Instant::now());
        for batch in self.train.shuffled(draw, recipe.augment, steps - draw.epoch * per_epoch) {
            let step = self.report().steps;
            let mut probe = self.is_probed(step).then(|| Probe { step, ..Probe::default() });
            let tally =
                self.learner.step(batch?, draw, learning_rate(&recipe, step, per_epoch), probe.as_mut())?;
            self.check_loss(tally.loss())?;
            let Progress { report, epoch_so_far, epoch_seconds, .. } = &mut self.progress;
            report.steps += 1;
            report.probes.extend(probe);
            *epoch_so_far += tally;
            *epoch_seconds += last_step.elapsed().as_secs_f64();
            self.tell(watcher, Stage::Training)?;
            if last_save.elapsed() >= save_interval {
                self.save(folder)?;
                last_save = Instant::now();
            }
            last_step = Instant::now();
        }
        Ok(())
    }

    fn is_probed(&self, step: usize) -> bool {
        let (steps, parts) =
            (self.report().planned_steps() as u128, PROBED_PARTS.max(self.report().recipe.epochs) as u128);
        let ends_short = !self.train.images.count().is_multiple_of(self.train.batch);
        (step as u128 * parts) % steps < parts || step as u128 + 1 + u128::from(ends_short) == steps
    }

    fn check_loss(&mut self, loss: f64) -> Result<(), Stop> {
        let guessing = (self.report().model.classes as f64).ln();
        if loss.is_finite()
            && loss <= DIVERGED_RATIO * self.progress.first_loss.get_or_insert(loss).max(guessing)
        {
            return Ok(());
        }
        Err(Stop::Diverged(format!("a batch's loss was {}", words::number(loss))))
    }

    fn test_epoch(&mut self, watcher: &mut impl Watcher) -> Result<(), Stop> {
        let (start, mut test) = (Instant::now(), Tally::default());
        for batch in self.test.in_order(usize::MAX) {
            test += self.learner.test(batch?)?;
            self.tell(watcher, Stage::Testing)?;
        }
        if !test.loss().is_finite() {
            return Err(Stop::Diverged(format!("the test loss was {}", test.loss())));
        }
        let Progress { report, epoch_so_far, epoch_seconds, .. } = &mut self.progress;
        let train = std::mem::take(epoch_so_far);
        report.epochs.push(Epoch {
            train_loss: train.loss(),
            train_accuracy: train.accuracy(),
            test_loss: test.loss(),
            test_accuracy: test.accuracy(),
            lr: learning_rate(&report.recipe, report.steps - 1, report.steps_per_epoch()),
            seconds: std::mem::take(epoch_seconds) + start.elapsed().as_secs_f64(),
        });
        Ok(())
    }

    /// Scores the checkpoint as `clipscope quantize` does.
    fn score_integers(&self, watcher: &mut impl Watcher) -> Result<Option<f64>, Stop> {
        struct Relay<'a, W>(&'a Run, &'a mut W);
        impl<W: Watcher> Monitor for Relay<'_, W> {
            async fn checkpoint(&mut self, _: clipscope_experiment::Progress) -> Result<(), Cancelled> {
                self.0.tell(self.1, Stage::ScoringIntegers)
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
            Workbench::new(&model.name, self.saved.model.clone(), self.data.clone(), options)?;
        let choice = if device.kind == DeviceKind::Gpu { DeviceChoice::Auto } else { DeviceChoice::Cpu };
        let score = async {
            let mut device = clipscope_engine::Device::open(choice).await?;
            workbench.quantize(&mut device, &request, &mut Relay(self, watcher)).await
        };
        Ok(pollster::block_on(score)?.run.score.accuracy)
    }

    fn tell(&self, watcher: &mut impl Watcher, stage: Stage) -> Result<(), Cancelled> {
        watcher.update(Update { report: self.report(), stage, loss: self.progress.epoch_so_far.loss() })
    }

    /// Every checkpoint deploys, so each has its clips frozen.
    fn save(&mut self, folder: &Folder) -> Result<(), Stop> {
        let ([parameters, momentum], mut model) = (self.learner.weights()??, self.saved.model.clone());
        parameters.into_iter().for_each(|parameter| model.graph.insert(parameter));
        let folded = model.graph.fold_traced()?;
        if let (Some(qat), Some(trained)) = (self.report().quantization.clone(), &mut model.trained) {
            let batches = FREEZING_SAMPLES.div_ceil(self.train.batch);
            let clips = if qat.is_static {
                self.progress.static_clips.clone()
            } else {
                self.mean_clips(batches, Mode::Test)?
            };
            let settings =
                trained.settings.insert(clips::frozen(&qat.settings, &model.graph, &folded, clips));
            Plan::place(&folded.network, settings)?;
        }
        model.network = folded.network;
        (self.saved.model, self.saved.momentum) = (model, momentum);
        Ok(self.write(folder)?)
    }

    /// The checkpoint comes first and holds the report too, so a kill between the two files loses nothing.
    fn write(&mut self, folder: &Folder) -> Result<(), TrainError> {
        let TrainReport { status, steps, .. } = self.progress.report;
        if let Some(trained) = &mut self.saved.model.trained {
            trained.unfinished = match status {
                Status::Finished => None,
                Status::Diverged => Some(format!("diverged after {steps} steps")),
                _ => Some(format!("had taken {steps} of its {} steps", self.progress.report.planned_steps())),
            };
        }
        self.saved.progress = serde_json::json!(self.progress);
        clipscope_store::write(&folder.path().join(Checkpoint::FILE_NAME), &self.saved.to_bytes())?;
        folder.save_report(Report::Train(self.report().clone().into()))
    }
}
