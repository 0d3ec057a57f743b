//! The optional parts of a [`crate::QuantizeReport`].

use clipscope_model::{Arithmetic, Rounding};
use clipscope_quant::{Bits, Grid, Method, keyword_enum};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    Benchmark, CloseUp, Difference, Distillation, Distribution, Explanation, MapNode, Original, OutputReport,
    RoundedWeight, Score, Search, StageScore,
};

/// Each analysis is present only if it was asked for.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[non_exhaustive]
pub struct Analyses {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub histograms: Option<Vec<LayerHistograms>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub inspection: Option<Inspection>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub map: Option<Vec<MapNode>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ladder: Option<Vec<Rung>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stages: Option<Vec<StageScore>>,
    /// Its rows use nearest rounding, whatever the main run does.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bits_sweep: Option<Vec<SweepPoint>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub snr: Option<Snr>,
    /// Its rows use nearest rounding, whatever the main run does.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sensitivity: Option<Vec<Sensitivity>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fit_size: Option<SizeFit>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub search: Option<Search>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub original: Option<Original>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub distillation: Option<Distillation>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub answers: Option<Answers>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub close_up: Option<CloseUp>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub trace: Option<Trace>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub benchmark: Option<Benchmark>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct LayerHistograms {
    pub name: String,
    pub weights: Distribution,
    pub input: Distribution,
}

keyword_enum! {
    /// One of the two tensors that a layer quantizes.
    #[derive(Default)]
    pub enum Operand {
        #[default]
        Weights = "weights",
        Input = "input",
    }
}

/// One tensor of one layer, close up.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Inspection {
    pub layer: String,
    pub operand: Operand,
    /// The output channel studied, where each has its own clip.
    pub channel: Option<usize>,
    /// This is the clip in use. A layer that is left in float has none.
    pub clip: Option<f32>,
    /// This is the lower end in use, for an input with a zero point.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub low: Option<f32>,
    /// The first of the channel's weights that compensated rounding came to, in that order.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub compensation: Vec<RoundedWeight>,
    pub explanation: Explanation,
    /// The weights' error in each output channel, for the main run and then the baseline.
    pub channel_mse: Vec<Vec<f64>>,
    /// The layer's output, and what the ReLU after it leaves.
    pub outputs: Vec<Output>,
}

/// After ReLU, the grid and clip are those of the next quantizer. Before it, or where a float layer
/// follows, they are what the method would choose at the activation width.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Output {
    pub after_relu: bool,
    pub distribution: Distribution,
    pub grid: Grid,
    pub clip: f32,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub low: Option<f32>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Rung {
    pub arithmetic: Arithmetic,
    #[serde(flatten)]
    pub score: Score,
    pub baseline: Option<Score>,
    /// This is the main run's accuracy minus the baseline's.
    pub gain: Option<Difference>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SweepPoint {
    pub method: Method,
    pub bits: Bits,
    #[serde(flatten)]
    pub score: Score,
    /// This is the accuracy minus that of max-scaling at the same width.
    pub against_max: Difference,
    pub weight_bytes: usize,
}

/// Signal-to-noise ratios at the layers' outputs, on calibration samples.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Snr {
    pub samples: usize,
    pub layers: Vec<LayerSnr>,
    pub baseline: Option<Vec<LayerSnr>>,
}

/// A ratio is absent where there is no noise, or no signal.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct LayerSnr {
    pub name: String,
    /// This ratio is measured with this layer alone quantized, by nearest rounding.
    pub own_db: Option<f64>,
    /// This ratio is measured at the model's outputs, with only this layer and the operators that it feeds quantized. It
    /// shows the harm that a layer does, where the others show its noise.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub output_db: Option<f64>,
    /// This ratio is measured in the whole quantized model.
    pub accumulated_db: Option<f64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Sensitivity {
    pub name: String,
    /// The model scores this with only this layer and the operators that it feeds quantized.
    pub only: Score,
    /// The model scores this with this layer alone left in float.
    pub spared: Score,
    /// This is the accuracy of `spared` minus that of the whole model with nearest rounding.
    pub recovered: Difference,
}

/// Weight widths chosen for a budget, on calibration samples alone.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SizeFit {
    pub budget_bytes: usize,
    /// The size with every free layer at 2 bits.
    pub least_bytes: usize,
    /// This is absent if the budget is below `least_bytes`.
    pub fitted: Option<Widths>,
    /// This is the fitted accuracy minus that of the widest uniform model within the budget.
    pub gain: Option<Difference>,
    /// Each width has one uniform model, starting from 2 bits.
    pub uniform: Vec<Widths>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Widths {
    /// Each layer has an entry, which is absent if the layer is left in float.
    pub weight_bits: Vec<Option<Bits>>,
    pub weight_bytes: usize,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub file_bytes: Option<usize>,
    /// Only the fitted model and the uniform one that it is compared with can be compensated.
    #[serde(default)]
    pub rounding: Rounding,
    #[serde(flatten)]
    pub score: Score,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub outputs: Vec<OutputReport>,
}

keyword_enum! {
    /// What quantization did to an answer that it changed.
    pub enum Change {
        /// The answer was right in float, and is wrong now.
        Broken = "broken",
        /// The answer was wrong in float, and is right now.
        Fixed = "fixed",
        /// Both answers are wrong.
        Other = "other",
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Answers {
    pub changed: Vec<ChangedAnswer>,
    /// The cells of the confusion matrix that either model fills.
    pub confusion: Vec<Confusion>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Answer {
    pub class: u32,
    /// This is the class's softmax probability.
    pub confidence: f32,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ChangedAnswer {
    /// This is the image's index in the test split.
    pub image: usize,
    pub label: u32,
    pub change: Change,
    pub float: Answer,
    pub quantized: Answer,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Confusion {
    pub label: u32,
    pub answer: u32,
    pub count: usize,
    pub float_count: usize,
}

/// A trace shows the arithmetic behind one output of each integer layer, for one image. It follows the
/// layer's largest output, unless another was asked for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Trace {
    pub image: usize,
    pub label: u32,
    pub float: Answer,
    pub quantized: Answer,
    pub layers: Vec<LayerTrace>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct LayerTrace {
    pub name: String,
    /// The output's channel, row and column.
    pub position: [usize; 3],
    /// How many channels, rows and columns the layer has. A document need not have this.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sides: Option<[usize; 3]>,
    /// The codes under the window, in the order of `weight_codes`. They count from their zero point, so padding is 0.
    pub input_codes: Vec<i16>,
    pub weight_codes: Vec<i8>,
    /// This is the sum of the products of the input codes and the weight codes.
    pub products: i32,
    pub bias: i32,
    /// This is the sum as the device computed it.
    pub sum: i32,
    /// The real number that the sum stands for.
    pub value: f64,
    /// The same output in the float model.
    pub float_value: f64,
    /// This is absent where the sum becomes no code of its own, as when it is a logit or feeds a float layer.
    pub rescale: Option<Rescale>,
}

/// `code = clamp(round(sum · multiplier / 2^shift))`, with ties to even, after any ReLU.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Rescale {
    pub multiplier: u32,
    pub shift: u32,
    /// This is the rounded value before ReLU and the clamp.
    pub rounded: i64,
    pub lowest: i32,
    pub highest: i32,
    /// This is the code as the device computed it, unless the sum is pooled away.
    pub code: i16,
    /// Whether max pooling keeps a larger neighbour in its place. The code is then the one that it would have become.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub pooled_away: bool,
}
