//! A function that has no kernel here. Another library computes it in floats, on the processor.

use std::{fmt::Debug, sync::Arc};

use crate::Shape;

/// What computes a [`Foreign`] operator.
pub trait ForeignFunction: Debug + Send + Sync {
    /// Computes one sample, with channels innermost. If it fails, it leaves NaN and keeps the cause.
    fn run(&self, operands: &[&[f32]], result: &mut [f32]);

    /// The cause of the last failure, once.
    fn take_failure(&self) -> Option<String>;
}

/// An operator that stays in float.
#[derive(Clone, Debug)]
pub struct Foreign {
    pub function: Arc<dyn ForeignFunction>,
    pub output: Shape,
    /// The name of its operator in ONNX.
    pub kind: String,
    /// Why it has no integer form. This continues a sentence about the operator, and is empty if it only copies.
    pub reason: String,
    pub weights: usize,
    /// The multiply-adds of one sample.
    pub multiplications: u64,
}

impl Foreign {
    /// Each operand holds so many samples, one after another.
    pub fn run(&self, operands: &[&[f32]], samples: usize) -> Vec<f32> {
        let mut results = vec![f32::NAN; samples * self.output.size()];
        for (nth, result) in results.chunks_mut(self.output.size()).enumerate() {
            let own = operands.iter().map(|all| &all[nth * (all.len() / samples)..][..all.len() / samples]);
            self.function.run(&own.collect::<Vec<_>>(), result);
        }
        results
    }
}

impl PartialEq for Foreign {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.function, &other.function)
    }
}
