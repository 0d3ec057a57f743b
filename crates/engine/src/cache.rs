//! Results that a change of one control leaves valid.

use std::{
    collections::{HashMap, VecDeque},
    hash::{DefaultHasher, Hash, Hasher},
    sync::Arc,
};

use clipscope_model::{Equalization, NodePlan};
use clipscope_quant::BinnedValues;
use clipscope_rounding::Nudge;

use crate::metric::Predictions;

/// The results that are kept between jobs. All of them come from one device.
#[derive(Default)]
pub(crate) struct Caches {
    pub(crate) device: u64,
    pub(crate) equalization: Option<Arc<Equalization>>,
    /// Without equalization and with it, for each layer, the mean of its input over the calibration samples.
    pub(crate) mean_inputs: [Option<Arc<[Vec<f64>]>>; 2],
    /// By node and by whether it is equalized, the float model's values over the calibration samples.
    pub(crate) activations: HashMap<(usize, bool), Arc<BinnedValues>>,
    /// Likewise, the weights of a layer.
    pub(crate) weights: HashMap<(usize, bool), Arc<BinnedValues>>,
    /// By node, a layer's recent results of compensated rounding.
    pub(crate) compensated: HashMap<usize, Recent<CompensatedLayer, 6>>,
    /// The float model's outputs on the first scored samples, on the held-out ones, on all that calibrate, and on the few
    /// that probe a layer.
    pub(crate) references: Recent<Vec<Vec<f32>>, 4>,
    pub(crate) clips: Recent<Vec<f32>, 2048>,
    /// Recent predictions. Unfinished ones are kept too, so that a cancelled run resumes.
    pub(crate) predictions: Recent<Predictions, 96>,
    /// Divergences, signal-to-noise ratios and the sizes of files.
    pub(crate) measures: Recent<Vec<f64>, 512>,
}

/// What compensated rounding made of one layer.
#[derive(Clone)]
pub(crate) struct CompensatedLayer {
    pub(crate) placed: NodePlan,
    /// The share of nearest rounding's error that is expected to be left, at any width.
    pub(crate) share_left: f64,
    /// For each output channel, the first weights that were rounded.
    pub(crate) nudges: Arc<[Vec<Nudge>]>,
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
        self.take(key).inspect(|value| self.insert(key, value.clone()))
    }

    pub(crate) fn take(&mut self, key: u64) -> Option<T> {
        Some(self.0.remove(self.0.iter().position(|entry| entry.0 == key)?)?.1)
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
