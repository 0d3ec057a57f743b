//! Running the float model under several explanations, on more images for as long as more than one stands.

use std::rc::Rc;

use clipscope_experiment::Progress;
use clipscope_formats::{BuiltModel, Dataset, Form, Images, Picture, Reading};
use clipscope_model::{Normalization, Note, Numbering, Preprocessing, Program, Resize, Shape, Size};

use super::{
    evidence::{Answers, DECISIVE, Support, Verdict},
    inputs::{Input, unchanged},
    orders::{Orders, Weighed},
};
use crate::{
    Device, Error, Monitor, Preprocessor, batches::meanwhile, preprocess::normalized, split::take_turns,
};

/// Multiply-adds for one round, unless that leaves it fewer images than `FEWEST_IMAGES`.
const WORK: u64 = 1 << 37;
/// The images that a round can always afford: with more than three trials, and with three or fewer.
const FEWEST_IMAGES: [usize; 2] = [32, 128];
const FIRST_ROUND: usize = 8;
const LONGEST_RACE: usize = 1024;
const MOST_IMAGES: usize = 4096;
/// Without labels there is little to learn from more.
pub(super) const UNLABELLED_IMAGES: usize = 16;

/// The model in one of its forms, for one size of image.
pub(super) struct Build {
    pub(super) model: BuiltModel,
    pub(super) form: Option<Form>,
    pub(super) steps: Preprocessing,
    pub(super) handicap: f64,
}

/// One explanation of the model and the images, with its answers so far.
#[derive(Clone)]
pub(super) struct Trial {
    pub(super) build: Rc<Build>,
    pub(super) input: Input,
    pub(super) answers: Answers,
}

impl Trial {
    pub(super) fn new(build: &Rc<Build>, input: Input) -> Self {
        Self { build: build.clone(), input, answers: Answers::default() }
    }

    pub(super) fn steps(&self) -> Preprocessing {
        let mut steps = self.build.steps;
        self.input.reading.record_in(&mut steps);
        steps.bgr = self.input.bgr;
        steps
    }

    pub(super) fn preprocessor(&self) -> Preprocessor {
        Preprocessor::new(self.build.model.network.input_shape(), self.steps())
    }

    pub(super) fn normalization(&self) -> Normalization {
        self.input.normalization.clone().unwrap_or_else(unchanged)
    }

    fn sizing(&self) -> (Resize, Option<Size>) {
        let Shape { height, width, .. } = self.build.model.network.input_shape();
        let usual = if height == width {
            Resize::ShorterSide(width)
        } else {
            Resize::Exactly(Size { height, width })
        };
        (self.build.steps.resize.unwrap_or(usual), self.build.steps.crop)
    }

    /// The settings that would choose this one among `all`.
    pub(super) fn answer(&self, all: &[&Self]) -> Note {
        let (mut words, mut answer) = (Vec::new(), Note::advice(""));
        if let Some(form) =
            self.build.form.as_ref().filter(|_| all.iter().any(|other| other.build.form != self.build.form))
        {
            words.push(form.words.clone());
            for (setting, value) in [("output", &form.output), ("variant", &form.variant)] {
                answer = value.iter().fold(answer, |answer, value| answer.set(setting, value));
            }
        }
        if all.iter().any(|other| other.sizing() != self.sizing()) {
            let (resize, crop) = self.sizing();
            words.push(match resize {
                Resize::Exactly(size) => format!("images stretched to {size}"),
                _ => format!("images scaled to {resize} and cropped"),
            });
            answer = crop.iter().fold(answer.set("resize", resize), |answer, crop| answer.set("crop", crop));
        }
        let inputs: Vec<&Input> = all.iter().map(|other| &other.input).collect();
        answer = self.input.distinction(&inputs, &mut words, answer);
        answer.text = format!("Use {}", words.join(", with "));
        answer
    }
}

/// The images that evidence comes from: the classes take turns, and each begins with its training images.
#[derive(Clone)]
pub(crate) struct Probes {
    splits: Vec<Images>,
    /// For each probe, the index of its split in `splits` and of its image in that split.
    members: Vec<(usize, usize)>,
    /// The label of each probe. It is empty if the data has no labels.
    pub(super) labels: Vec<u32>,
}

