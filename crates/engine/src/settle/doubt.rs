//! Explanations that the evidence left standing. They gave the same figure, but an export must serve them too.

use std::ops::Range;

use clipscope_formats::Reading;
use clipscope_model::{Normalization, Question};

use super::race::{Probes, Trial};
use crate::{Device, Error, Preprocessor, batches::Samples, preprocess::normalized};

const IMAGES: usize = 64;

pub(crate) struct Doubt {
    probes: Probes,
    /// The explanations that still stand, beginning with the one that was taken.
    standing: Vec<Explanation>,
    pub(crate) question: Question,
    /// Whether the normalization is a guess that no label has tested. The true one may then be any at all.
    is_blind: bool,
}

struct Explanation {
    preprocessor: Preprocessor,
    reading: Reading,
    normalization: Normalization,
    /// The float model's logits for the first probes.
    logits: Vec<Vec<f64>>,
    has_the_interface: bool,
}

impl Doubt {
    pub(super) fn new(probes: Probes, standing: &[Trial], question: Question) -> Self {
        let images = standing.iter().map(|trial| trial.answers.len()).fold(IMAGES, usize::min);
        let interface =
            |trial: &Trial| (trial.build.model.network.input_shape(), trial.build.model.network.classes());
        let explanation = |trial: &Trial| Explanation {
            preprocessor: trial.preprocessor(),
            reading: trial.input.reading,
            normalization: trial.normalization(),
            logits: trial.answers.logits[..images].to_vec(),
            has_the_interface: interface(trial) == interface(&standing[0]),
        };
        let is_blind = !probes.is_labelled() && standing[0].input.guess.is_some();
        Self { probes, is_blind, standing: standing.iter().map(explanation).collect(), question }
    }

    /// Whether one quantized model can be run under every explanation, to see what each would cost.
    pub(crate) fn can_be_tested(&self) -> bool {
        !self.is_blind && self.standing.iter().all(|explanation| explanation.has_the_interface)
    }

    /// The same few samples under each explanation, beginning with the one that was taken.
    pub(crate) fn explanations<'a>(&'a self, device: &'a Device) -> impl Iterator<Item = Explained<'a>> {
        self.standing.iter().map(move |explanation| Explained { probes: &self.probes, explanation, device })
    }
}

/// Samples as one explanation has them.
pub(crate) struct Explained<'a> {
    probes: &'a Probes,
    explanation: &'a Explanation,
    device: &'a Device,
}

impl Explained<'_> {
    pub(crate) fn float_logits(&self) -> &[Vec<f64>] {
        &self.explanation.logits
    }
}

impl Samples for Explained<'_> {
    fn count(&self) -> usize {
        self.explanation.logits.len()
    }

    fn read(&self, range: Range<usize>) -> Result<Vec<f32>, Error> {
        let Explanation { preprocessor, reading, normalization, .. } = self.explanation;
        Ok(normalized(&self.probes.pictures(self.device, *preprocessor, *reading, range)?, normalization))
    }
}
