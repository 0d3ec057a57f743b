//! Results that a change of one control leaves valid.

use std::{
    collections::{HashMap, VecDeque},
    hash::{DefaultHasher, Hash, Hasher},
    sync::Arc,
};

use clipscope_model::Plan;
use clipscope_quant::Points;

use crate::score::Predictions;

/// All of it belongs to one device.
#[derive(Default)]
pub(crate) struct Caches {
    pub(crate) device: u64,
    /// By node: the mean of the float model's tensor over the calibration samples.
    pub(crate) means: HashMap<usize, Vec<f64>>,
    /// By node: the float model's tensors over the calibration samples.
    pub(crate) activations: HashMap<usize, Arc<Points>>,
    /// By node.
    pub(crate) weights: HashMap<usize, Arc<Points>>,
    pub(crate) clips: Recent<Vec<f32>, 2048>,
    /// Unfinished ones too: a cancelled run resumes.
    pub(crate) predictions: Recent<Predictions, 96>,
    /// Divergences and signal-to-noise ratios.
    pub(crate) measures: Recent<Vec<f64>, 512>,
}

/// The `N` entries used last.
pub(crate) struct Recent<T, const N: usize>(VecDeque<(u64, T)>);

impl<T, const N: usize> Default for Recent<T, N> {
    fn default() -> Self {
        Self(VecDeque::new())
    }
}

impl<T: Clone, const N: usize> Recent<T, N> {
    pub(crate) fn get(&mut self, key: u64) -> Option<T> {
        let value = self.0.iter().find(|entry| entry.0 == key)?.1.clone();
        self.insert(key, value.clone());
        Some(value)
    }

    pub(crate) fn insert(&mut self, key: u64, value: T) {
        self.0.retain(|entry| entry.0 != key);
        self.0.push_front((key, value));
        self.0.truncate(N);
    }
}

pub(crate) fn key(parts: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    parts.hash(&mut hasher);
    hasher.finish()
}

/// Equal for plans that give the same program, however their clips were chosen.
pub(crate) fn plan_key(plan: &Plan) -> u64 {
    let mut hasher = DefaultHasher::new();
    for (index, node) in plan.nodes.iter().enumerate() {
        node.bias_shift.iter().for_each(|shift| (index, shift.to_bits()).hash(&mut hasher));
        for quantizer in node.weights.iter().chain(&node.inputs) {
            (index, quantizer.grid, quantizer.clips.len()).hash(&mut hasher);
            quantizer.clips.iter().for_each(|clip| clip.to_bits().hash(&mut hasher));
        }
    }
    hasher.finish()
}