impl Probes {
    pub(super) fn new(data: &Dataset) -> Self {
        let is_labelled = data.test.labels().is_some();
        let splits = data.train.iter().filter(|train| train.labels().is_some() == is_labelled);
        let splits: Vec<Images> = splits.chain([&data.test]).cloned().collect();
        let mut members: Vec<(usize, usize)> = splits
            .iter()
            .enumerate()
            .flat_map(|(nth, images)| (0..images.count()).map(move |index| (nth, index)))
            .collect();
        // Neighbours are often alike, and multiples of the golden ratio scatter them evenly.
        members.sort_by_key(|&(split, index)| (split, (index as u32).wrapping_mul(0x9e37_79b9)));
        let labels: Vec<u32> =
            members.iter().filter_map(|&(split, index)| Some(splits[split].labels()?[index])).collect();
        let mut order: Vec<usize> = (0..members.len()).collect();
        if is_labelled {
            take_turns(&mut order, &labels);
        }
        order.truncate(MOST_IMAGES);
        Self {
            members: order.iter().map(|&nth| members[nth]).collect(),
            labels: order.iter().filter_map(|&nth| labels.get(nth).copied()).collect(),
            splits,
        }
    }

    /// Whether the first few files are far from square, so that cropping them and stretching them differ.
    pub(super) fn are_oblong(&self) -> Result<bool, Error> {
        let mut oblong = 0;
        for &(split, index) in
            self.members.iter().take(FIRST_ROUND).filter(|it| self.splits[it.0].shape().is_none())
        {
            let Shape { height, width, .. } = self.splits[split].picture(index)?.shape();
            oblong += usize::from(10 * height.max(width) > 11 * height.min(width));
        }
        Ok(oblong >= 2)
    }

    pub(super) fn is_labelled(&self) -> bool {
        !self.labels.is_empty()
    }

    pub(super) fn len(&self) -> usize {
        self.members.len()
    }

    pub(crate) fn pictures(
        &self,
        device: &Device,
        preprocessor: Preprocessor,
        reading: Reading,
        range: std::ops::Range<usize>,
    ) -> Result<Vec<Picture>, Error> {
        let splits: Vec<Images> = self.splits.iter().map(|images| images.read_as(reading)).collect();
        let members = &self.members[range];
        let read = |members: &[(usize, usize)]| {
            members
                .iter()
                .map(|&(split, index)| preprocessor.picture(&splits[split], index))
                .collect::<Vec<_>>()
        };
        let cpu = device.host();
        cpu.map_chunks(members, members.len().div_ceil(cpu.threads()).max(1), read)
            .into_iter()
            .flatten()
            .collect()
    }
}

pub(super) struct Race<'a, M> {
    pub(super) data: &'a Dataset,
    pub(super) probes: Probes,
    /// The names that the model's files give its classes.
    pub(super) names: &'a [String],
    pub(super) numbering: Option<Numbering>,
    pub(super) device: &'a Device,
    pub(super) monitor: &'a mut M,
}

impl<'a, M: Monitor> Race<'a, M> {
    pub(super) fn is_labelled(&self) -> bool {
        self.probes.is_labelled()
    }

