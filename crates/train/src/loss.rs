//! Cross-entropy. Logits are few, so it is computed on the host, in f64.

use std::ops::AddAssign;

use bytemuck::{Pod, Zeroable};
use clipscope_engine::top_class;
use clipscope_formats::Finish;
use serde::{Deserialize, Serialize};

/// The loss and the right answers, added up over samples so that batches and workers can be merged.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Tally {
    loss: f64,
    right: u64,
    samples: u64,
}

impl Tally {
    pub(crate) fn loss(self) -> f64 {
        self.loss / self.samples.max(1) as f64
    }

    pub(crate) fn accuracy(self) -> f64 {
        self.right as f64 / self.samples.max(1) as f64
    }
}

impl AddAssign for Tally {
    fn add_assign(&mut self, other: Self) {
        *self = Self {
            loss: self.loss + other.loss,
            right: self.right + other.right,
            samples: self.samples + other.samples,
        };
    }
}

/// Returns the batch's tally, and the gradient of its mean loss with respect to the logits.
pub(crate) fn cross_entropy(logits: &[f32], labels: &[u32]) -> (Tally, Vec<f32>) {
    let (mut tally, mut gradient) = (Tally::default(), Vec::with_capacity(logits.len()));
    for (logits, &label) in logits.chunks(logits.len() / labels.len()).zip(labels) {
        let label = label as usize;
        let logits: Vec<f64> = logits.iter().map(|&logit| logit.into()).collect();
        let (answer, logarithms) = (top_class(&logits), Finish::LogSoftmax.apply(&logits));
        tally += Tally { loss: -logarithms[label], right: u64::from(answer == label), samples: 1 };
        gradient.extend(logarithms.iter().enumerate().map(|(class, logarithm)| {
            // Subnormal gradients would change nothing, and slow every kernel after this.
            let probability = if *logarithm > -50.0 { logarithm.exp() } else { 0.0 };
            ((probability - f64::from(class == label)) / labels.len() as f64) as f32
        }));
    }
    (tally, gradient)
}
