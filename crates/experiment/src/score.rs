//! Accuracies, and whether two of them really differ.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

const Z_95: f64 = 1.959_963_984_540_054;

/// One accuracy less another on the same samples, with its 95% interval.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Difference {
    pub estimate: f64,
    pub low: f64,
    pub high: f64,
}

impl Difference {
    /// Estimates the difference from the numbers of samples that only the first model got right, and that
    /// only the second did.
    ///
    /// This is Wald's paired interval with half a sample added to each cell (Agresti and Min), which
    /// keeps a width when the two models never disagree.
    pub fn paired(only_first: usize, only_second: usize, samples: usize) -> Self {
        let (gap, padded) = (only_first as f64 - only_second as f64, samples as f64 + 2.0);
        let variance = (only_first + only_second + 1) as f64 - gap * gap / padded;
        let (centre, reach) = (gap / padded, Z_95 * variance.sqrt() / padded);
        Self {
            estimate: gap / samples.max(1) as f64,
            low: (centre - reach).max(-1.0),
            high: (centre + reach).min(1.0),
        }
    }

    /// Tells whether the interval leaves out zero.
    pub fn is_clear(self) -> bool {
        self.low > 0.0 || self.high < 0.0
    }
}

/// How a model did on the scored samples.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Score {
    /// This is absent where the data has no labels. The float model's answers then stand in for them in every
    /// difference.
    pub accuracy: Option<f64>,
    pub samples: usize,
    /// The share of samples on which it answers as the float model does.
    pub agreement: f64,
    pub against_float: Difference,
}

impl Score {
    /// Returns the accuracy, or without labels the agreement.
    pub fn figure(&self) -> f64 {
        self.accuracy.unwrap_or(self.agreement)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_interval_is_paired() {
        // The bounds are (50 ± 1.96 · sqrt(151 − 50² / 10002)) / 10002.
        let difference = Difference::paired(100, 50, 10_000);
        assert_eq!(difference.estimate, 0.005);
        assert!((difference.low - 0.002_593).abs() < 1e-6 && (difference.high - 0.007_405).abs() < 1e-6);
        assert!(difference.is_clear());
        assert!(!Difference::paired(1000, 950, 10_000).is_clear());
        assert!(Difference::paired(0, 0, 100).high > 0.01);
    }
}
