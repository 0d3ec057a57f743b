//! The graph of a quantized model.

use clipscope_model::Shape;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// One operator. Nodes are listed in the order they run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct MapNode {
    pub name: String,
    /// What it computes, in words for people.
    pub operator: String,
    /// The indices of the earlier nodes that it reads.
    pub inputs: Vec<usize>,
    /// The shape of its result, for one sample.
    pub shape: Shape,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_output: bool,
    /// Its index in the report's `layers`, if it has weights.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub layer: Option<usize>,
    /// The signal-to-noise ratio at the model's outputs, with only this layer and the operators that it feeds quantized.
    /// It is absent where that adds no noise.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub output_db: Option<f64>,
}
