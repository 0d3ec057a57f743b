use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// How close one output of a quantized model is to the float model's.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct OutputReport {
    pub name: String,
    /// The power of the float output over that of the error, on the scored samples. A large output is measured on an
    /// even part of its values. This is absent where there is no error or no signal.
    pub snr_db: Option<f64>,
}

impl OutputReport {
    /// Its ratio, as tables show it.
    pub fn snr_words(&self) -> String {
        self.snr_db.map_or("–".into(), |decibels| format!("{decibels:.1} dB"))
    }

    /// Each output with its ratio. This gives `None` for a single output, whose accuracy says more.
    pub fn listed(outputs: &[Self]) -> Option<String> {
        let each = outputs.iter().map(|output| format!("{} {}", output.name, output.snr_words()));
        (outputs.len() > 1).then(|| each.collect::<Vec<_>>().join(", "))
    }
}
