//! Finding the mean and the std that a model was trained with, which its file does not record.
//!
//! The usual ones race on the calibration samples. A later one must clearly beat an earlier one, so that
//! luck does not choose among figures that differ in their third digit.

use clipscope_experiment::words::{figures, percent};
use clipscope_model::{Normalization, Program};

use crate::{
    Error, Monitor,
    intake::{normalized, unchanged},
    job::Job,
    score::top_answer,
};

/// Multiply-adds that the race may take, unless that leaves it fewer samples than `FEWEST_SAMPLES`.
const WORK: u64 = 1 << 37;
const FEWEST_SAMPLES: usize = 24;
/// Standard errors by which one must lead to replace an earlier one, and to end another's race.
const CLEAR_LEAD: f64 = 2.0;
const DECISIVE_LEAD: f64 = 3.5;
/// On few samples no lead is clear, and one of this much accuracy is the best evidence there is.
const WIDE_GAP: f64 = 0.095;
/// Fewer than this cannot tell similar ones apart.
const ENOUGH_SAMPLES: usize = 100;

#[derive(Clone)]
pub(crate) struct Chosen {
    pub(crate) normalization: Normalization,
    /// How, if the user did not give it.
    pub(crate) note: Option<String>,
}

struct Candidate {
    name: &'static str,
    normalization: Normalization,
    /// For each sample so far.
    right: Vec<bool>,
}

impl Candidate {
    /// In standard errors, on the samples that both have run.
    fn lead_over(&self, other: &Self) -> f64 {
        let only = |first: &Self, second: &Self| {
            first.right.iter().zip(&second.right).filter(|&(&a, &b)| a && !b).count() as f64
        };
        let (wins, losses) = (only(self, other), only(other, self));
        (wins - losses) / (wins + losses).max(1.0).sqrt()
    }

    fn accuracy(&self) -> f64 {
        self.right.iter().filter(|&&right| right).count() as f64 / self.right.len().max(1) as f64
    }

    fn describe(&self) -> String {
        format!(
            "{} (mean {}; std {})",
            self.name,
            figures(&self.normalization.mean),
            figures(&self.normalization.std)
        )
    }
}

/// The likeliest first.
fn candidates(channels: usize, classes: usize, bgr: bool) -> Vec<Candidate> {
    let byte = 1.0 / 255.0;
    let mut usual = vec![
        ("pixels from −1 to 1", Normalization::default()),
        ("ImageNet's", Normalization::imagenet()),
        ("pixels from 0 to 1", Normalization::new(&[0.0], &[1.0])),
        ("pixels from 0 to 255", Normalization::new(&[0.0], &[byte])),
    ];
    match (channels, classes) {
        (3, 1000 | 1001) => {
            usual.swap(0, 1);
            usual.push((
                "Caffe's",
                Normalization::new(&[123.68 * byte, 116.779 * byte, 103.939 * byte], &[byte]),
            ));
        }
        (3, _) => usual.extend([
            ("CIFAR-10's", Normalization::new(&[0.4914, 0.4822, 0.4465], &[0.247, 0.2435, 0.2616])),
            (
                "CIFAR-10's as often copied",
                Normalization::new(&[0.4914, 0.4822, 0.4465], &[0.2023, 0.1994, 0.201]),
            ),
        ]),
        _ => usual.extend([
            ("MNIST's", Normalization::new(&[0.1307], &[0.3081])),
            ("Fashion-MNIST's", Normalization::new(&[0.286], &[0.353])),
        ]),
    }
    usual.retain(|usual| usual.1.check(channels).is_ok());
    let candidate = |(name, mut normalization): (_, Normalization)| {
        if bgr {
            normalization.mean.reverse();
            normalization.std.reverse();
        }
        Candidate { name, normalization, right: Vec::new() }
    };
    usual.into_iter().map(candidate).collect()
}

