//! Distillation: training a quantized model to give the outputs of its own float form. It needs no labels.

mod lesson;
mod moments;
mod student;

use std::{
    collections::BTreeMap,
    time::{Duration, Instant},
};

use clipscope_engine::{Cancelled, Distilling, Error, Monitor, Settled, Trial, Unwatched};
use clipscope_experiment::{Augmentation, Distillation, HeldOutCheck, Progress, QuantizeReport, Report};
use clipscope_formats::{Checkpoint, DistilledWriter, Model, Unfinished};
use clipscope_model::{Note, Plan, Settings};
use rand::{Rng, seq::SliceRandom};

use self::{
    lesson::{Lesson, Teacher},
    moments::Moments,
    student::Student,
};
use crate::{
    Folder, Hardware, TrainError, augment,
    random::{Purpose, generator},
};

/// The held-out samples are checked this often in a run, which ends once so many checks in a row bring no gain.
const CHECKS: usize = 20;
const PATIENCE: usize = 10;
/// The default rate is this, over the number of layers and the root of the number of steps, or of so many.
const RATE: f64 = 7.0;
const FEWEST_STEPS: f64 = 2500.0;
/// When so many checks in a row are clearly worse than the start, the default rate falls by this factor.
const MOST_HARM: usize = 3;
const BACK_OFF: f32 = 4.0;
/// By default a run takes no more epochs, samples, or multiply-adds of the model than these, but at least one epoch.
const MOST_EPOCHS: usize = 40;
const MOST_SAMPLES: u64 = 200_000;
const MOST_WORK: u64 = 10_000_000_000_000;
/// A value that is written and read costs about as much as this many multiply-adds.
const WORK_OF_A_VALUE: u64 = 64;
/// The default batch has at most this many samples, and this many values in all its nodes.
const LARGEST_BATCH: usize = 32;
const BATCH_VALUES: usize = 1 << 26;

/// How a model is distilled. What is absent is chosen for the model and the data.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct DistillOptions {
    pub settings: Settings,
    pub epochs: Option<usize>,
    pub batch: Option<usize>,
    /// About how many steps of its grid a 4-bit weight can move at a time.
    pub lr: Option<f64>,
    pub augment: Option<Augmentation>,
    pub seed: u64,
    pub train_limit: Option<usize>,
    pub test_limit: Option<usize>,
    /// The model is this run's own checkpoint, and takes only the steps that it still lacks.
    pub resumes: bool,
}

/// A distillation that is ready to run.
pub struct Distiller {
    distilling: Distilling,
    writer: DistilledWriter,
    teacher: Teacher,
    moments: BTreeMap<usize, Moments>,
    options: DistillOptions,
    batch: usize,
    steps: std::ops::Range<usize>,
}

/// The plan that is closest to float so far.
struct Best {
    plan: Plan,
    trial: Trial,
    step: usize,
}

impl Distiller {
    /// Quantizes the model as `quantize` would. `settled` is what `model` and the data came to.
    pub async fn begin(
        model: &Model,
        settled: Settled,
        options: DistillOptions,
        hardware: &Hardware<'_>,
        monitor: &mut impl Monitor,
    ) -> Result<Self, TrainError> {
        options.check()?;
        let (writer, device) =
            (DistilledWriter::new(model, &settled.model)?, hardware.device().for_scoring().await?);
        let refuse = |cause: String| TrainError::Input(format!("{}: {cause}", model.name()));
        // A missing gradient is named before the slow steps.
        Teacher::new(&settled.model.network, false, &vec![0.0; settled.model.network.sample_size()])
            .map_err(refuse)?;
        let distilling =
            Distilling::begin(settled, &options.settings, options.train_limit, device, monitor).await?;
        if model.trained().is_some_and(|run| options.resumes && !distilling.has_samples_of(run)) {
            let cause = "its run began with other samples. Repeat its --data, --calibration-data, --calibration, --limit and preprocessing, or name another folder";
            return Err(refuse(cause.into()));
        }
        if !distilling.has_pictures() && options.augment.is_some_and(|augment| augment != Augmentation::None)
        {
            return Err(TrainError::must_be("augment", "none, as these samples are no pictures"));
        }
        let (samples, network) = (distilling.train_samples(), distilling.start.network(distilling.network()));
        let few = (BATCH_VALUES / 4 / network.sample_size()).clamp(1, LARGEST_BATCH).min(samples);
        let probes = distilling.read(&Vec::from_iter((0..few).map(|nth| nth * samples / few)))?;
        let teacher = Teacher::new(network, distilling.gives_scores(), &probes).map_err(refuse)?;
        let (values, work) = (teacher.program().values_per_sample(), teacher.program().work_per_sample());
        let batch = options
            .batch
            .unwrap_or_else(|| 1 << (BATCH_VALUES / values).min(samples / 16).clamp(2, LARGEST_BATCH).ilog2())
            .min(samples);
        let affordable = (MOST_WORK / (work + WORK_OF_A_VALUE * values as u64)).min(MOST_SAMPLES) as usize;
        let planned = options
            .epochs
            .unwrap_or((affordable / samples).clamp(1, MOST_EPOCHS))
            .saturating_mul(samples / batch);
        let steps = match model.trained().filter(|_| options.resumes).map(|trained| trained.unfinished) {
            Some(Some(run)) => {
                (run.steps as f64 / run.planned_steps as f64 * planned as f64).round() as usize..planned
            }
            Some(None) => planned..planned,
            None => 0..planned,
        };
        let moments = moments::of_layers(network, &teacher.program, &probes);
        Ok(Self { distilling, writer, teacher, moments, options, batch, steps })
    }

