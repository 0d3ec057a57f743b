//! The steps beyond the textbook quantizer, and what each of them wins.

use clipscope_model::{Rounding, Settings};
use clipscope_quant::keyword_enum;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Difference, Score};

/// The steps that a run took. They are those of its settings, less any that lost on held-out calibration samples.
/// The default is none, which is the textbook quantizer.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Steps {
    pub zero_points: bool,
    pub equalize: bool,
    pub rounding: Rounding,
    /// What OCTAV's 8-bit clips of activations were multiplied by, as far as the values went.
    pub widening: f32,
}

impl Default for Steps {
    fn default() -> Self {
        Self::asked_by(&Settings::plain())
    }
}

impl Steps {
    /// The keys of the settings that ask for them.
    pub const KEYS: [&str; 3] = ["zero-points", "equalize", "rounding"];

    /// All three, as the default settings ask.
    pub fn all() -> Self {
        Self::asked_by(&Settings::default())
    }

    pub fn asked_by(settings: &Settings) -> Self {
        let Settings { zero_points, equalize, rounding, .. } = *settings;
        Self { zero_points, equalize, rounding, widening: 1.0 }
    }

    /// The same settings, but asking for these steps.
    pub fn applied_to(self, settings: &Settings) -> Settings {
        let mut settings = settings.clone();
        (settings.zero_points, settings.equalize, settings.rounding) =
            (self.zero_points, self.equalize, self.rounding);
        settings
    }

    pub fn are_plain(&self) -> bool {
        *self == Self::default()
    }

    /// The same steps with nearest rounding.
    pub fn nearest(self) -> Self {
        Self { rounding: Rounding::Nearest, ..self }
    }

    /// Each step that was taken, in words.
    pub fn words(self) -> Vec<String> {
        let all = [
            (self.zero_points, "zero points".to_owned()),
            (self.equalize, "equalization".to_owned()),
            (self.rounding == Rounding::Compensated, "compensated rounding".to_owned()),
            (self.widening > 1.0, format!("8-bit activation clips up to {} times OCTAV's", self.widening)),
        ];
        all.into_iter().filter(|step| step.0).map(|step| step.1).collect()
    }
}

keyword_enum! {
    /// A quantizer that has all the steps of the one before it, and one more.
    pub enum Stage {
        Max = "max",
        Octav = "octav",
        ZeroPoints = "zero-points",
        Equalized = "equalized",
        Compensated = "compensated",
    }
}

impl Stage {
    pub fn words(self) -> &'static str {
        match self {
            Self::Max => "max-scaling",
            Self::Octav => "OCTAV",
            Self::ZeroPoints => "+ zero points",
            Self::Equalized => "+ equalization",
            Self::Compensated => "+ compensation",
        }
    }
}

/// How the model does at one stage. No check leaves a step out here.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct StageScore {
    pub stage: Stage,
    #[serde(flatten)]
    pub score: Score,
    /// This is absent for a model that gives no class scores.
    pub kl_divergence: Option<f64>,
    /// Its accuracy less that of the stage before it.
    pub gain: Option<Difference>,
}

/// One weight of a channel, as compensated rounding came to it. All figures count in steps.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct RoundedWeight {
    /// Its place among the channel's weights.
    pub index: usize,
    /// Its value in the float model.
    pub float: f32,
    /// The value that would best make up for the errors of the layer's input, if nothing were rounded.
    pub aim: f32,
    /// Where the errors of the weights before it had moved it, when its turn came.
    pub moved: f32,
    pub code: i8,
}
