//! What a model has given on the scored samples so far.

use std::{hash::Hasher, sync::Arc};

use clipscope_experiment::{Answer, OutputReport};
use clipscope_model::{Network, Output};
use fnv::FnvHasher;

use crate::metric::Powers;

/// What a model gives on some samples.
pub(crate) struct Response {
    pub(crate) log_probabilities: Vec<f32>,
    /// An excerpt of each output after the first.
    pub(crate) others: Vec<Vec<f32>>,
}

/// A model's results on the first so many scored samples.
#[derive(Clone, Default)]
pub(crate) struct Predictions {
    /// The answer for each sample, from the first output.
    pub(crate) answers: Vec<Answer>,
    /// The digest of the first output's sums, if it has any.
    digest: Option<u64>,
    /// The total KL divergence from the float model's scores, and the number of samples in it.
    pub(crate) divergence: (f64, usize),
    /// For each output, the values that its noise is measured on. They are kept batch by batch, so that a clone is
    /// cheap.
    pub(crate) excerpts: Vec<Vec<Arc<[f32]>>>,
}

impl Predictions {
    pub(crate) fn add_sums(&mut self, sums: &[i32]) {
        let mut hasher = self.digest.map_or_else(FnvHasher::default, FnvHasher::with_key);
        sums.iter().for_each(|sum| hasher.write(&sum.to_le_bytes()));
        self.digest = Some(hasher.finish());
    }

    /// The mean over the samples whose float scores are kept.
    pub(crate) fn kl_divergence(&self) -> f64 {
        self.divergence.0 / self.divergence.1.max(1) as f64
    }

    /// How far each output is from that of `float`. Both must have run the same samples.
    pub(crate) fn outputs(&self, network: &Network, float: &Self) -> Vec<OutputReport> {
        let of_output = |(nth, output): (usize, &Output)| {
            let [clean, noisy] = [float, self]
                .map(|run| run.excerpts[nth].iter().flat_map(|batch| batch.iter().copied().map(f64::from)));
            let mut powers = Powers::default();
            powers.add(clean.zip(noisy));
            OutputReport {
                name: output.name.clone(),
                snr_db: Some(powers.decibels()).filter(|it| it.is_finite()),
            }
        };
        network.outputs().iter().enumerate().map(of_output).collect()
    }

    pub(crate) fn digest(&self) -> Option<String> {
        self.digest.map(|digest| format!("{digest:016x}"))
    }
}
