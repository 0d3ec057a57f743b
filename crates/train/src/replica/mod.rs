//! One worker's training loop, which can stop after any step and go on from there.

mod saving;
mod testing;

use std::{
    rc::Rc,
    time::{Duration, Instant},
};

use clipscope_dist::Group;
use clipscope_engine::Cancelled;
use clipscope_experiment::{Epoch, Parallel, Probe, Status, TrainReport, words};
use clipscope_model::Note;

use crate::{
    Folder, Run, Stage, TrainError, Update, Watcher,
    device::Device,
    exchange::Exchange,
    feed::{Draw, Feed},
    hardware::Worker,
    learner::{Learn, Step},
    parameter::Role,
    probe::brief,
    recipes::learning_rate,
    run::Progress,
    stop::{Stop, agree},
};

/// A run is probed at the start of this many equal parts, or of each epoch if that is more, and at its last full batch.
const PROBED_PARTS: usize = 20;
/// A batch's loss has diverged at this many times the first one, or that of guessing if that is more.
const DIVERGED_RATIO: f64 = 100.0;

const DRIFT_WARNING: &str = "the workers' weights have drifted apart, which devices that round differently can cause. The checkpoint has the first worker's";

#[derive(Default)]
pub(crate) struct Duties<'a> {
    /// The folder to save in, and how often to save within an epoch. Only the first worker has this.
    pub(crate) saving: Option<(&'a Folder, Duration)>,
    pub(crate) watcher: Option<&'a mut dyn Watcher>,
}

pub(crate) struct Replica<'a> {
    run: Run,
    duties: Duties<'a>,
    device: Device,
    exchange: Rc<Exchange>,
    pub(crate) learner: Box<dyn Learn>,
    pub(crate) train: Feed,
    test: Feed,
    /// This is set once any learned clips have their start, and are worth saving.
    learns_clips: bool,
}

impl<'a> Replica<'a> {
    pub(crate) fn new(mut run: Run, worker: Worker, duties: Duties<'a>) -> Result<Self, TrainError> {
        let Worker { group, device, cluster, buckets } = worker;
        let exchange = Exchange::new(group, &run.report().recipe, buckets);
        let learner = device.learner(&run, exchange.clone())?;
        let report = &mut run.progress.report;
        if report.steps > 0 && report.device.to_string() != device.info.to_string() {
            report.notes.push(Note::info(format!(
                "the run moved from {} to {} at step {}, so its last digits differ from an unbroken run's",
                report.device, device.info, report.steps
            )));
        }
        (report.device, report.machine) = (device.info.clone(), cluster.machines[0].clone());
        report.parameters = learner.count(Role::Trained);
        if cluster.workers.len() > 1 {
            let earlier = report.parallel.take();
            let outdated = earlier.as_ref().map(|earlier| earlier.cluster.warnings()).unwrap_or_default();
            report.notes.retain(|note| !outdated.contains(note));
            report.notes.extend(cluster.warnings());
            let (gradient_bytes, timeline) =
                earlier.map(|it| (it.gradient_bytes, it.timeline)).unwrap_or_default();
            let buffer_bytes = 4 * learner.count(Role::Statistic);
            report.parallel = Some(Parallel {
                cluster,
                buckets,
                gradient_bytes,
                buffer_bytes,
                timeline,
                replica_digests: Vec::new(),
            });
        }
        let [train, test] = run.task.feeds(report)?;
        Ok(Self { run, duties, device, exchange, learner, train, test, learns_clips: false })
    }

    pub(crate) fn train(mut self) -> Result<TrainReport, TrainError> {
        let outcome = match self.train_to_end() {
            Err(Stop::Interrupted) => {
                self.run.progress.report.status = Status::Interrupted;
                self.find_static_clips().and_then(|()| self.save())
            }
            // An unreadable sample must not cost the steps since the last checkpoint.
            Err(Stop::Failed(error @ (TrainError::Engine(_) | TrainError::Worker(..)))) => {
                self.run.progress.report.status = Status::Interrupted;
                self.save().ok();
                Err(error.into())
            }
            other => other,
        };
        match outcome {
            Err(Stop::Failed(error)) => return Err(error),
            Err(Stop::Diverged(evidence)) => {
                let report = &mut self.run.progress.report;
                report.status = Status::Diverged;
                let text = format!(
                    "the run diverged after {} steps: {evidence}. Start again with a lower rate, or with a warm-up",
                    report.steps
                );
                report.notes.push(Note::warning(text).give("lr").give("warmup"));
                self.write()?;
            }
            Ok(()) | Err(Stop::Interrupted) => {}
        }
        Ok(self.run.progress.report)
    }

    pub(crate) fn report(&self) -> &TrainReport {
        self.run.report()
    }

    pub(crate) fn group(&self) -> &Group {
        &self.exchange.group
    }

    fn train_to_end(&mut self) -> Result<(), Stop> {
        // With no epochs the weights stay as they are, and are written once, with their score.
        let trains = self.report().recipe.epochs > 0;
        let saved = self
            .tell(Stage::Starting)
            .map_err(Stop::from)
            .and_then(|()| self.find_static_clips())
            .and_then(|()| if trains { self.save() } else { Ok(()) });
        agree(self.group(), saved)?;
        self.share_static_clips()?;
        while self.report().epochs.len() < self.report().recipe.epochs {
            self.train_epoch()?;
            self.test_epoch()?;
            let saved = self.save();
            agree(self.group(), saved)?;
        }
        if !trains {
            self.run.progress.report.without_training = Some(self.test()?);
        }
        self.finish()
    }