/// The best of those that finished a race of `tried`, and the note that says so.
fn winner(tried: usize, finalists: Vec<Candidate>) -> (Normalization, Option<String>) {
    let is_open = finalists.len() > 1 && finalists[0].right.len() < ENOUGH_SAMPLES;
    let replaces = |next: &Candidate, best: &Candidate| {
        next.lead_over(best) > CLEAR_LEAD || next.accuracy() >= best.accuracy() + WIDE_GAP
    };
    let best = finalists.into_iter().reduce(|best, next| if replaces(&next, &best) { next } else { best });
    let best = best.expect("the leader stays in the race");
    let (found, accuracy, samples) = (best.describe(), percent(best.accuracy()), best.right.len());
    let doubt = if is_open { ". Those are too few to be sure, so give them if you know them" } else { "" };
    let note = format!(
        "no mean and std were given, so {tried} usual normalizations were tried, and none did clearly better than {found}, with {accuracy} on {samples} calibration images{doubt}"
    );
    (best.normalization, Some(note))
}

impl<M: Monitor> Job<'_, M> {
    pub(crate) fn normalization(&self) -> &Chosen {
        self.caches.normalization.as_ref().expect("a job chooses its normalization first")
    }

    pub(crate) async fn choose_normalization(&mut self) -> Result<(), Error> {
        if self.caches.normalization.is_some() {
            return Ok(());
        }
        let (subject, network) = (self.subject, self.network());
        let images = subject.split.calibration_images();
        let mut candidates = candidates(
            network.input_shape().channels,
            network.classes(),
            subject.intake.preprocessing(images).bgr,
        );
        let (normalization, note) = match (
            &subject.normalization,
            images.labels().filter(|_| !images.are_normalized()),
        ) {
            _ if subject.data.test.are_normalized() && images.are_normalized() => (unchanged(), None),
            (Some(given), _) => (given.clone(), None),
            _ if subject.interface.takes_bytes() => (
                Normalization::new(&[0.0], &[1.0 / 255.0]),
                Some("the model takes bytes, so it gets pixels from 0 to 255".into()),
            ),
            (None, None) => {
                let note = format!(
                    "no mean and std were given, and without labels none can be tested, so {} is assumed. Give the ones that the model was trained with",
                    candidates[0].describe()
                );
                (candidates.swap_remove(0).normalization, Some(note))
            }
            (None, Some(labels)) => winner(candidates.len(), self.race(candidates, labels).await?),
        };
        self.caches.normalization = Some(Chosen { normalization, note });
        Ok(())
    }

    /// Returns those that were never decisively behind.
    async fn race(
        &mut self,
        mut candidates: Vec<Candidate>,
        labels: &[u32],
    ) -> Result<Vec<Candidate>, Error> {
        let (subject, network) = (self.subject, self.network());
        let mut runner = self.device.load(Program::float(network))?;
        let affordable =
            (WORK / runner.program().work_per_sample().max(1)).min(1 << 20) as usize / candidates.len();
        let (all, batch) = (&subject.split.calibration, self.device.batch(runner.program()));
        let samples: Vec<usize> =
            all.iter().copied().step_by((all.len() / affordable.max(FEWEST_SAMPLES)).max(1)).collect();
        self.begin("Trying normalizations", 1);
        // Rounds have one length on every device, so that all make the same choice.
        let rounds = samples.len().div_ceil(FEWEST_SAMPLES).min(8);
        for round in 0..rounds {
            let members: Vec<usize> = samples.iter().copied().skip(round).step_by(rounds).collect();
            for indices in members.chunks(batch) {
                let pictures = subject.intake.pictures(
                    self.device.host(),
                    subject.split.calibration_images(),
                    indices,
                )?;
                for candidate in &mut candidates {
                    self.check_in(candidate.right.len(), samples.len()).await?;
                    let logits = runner
                        .reals(&normalized(&pictures, &candidate.normalization), &[network.output()])
                        .await?;
                    let answers = logits[0].chunks(network.classes()).map(top_answer);
                    candidate
                        .right
                        .extend(answers.zip(indices).map(|(answer, &index)| answer.class == labels[index]));
                }
            }
            let beaten: Vec<bool> = candidates
                .iter()
                .map(|one| candidates.iter().any(|other| other.lead_over(one) > DECISIVE_LEAD))
                .collect();
            candidates =
                candidates.into_iter().zip(beaten).filter(|entry| !entry.1).map(|entry| entry.0).collect();
            if candidates.len() == 1 {
                break;
            }
        }
        Ok(candidates)
    }
}
