//! Named recipes, the ranges that any recipe must keep to, and the learning rate at each step.

use std::f64::consts::PI;

use clipscope_experiment::{Augmentation, GradientCodes, Optimizer, Recipe, Schedule, Scheme};
use clipscope_quant::keyword_enum;

use crate::TrainError;

keyword_enum! {
    /// A recipe by name.
    #[non_exhaustive]
    pub enum Preset {
        /// Five epochs of one cycle.
        Quick = "quick",
        /// Two gentle epochs, for weights that are trained already.
        Retrain = "retrain",
        /// 200 epochs of a cosine, with crops and flips.
        Cifar = "cifar",
        /// The paper's, from scratch (its Appendix E.1).
        Imagenet = "imagenet",
        /// The paper's short retraining.
        ImagenetShort = "imagenet-short",
        /// The paper's long retraining.
        ImagenetLong = "imagenet-long",
        /// The paper's fine-tuning of BERT, with AdamW.
        Squad = "squad",
    }
}

impl Preset {
    pub fn is_for_imagenet(self) -> bool {
        matches!(self, Self::Imagenet | Self::ImagenetShort | Self::ImagenetLong)
    }

    /// The paper's recipes depend on the architecture, such as `resnet50`. One that it does not have gets ResNet-18's.
    pub fn recipe(self, architecture: &str) -> Recipe {
        let mut recipe = Recipe::default();
        match self {
            Self::Quick => {}
            Self::Retrain => (recipe.epochs, recipe.lr, recipe.schedule) = (2, 1e-3, Schedule::Cosine),
            Self::Cifar => {
                (recipe.epochs, recipe.lr, recipe.schedule) = (200, 0.1, Schedule::Cosine);
                (recipe.warmup, recipe.augment) = (1.0, Augmentation::CropFlip);
            }
            Self::Squad => {
                (recipe.epochs, recipe.batch, recipe.lr) = (2, 4, 3e-5);
                (recipe.schedule, recipe.warmup) = (Schedule::Linear, 0.2);
                (recipe.optimizer, recipe.weight_decay, recipe.max_grad_norm) =
                    (Optimizer::Adamw, 0.01, Some(1.0));
            }
            Self::Imagenet | Self::ImagenetShort | Self::ImagenetLong => {
                let is_mobile = architecture.starts_with("mobilenet");
                let is_deep = matches!(architecture, "resnet50" | "resnet101");
                // The batch is the total over the paper's GPUs, of which there are 8, or 4 in a short retraining.
                (recipe.epochs, recipe.step_epochs, recipe.batch, recipe.lr) = match (self, is_mobile) {
                    (Self::ImagenetShort, true) => (30, 10, 512, 1e-2),
                    (Self::ImagenetShort, false) if is_deep => (15, 5, 256, 1e-4),
                    (Self::ImagenetShort, false) => (30, 10, 256, 1e-4),
                    (Self::ImagenetLong, true) => (300, 100, 1024, 2e-3),
                    (Self::ImagenetLong, false) => (150, 30, 512, 1e-3),
                    (_, true) => (300, 100, 1024, 0.2),
                    (_, false) => (if architecture == "resnet101" { 80 } else { 150 }, 30, 512, 0.1),
                };
                recipe.weight_decay = match architecture {
                    "mobilenet-v2" => 4e-5,
                    _ if is_mobile => 1e-5,
                    _ => 1e-4,
                };
                (recipe.schedule, recipe.augment) = (Schedule::Step, Augmentation::ResizedCrop);
            }
        }
        recipe
    }
}

pub(crate) fn check_recipe(recipe: &Recipe) -> Result<(), TrainError> {
    let is_finite_from_zero = |figure: f64| figure.is_finite() && figure >= 0.0;
    let rules = [
        (
            recipe.max_grad_norm.is_none_or(|norm| norm.is_finite() && norm > 0.0),
            "max-grad-norm",
            "a number above 0",
        ),
        (
            recipe.gradient_bits.is_none_or(|bits| GradientCodes::WIDTHS.contains(&bits)),
            "gradient-bits",
            "8, 4 or 2",
        ),
        (
            recipe.gradient_bits.is_none() || recipe.scheme == Scheme::AllReduce,
            "scheme",
            "all-reduce for gradients in few bits",
        ),
        (recipe.batch > 0, "batch", "at least 1"),
        (recipe.workers > 0, "workers", "at least 1"),
        (recipe.base_batch != Some(0), "base-batch", "at least 1"),
        (recipe.step_epochs > 0, "step-epochs", "at least 1"),
        (is_finite_from_zero(recipe.lr), "lr", "a number of at least 0"),
        ((0.0..1.0).contains(&recipe.momentum), "momentum", "at least 0 and below 1"),
        (is_finite_from_zero(recipe.weight_decay), "weight-decay", "a number of at least 0"),
        (is_finite_from_zero(recipe.warmup), "warmup", "a number of epochs, at least 0"),
        (recipe.dropout.is_none_or(|share| (0.0..1.0).contains(&share)), "dropout", "at least 0 and below 1"),
    ];
    let broken = rules.into_iter().find(|rule| !rule.0);
    broken.map_or(Ok(()), |(_, setting, rule)| Err(TrainError::must_be(setting, rule)))
}

/// The learning rate of a step, counted from 0.
pub(crate) fn learning_rate(recipe: &Recipe, step: usize, steps_per_epoch: usize) -> f64 {
    let (now, steps) = (step as f64, steps_per_epoch as f64 * recipe.epochs as f64);
    let glide = |from: f64, to: f64, share: f64| to + (from - to) * (1.0 + (PI * share).cos()) / 2.0;
    let (peak, warmup) = (0.3 * steps - 1.0, recipe.warmup * steps_per_epoch as f64);
    let factor = match recipe.schedule {
        Schedule::Step => 0.1f64.powf((step / steps_per_epoch / recipe.step_epochs.max(1)) as f64),
        Schedule::Cosine => glide(1.0, 0.0, now / steps),
        Schedule::OneCycle if now < peak => glide(1.0 / 25.0, 1.0, now / peak),
        Schedule::OneCycle => glide(1.0, 1e-4 / 25.0, (now - peak) / (steps - 1.0 - peak)),
        Schedule::Linear if now >= warmup => (steps - now) / (steps - warmup),
        _ => 1.0,
    };
    let scale = recipe.lr_scale();
    if scale > 1.0 {
        return recipe.lr * factor * if now < warmup { 1.0 + (scale - 1.0) * now / warmup } else { scale };
    }
    recipe.lr * factor * scale * ((now + 1.0) / warmup).min(1.0)
}
