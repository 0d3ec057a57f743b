//! How pixels become a network's input.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::ModelError;

/// An input is `(pixel / 255 − mean) / std`, with one figure for all channels or one for each.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Normalization {
    pub mean: Vec<f64>,
    pub std: Vec<f64>,
}

impl Default for Normalization {
    fn default() -> Self {
        Self { mean: vec![0.5], std: vec![0.5] }
    }
}

impl Normalization {
    /// The figures are not checked here: see [`Normalization::check`].
    pub fn new(mean: &[f64], std: &[f64]) -> Self {
        Self { mean: mean.to_vec(), std: std.to_vec() }
    }

    /// The figures that the user gave, or `None` if there are none. A mean or a std that is left out is 0.5.
    pub fn given(mean: &[f64], std: &[f64]) -> Option<Self> {
        let or_half = |figures: &[f64]| if figures.is_empty() { vec![0.5] } else { figures.to_vec() };
        (mean.len() + std.len() > 0).then(|| Self { mean: or_half(mean), std: or_half(std) })
    }

    /// torchvision's figures for ImageNet, red first.
    pub fn imagenet() -> Self {
        Self::new(&[0.485, 0.456, 0.406], &[0.229, 0.224, 0.225])
    }

    /// The input for a value of this channel, on the scale where white is 1.
    pub fn apply(&self, channel: usize, value: f64) -> f32 {
        let [mean, std] = [&self.mean, &self.std].map(|figures| figures[channel % figures.len()]);
        ((value - mean) / std) as f32
    }

    /// Must pass before these figures are used on images with this many channels.
    pub fn check(&self, channels: usize) -> Result<(), ModelError> {
        for (name, figures) in [("mean", &self.mean), ("std", &self.std)] {
            if figures.len() != 1 && figures.len() != channels {
                return Err(ModelError::Normalization(format!(
                    "the {name} has {} figures for {channels}-channel images. Give one, or one for each channel",
                    figures.len()
                )));
            }
        }
        let finite = (0..channels).flat_map(|channel| self.table(channel)).all(f32::is_finite);
        if !finite || self.std.iter().any(|&std| std <= 0.0 || std.is_infinite()) {
            return Err(ModelError::Normalization(format!(
                "mean {:?} and std {:?} cannot normalize pixels. Give finite figures, with std above 0",
                self.mean, self.std
            )));
        }
        Ok(())
    }

    /// The input for each byte of this channel.
    pub fn table(&self, channel: usize) -> [f32; 256] {
        std::array::from_fn(|byte| self.apply(channel, byte as f64 / 255.0))
    }
}
