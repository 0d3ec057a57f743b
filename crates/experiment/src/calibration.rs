//! Each method's clip on a transformer's own tensors, and the time that it takes to find.

use clipscope_quant::{Bits, Grid, Method, keyword_enum};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Choice, DeviceInfo, Machine};

/// The sweep disagrees with OCTAV from this multiple of its clip.
const DISAGREEMENT: f32 = 1.5;

/// Each method's clip on a transformer's tensors, and the time that it took to find.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct CalibrationReport {
    pub model: String,
    pub data: String,
    pub bits: Bits,
    /// An activation's clip is the mean over this many batches.
    pub batches: usize,
    /// This counts the windows of all batches.
    pub windows: usize,
    pub device: DeviceInfo,
    pub machine: Machine,
    /// The tensors run from the first layer to the last. One that several layers read is listed once.
    pub tensors: Vec<CalibratedTensor>,
}

keyword_enum! {
    #[non_exhaustive]
    pub enum TensorRole {
        /// The tensor is a linear layer's weights.
        Weights = "weights",
        Input = "input",
        /// The tensor is an operand of one of attention's two matrix products.
        Attention = "attention",
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct CalibratedTensor {
    pub name: String,
    pub role: TensorRole,
    pub grid: Grid,
    /// This counts the values of all batches. The max, the errors and the times cover all batches too.
    pub values: u64,
    pub max: f32,
    /// For weights, the clip is the mean of the rows' own.
    pub choices: Vec<Choice>,
    pub octav_seconds: f64,
    pub sweep_seconds: f64,
    /// This is present where the sweep disagrees with OCTAV.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub histogram: Option<Binned>,
}

/// A tensor in brief: each bin's mean, and the number of values in it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Binned {
    pub means: Vec<f32>,
    pub counts: Vec<u32>,
}

impl CalibratedTensor {
    pub fn choice(&self, method: Method) -> Option<Choice> {
        self.choices.iter().find(|choice| choice.method == method).copied()
    }

    /// Returns OCTAV's choice and the sweep's, if outliers have drawn the sweep far above OCTAV.
    pub fn disagreement(&self) -> Option<[Choice; 2]> {
        let [octav, sweep] = [self.choice(Method::Octav)?, self.choice(Method::Sweep)?];
        (sweep.clip > DISAGREEMENT * octav.clip).then_some([octav, sweep])
    }
}

impl CalibrationReport {
    /// Returns the tensors on which the sweep disagrees, the worst first, with OCTAV's choice and the
    /// sweep's.
    pub fn disagreements(&self) -> Vec<(&CalibratedTensor, [Choice; 2])> {
        let mut found: Vec<_> =
            self.tensors.iter().filter_map(|tensor| Some((tensor, tensor.disagreement()?))).collect();
        let ratio = |[octav, sweep]: [Choice; 2]| sweep.clip / octav.clip;
        found.sort_by(|a, b| ratio(b.1).total_cmp(&ratio(a.1)));
        found
    }

    /// Returns the time that OCTAV and the sweep took, on all weights or on all activations.
    pub fn seconds(&self, of_weights: bool) -> [f64; 2] {
        let tensors = self.tensors.iter().filter(|tensor| (tensor.role == TensorRole::Weights) == of_weights);
        tensors.fold([0.0; 2], |[octav, sweep], tensor| {
            [octav + tensor.octav_seconds, sweep + tensor.sweep_seconds]
        })
    }
}
