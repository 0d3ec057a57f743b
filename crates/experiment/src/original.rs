//! A file that came quantized, beside the float model that it was made from.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Run;

/// A layer stands out if the file falls this much further behind there.
const CLEAR_LOSS_DB: f64 = 3.0;

/// The report's own run is the file's, measured against this model.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Original {
    pub name: String,
    /// What the report's settings make of it.
    pub instead: Run,
    pub layers: Vec<LayerLoss>,
}

/// The signal-to-noise ratio at one layer's output, with all the noise that it inherits. Each channel may have a factor.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct LayerLoss {
    pub name: String,
    pub file_db: Option<f64>,
    pub instead_db: Option<f64>,
}

impl Original {
    /// The layer at which the file falls furthest behind, and by how many decibels, if any stands out.
    pub fn culprit(&self) -> Option<(&str, f64)> {
        let gaps = self.layers.iter().filter_map(|it| Some((it.name.as_str(), it.instead_db? - it.file_db?)));
        let losses = gaps.scan(0.0, |widest: &mut f64, (name, gap)| {
            Some((name, gap - std::mem::replace(widest, widest.max(gap))))
        });
        losses.filter(|loss| loss.1 >= CLEAR_LOSS_DB).max_by(|a, b| a.1.total_cmp(&b.1))
    }
}
