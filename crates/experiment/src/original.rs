//! A file that came quantized, beside the float model that it was made from.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Run;

/// A layer's noise matters if its ratio is within this of the file's lowest.
const MATTERS_DB: f64 = 10.0;
/// The file is to blame where it is this far behind.
const BEHIND_DB: f64 = 2.0;

/// The report's own run is the file's, measured against this model.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Original {
    pub name: String,
    /// What the report's settings make of it.
    pub instead: Run,
    /// The outputs follow the layers.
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
    /// Of the layers whose noise matters and is clearly more than ours, the one at which the file's ratio falls furthest.
    pub fn culprit(&self) -> Option<&LayerLoss> {
        let measured =
            Vec::from_iter(self.layers.iter().filter_map(|it| Some((it, it.file_db?, it.instead_db?))));
        let lowest = measured.iter().map(|it| it.1).reduce(f64::min)?;
        // Before the first layer, it could have been as good as ours.
        let before =
            measured.iter().scan(measured[0].2, |least, it| Some(std::mem::replace(least, least.min(it.1))));
        let suspects =
            measured.iter().zip(before).filter(|(it, _)| it.1 <= (lowest + MATTERS_DB).min(it.2 - BEHIND_DB));
        suspects.max_by(|a, b| (a.1 - a.0.1).total_cmp(&(b.1 - b.0.1))).map(|(it, _)| it.0)
    }
}
