//! How a model is trained.

use clipscope_model::Settings;
use clipscope_quant::{Bits, Estimators, keyword_enum};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{GradientCodes, GradientMethod};

keyword_enum! {
    /// How the learning rate changes.
    #[non_exhaustive]
    pub enum Schedule {
        Constant = "constant",
        /// The rate falls to a tenth after every `step_epochs`.
        Step = "step",
        /// The rate follows half a cosine, down to 0.
        Cosine = "cosine",
        /// As in PyTorch, the rate rises from a 25th for 30% of the steps, and then falls to almost 0.
        OneCycle = "one-cycle",
        /// The rate falls linearly from the end of the warm-up, down to 0.
        Linear = "linear",
    }
}

keyword_enum! {
    /// Each optimizer computes what PyTorch's does.
    #[non_exhaustive]
    #[derive(Default)]
    pub enum Optimizer {
        /// SGD uses momentum, and decays every parameter.
        #[default]
        Sgd = "sgd",
        /// The momentum is its β₁, and β₂ is 0.999. Only matrices decay.
        Adamw = "adamw",
    }
}

keyword_enum! {
    /// What happens to a training image each time that it is used.
    #[non_exhaustive]
    pub enum Augmentation {
        None = "none",
        /// The image is mirrored half of the time.
        Flip = "flip",
        /// The image is moved by up to an eighth of its side, with black around it, and flipped.
        CropFlip = "crop-flip",
        /// A part with 8% to 100% of the area is stretched to the model's size, and flipped.
        ResizedCrop = "resized-crop",
    }
}

keyword_enum! {
    /// How workers share a step.
    #[non_exhaustive]
    #[derive(Default)]
    pub enum Scheme {
        /// As in DistributedDataParallel, each worker loads its own images, and all average their gradients
        /// and update.
        #[default]
        AllReduce = "all-reduce",
        /// As in DataParallel, the first worker loads and scatters, gathers the outputs and gradients,
        /// updates and broadcasts.
        Gather = "gather",
    }
}

keyword_enum! {
    /// Whose statistics batch norm uses, among several workers.
    #[non_exhaustive]
    #[derive(Default)]
    pub enum BatchNorm {
        /// Each worker uses its own statistics, in training and in testing.
        Local = "local",
        /// Each worker uses its own batch's statistics in training. The running statistics are the first
        /// worker's.
        #[default]
        Broadcast = "broadcast",
        /// The statistics are those of all workers' batches together.
        Synchronized = "synchronized",
    }
}

/// How a model is trained.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Recipe {
    /// With 0, BERT is scored as it is.
    pub epochs: usize,
    /// This is the batch of each worker.
    pub batch: usize,
    /// The highest learning rate, before any scaling.
    pub lr: f64,
    /// The batch that `lr` is for. If there is one, the rate is scaled in proportion to the global batch, and
    /// warm-up starts from `lr` (Goyal et al.).
    #[serde(default)]
    pub base_batch: Option<usize>,
    #[serde(default)]
    pub optimizer: Optimizer,
    pub momentum: f64,
    pub weight_decay: f64,
    /// All gradients together are scaled down to this length, if they are longer.
    #[serde(default)]
    pub max_grad_norm: Option<f64>,
    pub schedule: Schedule,
    pub step_epochs: usize,
    /// The rate rises linearly to the schedule's over this many epochs.
    pub warmup: f64,
    pub augment: Augmentation,
    /// This replaces the probability of each of the model's dropout layers.
    pub dropout: Option<f32>,
    #[serde(default = "one")]
    pub workers: usize,
    #[serde(default)]
    pub scheme: Scheme,
    #[serde(default)]
    pub batch_norm: BatchNorm,
    /// Workers send their gradients in so many bits. Without this they send floats.
    #[serde(default)]
    pub gradient_bits: Option<Bits>,
    #[serde(default)]
    pub gradient_method: GradientMethod,
}

fn one() -> usize {
    1
}

impl Recipe {
    /// Returns the samples in a step, of all workers together.
    pub fn global_batch(&self) -> usize {
        self.batch.saturating_mul(self.workers).max(1)
    }

    /// Returns the codes that any gradients travel in. One worker sends none.
    pub fn gradient_codes(&self) -> Option<GradientCodes> {
        self.gradient_bits.map(|bits| GradientCodes { bits, method: self.gradient_method })
    }

    /// Returns the factor by which `lr` is multiplied.
    pub fn lr_scale(&self) -> f64 {
        self.base_batch.map_or(1.0, |base| self.global_batch() as f64 / base as f64)
    }
}

impl Default for Recipe {
    fn default() -> Self {
        Self {
            epochs: 5,
            batch: 128,
            lr: 0.03,
            base_batch: None,
            optimizer: Optimizer::default(),
            momentum: 0.9,
            max_grad_norm: None,
            weight_decay: 5e-4,
            schedule: Schedule::OneCycle,
            step_epochs: 30,
            warmup: 0.0,
            augment: Augmentation::None,
            dropout: None,
            workers: 1,
            scheme: Scheme::default(),
            batch_norm: BatchNorm::default(),
            gradient_bits: None,
            gradient_method: GradientMethod::default(),
        }
    }
}

/// The quantizers that a model is trained with.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Qat {
    #[serde(flatten)]
    pub settings: Settings,
    pub estimator: Estimators,
    /// Whether the clips are fixed before training, and not found anew at every step.
    #[serde(rename = "static")]
    pub is_static: bool,
}

/// Study files leave out what they share with this, so it keeps to the textbook quantizer whatever `quantize` does.
impl Default for Qat {
    fn default() -> Self {
        Self { settings: Settings::plain(), estimator: Estimators::default(), is_static: false }
    }
}
