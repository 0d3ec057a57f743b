//! How a model is trained.

use clipscope_model::Settings;
use clipscope_quant::{Estimators, keyword_enum};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

keyword_enum! {
    /// How the learning rate changes.
    #[non_exhaustive]
    pub enum Schedule {
        Constant = "constant",
        /// A tenth of what it was, after every `step_epochs`.
        Step = "step",
        /// Half a cosine, down to 0.
        Cosine = "cosine",
        /// PyTorch's: up from a 25th for 30% of the steps, and then down to almost 0.
        OneCycle = "one-cycle",
    }
}

keyword_enum! {
    /// What happens to a training image each time that it is used.
    #[non_exhaustive]
    pub enum Augmentation {
        None = "none",
        /// Mirrored half of the time.
        Flip = "flip",
        /// Moved by up to an eighth of its side, with black around it, and flipped.
        CropFlip = "crop-flip",
        /// A part with 8% to 100% of the area, stretched to the model's size, and flipped.
        ResizedCrop = "resized-crop",
    }
}

/// SGD with momentum and weight decay, as PyTorch computes it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Recipe {
    pub epochs: usize,
    pub batch: usize,
    /// The highest learning rate.
    pub lr: f64,
    pub momentum: f64,
    pub weight_decay: f64,
    pub schedule: Schedule,
    pub step_epochs: usize,
    /// Epochs over which the rate rises in a line to the schedule's.
    pub warmup: f64,
    pub augment: Augmentation,
    /// In place of the probability of each of the model's dropout layers.
    pub dropout: Option<f32>,
}

impl Default for Recipe {
    fn default() -> Self {
        Self {
            epochs: 5,
            batch: 128,
            lr: 0.03,
            momentum: 0.9,
            weight_decay: 5e-4,
            schedule: Schedule::OneCycle,
            step_epochs: 30,
            warmup: 0.0,
            augment: Augmentation::None,
            dropout: None,
        }
    }
}

/// The quantizers that a model is trained with.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Qat {
    #[serde(flatten)]
    pub settings: Settings,
    pub estimator: Estimators,
    /// Whether the clips are fixed before training, and not found anew at every step.
    #[serde(rename = "static")]
    pub is_static: bool,
}
