//! Scores, and whether two of them really differ.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::numbers::{decibels, percent};

const Z_95: f64 = 1.959_963_984_540_054;

/// No ratio counts as higher than this, which is the precision of an f32.
pub const NOISELESS_DB: f64 = 144.0;

/// One score less another on the same samples, with its 95% interval.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Difference {
    pub estimate: f64,
    pub low: f64,
    pub high: f64,
    /// Whether it is of signal-to-noise ratios. Otherwise it is a share of the samples.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub in_decibels: bool,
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
            in_decibels: false,
        }
    }

    /// The ratio of two total powers, each given sample by sample. The interval is the delta method's, on its logarithm.
    pub fn of_powers(upper: &[f64], lower: &[f64]) -> Self {
        let samples = upper.len().min(lower.len());
        let [above, below] =
            [upper, lower].map(|powers| powers[..samples].iter().sum::<f64>().max(f64::MIN_POSITIVE));
        let squares: f64 =
            upper.iter().zip(lower).map(|(upper, lower)| (upper / above - lower / below).powi(2)).sum();
        let error = (squares * samples as f64 / (samples as f64 - 1.0).max(1.0)).sqrt();
        let estimate = (10.0 * (libm::log10(above) - libm::log10(below))).clamp(-NOISELESS_DB, NOISELESS_DB);
        let reach = Z_95 * 10.0 / std::f64::consts::LN_10 * error;
        Self { estimate, low: estimate - reach, high: estimate + reach, in_decibels: true }
    }

    /// Its low end, its estimate and its high end as people read them: in points, or in decibels.
    pub fn shown(self) -> [f64; 3] {
        [self.low, self.estimate, self.high].map(|value| if self.in_decibels { value } else { 100.0 * value })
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
    /// The share of samples on which it answers as the float model does. This is absent for a model that gives no
    /// classes.
    pub agreement: Option<f64>,
    /// For a model that gives no classes, this is its signal-to-noise ratio, with each output's noise weighed alike.
    pub against_float: Difference,
}

impl Score {
    /// Returns the accuracy, or without labels the agreement, or without classes the ratio in decibels.
    pub fn figure(&self) -> f64 {
        self.accuracy.or(self.agreement).unwrap_or(self.against_float.estimate)
    }

    /// Prints [`Score::figure`].
    pub fn words(&self) -> String {
        match self.against_float.in_decibels {
            true => decibels(Some(self.figure()).filter(|&ratio| ratio < NOISELESS_DB)),
            false => percent(self.figure()),
        }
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

    #[test]
    fn a_ratio_is_as_sure_as_its_samples_are_alike() {
        let alike = Difference::of_powers(&[100.0, 300.0], &[1.0, 3.0]);
        assert!(alike.shown().iter().all(|end| (end - 20.0).abs() < 1e-9));
        // The shares differ by a quarter in each sample, so the logarithm's standard error is a half.
        let unlike = Difference::of_powers(&[200.0, 200.0], &[1.0, 3.0]);
        assert!((unlike.high - 20.0 - 4.256).abs() < 1e-3);
        assert_eq!(Difference::of_powers(&[1.0], &[0.0]).estimate, NOISELESS_DB);
    }
}