    /// Trains, saves the best plan in the folder at least every `save_interval`, and scores it. If the monitor cancels the
    /// training, that is done all the same. `on_check` gets each check, with the number of steps that are planned.
    pub async fn run(
        mut self,
        hardware: &Hardware<'_>,
        folder: &Folder,
        save_interval: Duration,
        monitor: &mut impl Monitor,
        mut on_check: impl FnMut(HeldOutCheck, usize),
    ) -> Result<QuantizeReport, TrainError> {
        let (start, steps) = (self.distilling.start.clone(), self.steps.clone());
        let mut student = Student::new(self.distilling.network(), &start, &self.moments);
        let mut net = hardware.device().planned(
            start.network(self.distilling.network()),
            &start,
            &self.teacher.given,
            &self.teacher.trained,
        )?;
        let first = self.distilling.check(&start, &mut Unwatched).await?;
        let mut checks = vec![HeldOutCheck { step: steps.start, divergence: first.mean() }];
        on_check(checks[0], steps.end);
        let (mut best, mut saved_at) =
            (Best { plan: start, trial: first.clone(), step: steps.start }, Instant::now());
        let (mut unfinished, mut order) = (None, Vec::new());
        let (mut caution, mut harmful, mut first_check) = (1.0, 0, 1);
        for step in steps.clone() {
            // Only the best plan is saved, so a run goes on from its step.
            let so_far = Unfinished { steps: best.step, planned_steps: steps.end, diverged: false };
            if saved_at.elapsed() >= save_interval {
                self.save(folder, &best.plan, Some(so_far))?;
                saved_at = Instant::now();
            }
            let progress =
                Progress { stage: "Distilling".into(), done: step - steps.start, total: steps.len() };
            if monitor.check_in(progress).await == Err(Cancelled) {
                unfinished = Some(so_far);
                break;
            }
            let Lesson { given, answers } = self.teacher.lesson(&self.samples(step, &mut order)?);
            net.set(&|node| student.layer(node), &|node, operand| student.levels(node, operand));
            let loss = |target: usize, values| self.teacher.gradient(target, values, &answers[target]);
            let slopes = net.slopes(given, &self.teacher.targets, &loss)?;
            student.descend(slopes, self.rate(step) * caution, step as f32 / steps.end as f32);
            if !(steps.end - step - 1).is_multiple_of(steps.end.div_ceil(CHECKS)) {
                continue;
            }
            let Some(plan) = student.plan() else { break };
            let trial = self.distilling.check(&plan, &mut Unwatched).await?;
            checks.push(HeldOutCheck { step: step + 1, divergence: trial.mean() });
            on_check(checks[checks.len() - 1], steps.end);
            harmful = if first.beats(&trial, 1.0) { harmful + 1 } else { 0 };
            // The best of many checks may win by chance, so it must beat the start by a standard error.
            if trial.mean() < best.trial.mean() && trial.beats(&first, 1.0) {
                best = Best { plan, trial, step: step + 1 };
            }
            if harmful == MOST_HARM && self.options.lr.is_none() {
                student = Student::new(self.distilling.network(), &best.plan, &self.moments);
                (caution, harmful, first_check) = (caution / BACK_OFF, 0, checks.len());
            } else if has_stalled(&checks[first_check..]) {
                break;
            }
        }
        drop((net, student));
        let trained = self.save(folder, &best.plan, unfinished)?;
        let (train_samples, held_out_samples) =
            (self.distilling.train_samples(), self.distilling.held_out_samples());
        let (mut report, before) =
            self.distilling.finish(trained, self.options.test_limit, &mut Unwatched).await?;
        report.notes.extend(self.teacher.note);
        if best.step == steps.start && !steps.is_empty() {
            let text = "no step came clearly closer to float on the held-out samples, so the model is saved as it began";
            report.notes.push(Note::warning(format!(
                "{text}. More samples or more bits may help, and so may another seed"
            )));
        }
        report.analyses.distillation = Some(Distillation {
            train_samples,
            held_out_samples,
            batch: self.batch,
            planned_steps: steps.end,
            checks,
            kept_step: best.step,
            before,
        });
        if !folder.keeps_old_run() {
            folder.save_report(Report::Quantize(report.clone().into()))?;
        }
        Ok(report)
    }