    fn train_epoch(&mut self) -> Result<(), Stop> {
        let TrainReport { recipe, seed, steps, epochs, .. } = self.report();
        let (recipe, draw, per_epoch) =
            (recipe.clone(), Draw { seed: *seed, epoch: epochs.len() }, self.report().steps_per_epoch());
        let (mut last_step, mut last_save) = (Instant::now(), Instant::now());
        // What follows a step is agreed on together with the next batch, to spare a message.
        let mut after_step = Ok(());
        for batch in self.train.shuffled(
            draw,
            &recipe,
            self.group().shard(),
            steps - draw.epoch * per_epoch..per_epoch,
        ) {
            let (batch, step) =
                (self.agree_to_go_on(after_step.and_then(|()| Ok(batch?)))?, self.report().steps);
            let mut probe = self.is_probed(step).then(|| Probe { step, ..Probe::default() });
            let is_full = batch.samples.len() % recipe.batch == 0;
            let Step { tally, timeline, .. } =
                self.learner.step(batch, draw, learning_rate(&recipe, step, per_epoch), probe.as_mut())?;
            self.check_loss(tally.loss())?;
            let Progress { report, epoch_so_far, since_probe, epoch_seconds, .. } = &mut self.run.progress;
            if let Some(parallel) =
                report.parallel.as_mut().filter(|it| it.timeline.is_none() || is_full && probe.is_none())
            {
                parallel.gradient_bytes = timeline.buckets.iter().map(|bucket| bucket.bytes).sum();
                parallel.timeline = Some(timeline);
            }
            report.steps += 1;
            *since_probe += tally;
            let with_loss =
                |probe| Probe { train_loss: Some(brief(std::mem::take(since_probe).loss())), ..probe };
            report.probes.extend(probe.map(with_loss));
            *epoch_so_far += tally;
            *epoch_seconds += last_step.elapsed().as_secs_f64();
            after_step = self.tell(Stage::Training).map_err(Stop::from);
            let is_due = after_step.is_ok()
                && self.duties.saving.is_some_and(|(_, interval)| last_save.elapsed() >= interval);
            self.exchange.before_saving(is_due)?;
            if is_due {
                (after_step, last_save) = (self.save(), Instant::now());
            }
            last_step = Instant::now();
        }
        self.exchange.before_saving(true)?;
        agree(self.group(), after_step)
    }

    /// A run that stops within an epoch is saved, by which time the other workers have left.
    fn agree_to_go_on<T>(&self, own: Result<T, Stop>) -> Result<T, Stop> {
        agree(self.group(), own).or_else(|stop| {
            self.exchange.before_saving(true)?;
            Err(stop)
        })
    }

    fn is_probed(&self, step: usize) -> bool {
        let (steps, parts) =
            (self.report().planned_steps() as u128, PROBED_PARTS.max(self.report().recipe.epochs) as u128);
        let ends_short =
            !self.report().data.train_samples.is_multiple_of(self.report().recipe.global_batch());
        let is_due =
            (step as u128 * parts) % steps < parts || step as u128 + 1 + u128::from(ends_short) == steps;
        is_due && self.group().is_leader()
    }

    fn check_loss(&mut self, loss: f64) -> Result<(), Stop> {
        let guessing = (self.run.task.choices() as f64).ln();
        if loss.is_finite()
            && loss <= DIVERGED_RATIO * self.run.progress.first_loss.get_or_insert(loss).max(guessing)
        {
            return Ok(());
        }
        Err(Stop::Diverged(format!("a batch's loss was {}", words::number(loss))))
    }

    fn test_epoch(&mut self) -> Result<(), Stop> {
        self.compare_replicas()?;
        let test = self.test()?;
        let Progress { report, epoch_so_far, epoch_seconds, .. } = &mut self.run.progress;
        let train = std::mem::take(epoch_so_far);
        report.epochs.push(Epoch {
            train_loss: train.loss(),
            train_accuracy: train.accuracy(),
            test_loss: test.loss,
            test_accuracy: test.accuracy,
            test_f1: test.f1,
            lr: learning_rate(&report.recipe, report.steps - 1, report.steps_per_epoch()),
            seconds: test.seconds.map(|testing| std::mem::take(epoch_seconds) + testing),
        });
        Ok(())
    }

    fn compare_replicas(&mut self) -> Result<(), Stop> {
        let TrainReport { parallel: Some(parallel), notes, .. } = &mut self.run.progress.report else {
            return Ok(());
        };
        let digests = self.exchange.group.all_gather(&[self.learner.settle()?])?;
        if digests.iter().any(|&digest| digest != digests[0])
            && !notes.iter().any(|note| note.text == DRIFT_WARNING)
        {
            notes.push(Note::warning(DRIFT_WARNING));
        }
        parallel.replica_digests = digests.iter().map(|digest| format!("{digest:016x}")).collect();
        Ok(())
    }

    fn tell(&mut self, stage: Stage) -> Result<(), Cancelled> {
        let update = Update { report: self.run.report(), stage, loss: self.run.progress.epoch_so_far.loss() };
        self.duties.watcher.as_mut().map_or(Ok(()), |watcher| watcher.update(update))
    }
}
