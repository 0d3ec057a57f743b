//! What a model has given on the scored samples so far.

use std::{hash::Hasher, sync::Arc};

use clipscope_experiment::Answer;
use fnv::FnvHasher;

/// A model's results on the first so many scored samples.
#[derive(Clone, Default)]
pub(crate) struct Predictions {
    /// These come from the first output.
    pub(crate) answers: Vec<Answer>,
    /// The digest of the first output's sums, if it has any.
    digest: Option<u64>,
    /// For each output, the values that its noise is measured on. They are kept batch by batch, so that a clone is cheap.
    pub(crate) excerpts: Vec<Vec<Arc<[f32]>>>,
}

impl Predictions {
    pub(crate) fn add_sums(&mut self, sums: &[i32]) {
        let mut hasher = self.digest.map_or_else(FnvHasher::default, FnvHasher::with_key);
        sums.iter().for_each(|sum| hasher.write(&sum.to_le_bytes()));
        self.digest = Some(hasher.finish());
    }

    pub(crate) fn digest(&self) -> Option<String> {
        self.digest.map(|digest| format!("{digest:016x}"))
    }
}