    pub(super) fn orders(&self, trial: &Trial) -> Orders<'a> {
        let model = &trial.build.model;
        Orders::new(self.data, model.network.classes(), self.names, self.numbering, model.trained.is_some())
    }

    /// Weighs the orders of classes by the trial's answers to the first `images` probes.
    pub(super) fn weigh(&self, trial: &Trial, images: usize) -> Weighed {
        self.orders(trial).weigh(&trial.answers, &self.probes.labels[..images.min(self.probes.labels.len())])
    }

    /// The support of each trial, on the images that all of them have answered.
    pub(super) fn supports(&self, trials: &[Trial]) -> Vec<Support> {
        self.supports_on(trials, trials.iter().map(|trial| trial.answers.len()).min().unwrap_or(0))
    }

    fn supports_on(&self, trials: &[Trial], images: usize) -> Vec<Support> {
        let mut orders: Vec<(usize, Orders)> = Vec::new();
        let labels = &self.probes.labels[..images.min(self.probes.labels.len())];
        let support = |trial: &Trial| {
            let outputs = trial.build.model.network.classes();
            let nth = orders.iter().position(|known| known.0 == outputs).unwrap_or_else(|| {
                orders.push((outputs, self.orders(trial)));
                orders.len() - 1
            });
            let mut support = orders[nth].1.weigh(&trial.answers, labels).support().clone();
            support.handicap += trial.build.handicap + trial.input.handicap;
            support
        };
        trials.iter().map(support).collect()
    }

    /// Returns the best, and then its rivals.
    pub(super) async fn run(&mut self, mut trials: Vec<Trial>) -> Result<Vec<Trial>, Error> {
        let mut images = 0;
        while trials.len() > 1 && self.is_labelled() {
            let work: u64 = trials.iter().map(|trial| work_of(&trial.build)).sum();
            let affordable = ((WORK / work.max(1)).min(LONGEST_RACE as u64) as usize)
                .max(FEWEST_IMAGES[usize::from(trials.len() <= 3)]);
            let next = (2 * images).max(FIRST_ROUND).min(self.probes.len());
            if next == images || next > affordable {
                break;
            }
            images = next;
            self.extend(&mut trials, images).await?;
            let supports = self.supports_on(&trials, images);
            let best = &supports[Verdict::of(&supports).best];
            // One that only its handicap holds back gets a fair trial first.
            let has_had_trial = images >= FEWEST_IMAGES[0] && 16 * images as u64 * work > WORK;
            let mut stands = supports.iter().map(|own| {
                best.evidence_over(own) < 2.0 * DECISIVE
                    && !(has_had_trial && best.odds_over(own) > DECISIVE + 1.0)
            });
            trials.retain(|_| stands.next() == Some(true));
        }
        let Verdict { best, rivals } = Verdict::of(&self.supports_on(&trials, images));
        let mut standing: Vec<Trial> =
            [best].into_iter().chain(rivals).map(|nth| trials[nth].clone()).collect();
        if standing.len() > 1 {
            self.extend(&mut standing, UNLABELLED_IMAGES).await?;
        }
        Ok(standing)
    }

    /// Runs each trial until it has answered the first `images` probes, or all of them if there are fewer.
    pub(super) async fn extend(&mut self, trials: &mut [Trial], images: usize) -> Result<(), Error> {
        let (images, total) = (images.min(self.probes.len()), trials.len());
        let mut done = 0;
        for group in trials.chunk_by_mut(|a, b| Rc::ptr_eq(&a.build, &b.build)) {
            let Some(start) =
                group.iter().map(|trial| trial.answers.len()).min().filter(|&start| start < images)
            else {
                continue;
            };
            let build = group[0].build.clone();
            let network = &build.model.network;
            // A small model costs less on the CPU than a GPU's round trips do.
            let cpu = self.device.without_gpu();
            let is_worth_a_gpu =
                work_of(&build) > 1 << 26 && self.device.gpu().is_some_and(|gpu| !gpu.adapter().software);
            let device = if is_worth_a_gpu { self.device } else { &cpu };
            let mut runner = device.load(Program::float(network))?;
            let (batch, mut ahead) = (device.batch_for_outputs(runner.program()), None);
            for first in (start..images).step_by(batch) {
                let (range, mut decoded) = (first..images.min(first + batch), ahead.take());
                for trial in group.iter_mut().filter(|trial| trial.answers.len() < range.end) {
                    let progress = Progress {
                        stage: "Checking the inputs".into(),
                        done: done * images + first,
                        total: total * images,
                    };
                    self.monitor.check_in(progress).await?;
                    let read = |range| {
                        self.probes.pictures(device, trial.preprocessor(), trial.input.reading, range)
                    };
                    let pictures = match decoded.take() {
                        Some((steps, pictures)) if steps == trial.steps() => pictures,
                        _ => read(range.clone())?,
                    };
                    let input = normalized(&pictures[trial.answers.len() - first..], &trial.normalization());
                    // An image that fails is read again in its turn.
                    let read_ahead = || {
                        let next =
                            || Some((trial.steps(), read(range.end..images.min(range.end + batch)).ok()?));
                        ahead = ahead.take().or_else(next);
                    };
                    let logits = meanwhile(runner.reals(&input, &[network.output()]), read_ahead).await?;
                    logits[0].chunks(network.classes()).for_each(|logits| trial.answers.push(logits));
                    decoded = Some((trial.steps(), pictures));
                }
            }
            done += group.len();
        }
        Ok(())
    }
}

/// Multiply-adds for one image.
pub(super) fn work_of(build: &Build) -> u64 {
    build
        .model
        .network
        .layers()
        .map(|(_, layer)| layer.conv.output.size() as u64 * layer.conv.fan_in() as u64)
        .sum()
}
