//! The ways to choose a clip.

use std::{fmt, str::FromStr};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::SettingError;

/// A rule that chooses a clip from a tensor's values.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String", into = "String")]
#[non_exhaustive]
pub enum Method {
    /// Clips at the largest magnitude.
    Max,
    /// Clips at the root of OCTAV's recursion (Sakr et al., 2022).
    Octav,
    /// Tries each hundredth of the max, and keeps the clip with the least measured squared error.
    Sweep,
    /// Clips at this percentile of the magnitudes, zeros included, or at the max where that is 0.
    Percentile(f64),
    /// Clips at this multiple of the root mean square, or at the max if that is less.
    Sigma(f64),
    /// Clips at the threshold with the least KL divergence on a 2,048-bin histogram.
    Entropy,
    /// Training learns the step of every quantizer (Esser et al., 2020).
    Lsq,
    /// Training learns the clip of each activation (Choi et al., 2018). Weights have OCTAV's.
    Pact,
}

impl Method {
    /// Lists one method of each kind, with its usual parameter.
    pub const USUAL: [Self; 6] =
        [Self::Max, Self::Octav, Self::Sweep, Self::Percentile(99.9), Self::Sigma(3.0), Self::Entropy];

    /// Tells whether its clips come from training. Values alone give OCTAV's in their place.
    pub fn is_learned(self) -> bool {
        matches!(self, Self::Lsq | Self::Pact)
    }

    /// Returns the first of the sweep's 100 candidates with the least error. `errors` has one entry for each.
    pub fn best_of_sweep(max: f32, errors: impl FnOnce(&[f32]) -> Vec<f64>) -> f32 {
        let clips: Vec<f32> = (1..=100).map(|k| (f64::from(max) * f64::from(k) / 100.0) as f32).collect();
        let scored = clips.iter().zip(errors(&clips)).filter(|(clip, _)| **clip > 0.0);
        scored.min_by(|a, b| a.1.total_cmp(&b.1)).map_or(max, |(clip, _)| *clip)
    }
}

impl FromStr for Method {
    type Err = SettingError;

    fn from_str(text: &str) -> Result<Self, SettingError> {
        let lower = text.trim().to_ascii_lowercase();
        let (name, parameter) = lower.split_once(':').map_or((&*lower, None), |(n, p)| (n, Some(p)));
        let positive =
            parameter.and_then(|p| p.trim().parse::<f64>().ok()).filter(|p| p.is_finite() && *p > 0.0);
        let (method, expected) = match (name, parameter) {
            ("max", None) => return Ok(Self::Max),
            ("octav", None) => return Ok(Self::Octav),
            ("sweep", None) => return Ok(Self::Sweep),
            ("entropy", None) => return Ok(Self::Entropy),
            ("lsq", None) => return Ok(Self::Lsq),
            ("pact", None) => return Ok(Self::Pact),
            ("percentile", _) => (
                positive.filter(|p| *p <= 100.0).map(Self::Percentile),
                "percentile:P with P above 0 and at most 100, such as percentile:99.9",
            ),
            ("sigma", _) => (positive.map(Self::Sigma), "sigma:K with K above 0, such as sigma:3"),
            _ => (None, "max, octav, sweep, percentile:P, sigma:K or entropy, or for training lsq or pact"),
        };
        method.ok_or_else(|| SettingError::new(expected, text))
    }
}

impl fmt::Display for Method {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Max => f.write_str("max"),
            Self::Octav => f.write_str("octav"),
            Self::Sweep => f.write_str("sweep"),
            Self::Percentile(percent) => write!(f, "percentile:{percent}"),
            Self::Sigma(multiple) => write!(f, "sigma:{multiple}"),
            Self::Entropy => f.write_str("entropy"),
            Self::Lsq => f.write_str("lsq"),
            Self::Pact => f.write_str("pact"),
        }
    }
}

impl TryFrom<String> for Method {
    type Error = SettingError;

    fn try_from(text: String) -> Result<Self, SettingError> {
        text.parse()
    }
}

impl From<Method> for String {
    fn from(method: Method) -> String {
        method.to_string()
    }
}

/// Interpolates between the magnitudes at two neighbouring ranks, which `pair_at` looks up.
pub(crate) fn percentile(percent: f64, len: u64, max: f32, pair_at: impl FnOnce(u64) -> (f64, f64)) -> f32 {
    let rank = percent.clamp(0.0, 100.0) / 100.0 * (len - 1) as f64;
    let (below, above) = pair_at(rank as u64);
    let clip = (below + (above - below) * rank.fract()) as f32;
    if clip > 0.0 { clip } else { max }
}

pub(crate) fn sigma(multiple: f64, mean_square: f64, max: f32) -> f32 {
    ((multiple * mean_square.sqrt()) as f32).clamp(f32::from_bits(1), max)
}
