//! A size, as people type it.

use std::{fmt, str::FromStr};

use clipscope_quant::SettingError;
use serde::{Deserialize, Serialize};

/// Room for the packed weights.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Budget {
    Bytes(usize),
    BitsPerWeight(f64),
}

impl Budget {
    /// Returns the budget in bytes for a model with this many weights.
    pub fn bytes(self, weights: usize) -> usize {
        match self {
            Self::Bytes(bytes) => bytes,
            Self::BitsPerWeight(bits) => (bits * weights as f64 / 8.0) as usize,
        }
    }
}

impl fmt::Display for Budget {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Bytes(bytes) => write!(f, "{bytes}"),
            Self::BitsPerWeight(bits) => write!(f, "{bits}bits"),
        }
    }
}

impl FromStr for Budget {
    type Err = SettingError;

    fn from_str(text: &str) -> Result<Self, SettingError> {
        let lower = text.to_ascii_lowercase();
        let figure = lower.trim_end_matches(|c: char| c.is_ascii_alphabetic() || c == ' ');
        let amount = figure.trim().parse::<f64>().ok().filter(|amount| amount.is_finite() && *amount > 0.0);
        let bytes = |unit: f64| amount.map(|amount| Self::Bytes((amount * unit).round() as usize));
        let budget = match lower[figure.len()..].trim() {
            "" | "b" => bytes(1.0),
            "kb" => bytes(1e3),
            "mb" => bytes(1e6),
            "kib" => bytes(1024.0),
            "mib" => bytes(1024.0 * 1024.0),
            "bit" | "bits" => amount.map(Self::BitsPerWeight),
            _ => None,
        };
        budget.ok_or_else(|| SettingError::new("a size such as 20000, 20kB, 1.5MB or 3.5bits", text))
    }
}