    /// The batch of a step. `order` keeps that of its epoch.
    fn samples(&self, step: usize, order: &mut Vec<usize>) -> Result<Vec<f32>, Error> {
        let (count, seed, shape) =
            (self.distilling.train_samples(), self.options.seed, self.distilling.network().input_shape());
        let (epoch, nth) = (step / (count / self.batch), step % (count / self.batch));
        if nth == 0 || order.is_empty() {
            *order = (0..count).collect();
            order.shuffle(&mut generator(seed, Purpose::Order { epoch }));
        }
        let chosen = &order[nth * self.batch..][..self.batch];
        let mut values = self.distilling.read(chosen)?;
        let usual = if self.distilling.has_pictures() { Augmentation::CropFlip } else { Augmentation::None };
        let augmentation = self.options.augment.unwrap_or(usual);
        for (image, &sample) in
            values.chunks_mut(shape.size()).zip(chosen).filter(|_| augmentation != Augmentation::None)
        {
            let mut random = generator(seed, Purpose::Augmentation { epoch, sample });
            if augmentation == Augmentation::CropFlip {
                let corner = image[..shape.channels].to_vec();
                augment::shift(image, shape, &corner, &mut random);
            }
            if random.random() {
                augment::mirror(image, shape);
            }
        }
        Ok(values)
    }

    /// Noise moves a weight as far as the root of the number of steps, and the layers' moves add up. It falls in a line.
    fn rate(&self, step: usize) -> f32 {
        let (planned, taken) = (self.steps.end as f64, (step - self.steps.start + 1) as f64);
        let usual = RATE / self.moments.len() as f64 / planned.max(FEWEST_STEPS).sqrt();
        let highest = self.options.lr.unwrap_or(usual);
        (highest * (1.0 - step as f64 / planned) * (taken / 10.0).min(1.0)) as f32
    }

    /// Any report in the folder goes, as it is of another model.
    fn save(
        &self,
        folder: &Folder,
        plan: &Plan,
        unfinished: Option<Unfinished>,
    ) -> Result<clipscope_formats::Trained, TrainError> {
        let trained = self.distilling.record(plan, unfinished);
        if folder.may_write(unfinished.is_none() || *plan != self.distilling.start) {
            clipscope_store::write(
                &folder.path().join(Checkpoint::FILE_NAME),
                &self.writer.to_bytes(&trained),
            )?;
            std::fs::remove_file(folder.path().join(Folder::REPORT)).ok();
        }
        Ok(trained)
    }
}

impl DistillOptions {
    fn check(&self) -> Result<(), TrainError> {
        Err(match self {
            Self { epochs: Some(0), .. } => TrainError::must_be("epochs", "at least 1"),
            Self { lr: Some(rate), .. } if !(f64::MIN_POSITIVE..=1.0).contains(rate) => {
                TrainError::must_be("lr", "more than 0, and at most 1")
            }
            Self { augment: Some(Augmentation::ResizedCrop), .. } => {
                TrainError::must_be("augment", "none, flip or crop-flip for distilling")
            }
            _ if self.settings.method.is_learned() => TrainError::must_be(
                "method",
                "one that needs no training, as distilling learns every clip from there",
            ),
            _ => return Ok(()),
        })
    }
}

/// Whether none of the last checks is the lowest. The start is not among them, as early steps often do harm at first.
fn has_stalled(checks: &[HeldOutCheck]) -> bool {
    let lowest = (0..checks.len()).min_by(|&a, &b| checks[a].divergence.total_cmp(&checks[b].divergence));
    lowest.is_some_and(|lowest| checks.len() - lowest > PATIENCE)
}
