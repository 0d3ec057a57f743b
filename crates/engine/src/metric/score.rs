//! What a model has given on the scored samples, and the one figure that models are compared by.

use std::hash::Hasher;

use clipscope_experiment::{Answer, Difference, OutputReport, Score};
use clipscope_model::Network;
use fnv::FnvHasher;

use super::{Powers, Tally, Task};

/// A model's results on the first so many scored samples.
#[derive(Clone, Default)]
pub(crate) struct Predictions {
    pub(crate) samples: usize,
    /// The answer for each sample, if the model gives classes.
    pub(crate) answers: Vec<Answer>,
    /// The digest of the last sums, if there are any.
    digest: Option<u64>,
    /// The total KL divergence from the float model's scores, and the number of samples in it.
    pub(crate) divergence: (f64, usize),
    /// One for each output.
    pub(crate) tallies: Vec<Tally>,
}

impl Predictions {
    pub(crate) fn add_sums(&mut self, sums: &[i32]) {
        let mut hasher = self.digest.map_or_else(FnvHasher::default, FnvHasher::with_key);
        sums.iter().for_each(|sum| hasher.write(&sum.to_le_bytes()));
        self.digest = Some(hasher.finish());
    }

    /// The mean, for a model that gives scores.
    pub(crate) fn kl_divergence(&self) -> Option<f64> {
        (self.divergence.1 > 0).then(|| self.divergence.0 / self.divergence.1 as f64)
    }

    pub(crate) fn outputs(&self, network: &Network) -> Vec<OutputReport> {
        let each = self.tallies.iter().zip(network.outputs()).enumerate();
        each.map(|(nth, (tally, output))| tally.report(&output.name, nth == 0 && !self.answers.is_empty()))
            .collect()
    }

    pub(crate) fn digest(&self) -> Option<String> {
        self.digest.map(|digest| format!("{digest:016x}"))
    }

    /// One of the powers of the first so many samples. Each output's counts as a share of its whole signal.
    fn powers(&self, samples: usize, power: fn(&Powers) -> f64) -> Vec<f64> {
        let (has_signals, mut totals) =
            (self.tallies.iter().any(Tally::is_signal), vec![0.0; samples.min(self.samples)]);
        for tally in self.tallies.iter().filter(|tally| tally.is_signal() == has_signals) {
            let signal = Powers::total(&tally.samples[..totals.len()]).signal;
            totals
                .iter_mut()
                .zip(&tally.samples)
                .filter(|_| signal > 0.0)
                .for_each(|(total, own)| *total += power(own) / signal);
        }
        totals
    }
}

/// Scores models against the labels and against the float model, on the first so many samples.
pub(crate) struct Scorer<'a> {
    task: Task,
    samples: usize,
    /// Where the data has none, the float model's answers stand in.
    pub(crate) labels: Vec<u32>,
    is_labelled: bool,
    float: &'a Predictions,
}

impl<'a> Scorer<'a> {
    pub(crate) fn new(
        task: Task,
        labels: Option<impl Iterator<Item = u32>>,
        float: &'a Predictions,
        samples: usize,
    ) -> Self {
        let is_labelled = labels.is_some();
        let labels = match labels {
            Some(labels) => labels.take(samples).collect(),
            None => float.answers.iter().take(samples).map(|answer| answer.class).collect(),
        };
        Self { task, samples, labels, is_labelled, float }
    }

    pub(crate) fn score(&self, run: &Predictions) -> Score {
        let samples = run.samples.min(self.samples);
        if self.task == Task::Signal {
            let against_float = Difference::of_powers(
                &run.powers(samples, |it| it.signal),
                &run.powers(samples, |it| it.noise),
            );
            return Score { accuracy: None, samples, agreement: None, against_float };
        }
        let (answers, share) = (&run.answers[..samples], |count: usize| count as f64 / samples.max(1) as f64);
        let right = answers.iter().zip(&self.labels).filter(|(answer, label)| answer.class == **label);
        Score {
            accuracy: self.is_labelled.then(|| share(right.count())),
            samples,
            agreement: Some(share(
                answers.iter().zip(&self.float.answers).filter(|(a, b)| a.class == b.class).count(),
            )),
            against_float: self.difference(run, self.float),
        }
    }

    /// The score of `first` less that of `second`, on the samples that both have run.
    pub(crate) fn difference(&self, first: &Predictions, second: &Predictions) -> Difference {
        let samples = first.samples.min(second.samples).min(self.samples);
        if self.task == Task::Signal {
            let [first, second] = [first, second].map(|run| run.powers(samples, |it| it.noise));
            return Difference::of_powers(&second, &first);
        }
        let only = |right: &Predictions, wrong: &Predictions| {
            let all = right.answers.iter().zip(&wrong.answers).zip(&self.labels);
            all.filter(|&((a, b), &label)| a.class == label && b.class != label).count()
        };
        Difference::paired(only(first, second), only(second, first), samples)
    }
}
