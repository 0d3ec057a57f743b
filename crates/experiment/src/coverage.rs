//! How much of a model runs in integers.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::numbers::{percent, plural};

/// What stayed in float, and what share of the model did not.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Coverage {
    /// The share of the weights that are integers.
    pub integer_weights: f64,
    /// The share of the multiply-adds that are done in integers. Parts that are never run are not counted.
    pub integer_multiplications: f64,
    pub float_parts: Vec<FloatPart>,
}

/// Nodes that stayed in float for one reason.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct FloatPart {
    pub reason: String,
    pub nodes: Vec<String>,
}

impl Coverage {
    pub fn words(&self) -> String {
        format!(
            "{} of the weights and {} of the multiplications are in integers",
            percent(self.integer_weights),
            percent(self.integer_multiplications)
        )
    }

    /// The first row is the header.
    pub fn table(&self) -> Vec<Vec<String>> {
        let row = |part: &FloatPart| {
            let first = part.nodes.first().cloned().unwrap_or_default();
            vec![
                part.reason.clone(),
                if part.nodes.len() > 1 {
                    format!("{}, from {first}", plural(part.nodes.len(), "node"))
                } else {
                    first
                },
            ]
        };
        [vec!["Why it stays in float".into(), "Where".into()]]
            .into_iter()
            .chain(self.float_parts.iter().map(row))
            .collect()
    }
}
