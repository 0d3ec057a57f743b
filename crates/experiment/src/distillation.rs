//! What training against the float model's own outputs did to a quantized one.

use clipscope_model::Note;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Difference, OutputReport, Score};

/// The course of a distillation, and the model that it began with. The report's own run is its result.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Distillation {
    pub train_samples: usize,
    /// These are neither trained on nor scored. They choose the result.
    pub held_out_samples: usize,
    pub batch: usize,
    pub planned_steps: usize,
    /// The first is of the start.
    pub checks: Vec<HeldOutCheck>,
    /// The step of the check whose model was kept.
    pub kept_step: usize,
    pub before: Undistilled,
}

/// The integer model on the held-out samples, after so many steps.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct HeldOutCheck {
    pub step: usize,
    /// The KL divergence of class scores, plus half the noise's share of the power of each other output.
    pub divergence: f64,
}

/// The start of a distillation, on the samples that its result is scored on.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Undistilled {
    #[serde(flatten)]
    pub score: Score,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub kl_divergence: Option<f64>,
    pub outputs: Vec<OutputReport>,
    /// The result's figure less this one.
    pub gain: Difference,
}

impl Distillation {
    /// The advice that [`crate::QuantizeReport::distilling_command`] spells out.
    pub fn advice() -> Note {
        Note::advice(
            "Distill it: train the quantized model to give the float model's outputs, which needs no labels",
        )
    }
}
