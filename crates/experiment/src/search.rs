//! A search for the model that keeps a goal.

use clipscope_model::Settings;
use clipscope_quant::{Bits, SettingError};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Budget, Score};

/// What a model must keep. With a drop or a ratio the smallest such model is sought, and with a size alone the best.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Goal {
    /// The most bytes of the target's file.
    pub max_size: Option<usize>,
    /// The most points of accuracy that may be lost, or without labels of agreement.
    pub max_drop: Option<f64>,
    /// The least signal-to-noise ratio of each output, in decibels.
    pub min_snr: Option<f64>,
}

impl Goal {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    pub fn bounds_quality(&self) -> bool {
        self.max_drop.is_some() || self.min_snr.is_some()
    }

    /// Each bound that is given, under the name of its flag.
    pub fn pairs(&self) -> Vec<(&'static str, String)> {
        let all = [
            ("max-size", self.max_size.map(|it| it as f64)),
            ("max-drop", self.max_drop),
            ("min-snr", self.min_snr),
        ];
        all.into_iter().filter_map(|(key, value)| Some((key, value?.to_string()))).collect()
    }

    pub fn parse_size(text: &str) -> Result<usize, SettingError> {
        match text.parse() {
            Ok(Budget::Bytes(bytes)) => Ok(bytes),
            _ => Err(SettingError::new("a size such as 20000, 20kB or 1.5MB", text)),
        }
    }

    pub fn parse_drop(text: &str) -> Result<f64, SettingError> {
        let points = text
            .trim()
            .trim_end_matches('%')
            .trim()
            .parse()
            .ok()
            .filter(|points| (0.0..=100.0).contains(points));
        points.ok_or_else(|| SettingError::new("points from 0 to 100, such as 1 or 0.5", text))
    }

    pub fn parse_snr(text: &str) -> Result<f64, SettingError> {
        let ratio = text.trim().to_ascii_lowercase().trim_end_matches("db").trim().parse().ok();
        ratio
            .filter(|ratio: &f64| ratio.is_finite())
            .ok_or_else(|| SettingError::new("decibels, such as 20", text))
    }
}

/// The models that a search quantized in full. The report's own run is of the one that it chose.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Search {
    #[serde(flatten)]
    pub goal: Goal,
    /// The smallest comes first.
    pub candidates: Vec<Candidate>,
}

/// One model, on calibration samples.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Candidate {
    pub settings: Settings,
    /// Each layer has an entry, which is absent if the layer is left in float.
    pub weight_bits: Vec<Option<Bits>>,
    pub file_bytes: usize,
    #[serde(flatten)]
    pub score: Score,
    /// The lowest signal-to-noise ratio of any output.
    pub snr_db: Option<f64>,
}

impl Candidate {
    /// How many layers have each width, such as "2 at 8 bits, 18 at 4".
    pub fn widths_words(&self) -> String {
        let widths = [None].into_iter().chain(Bits::ALL.into_iter().rev().map(Some));
        let each = widths.filter_map(|bits| {
            let layers = Some(self.weight_bits.iter().filter(|&&own| own == bits).count())
                .filter(|&layers| layers > 0)?;
            Some(bits.map_or(format!("{layers} in float"), |bits| format!("{layers} at {bits} bits")))
        });
        each.collect::<Vec<_>>().join(", ")
    }
}
