//! Labelled images, and how they become a network's input.

use serde::{Deserialize, Serialize};

use crate::{ModelError, Shape};

/// Images of one shape, a byte to a value, channels innermost.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Images {
    shape: Shape,
    pixels: Vec<u8>,
    labels: Vec<u32>,
}

impl Images {
    /// # Panics
    /// Unless there is one label for each image.
    pub fn new(shape: Shape, pixels: Vec<u8>, labels: Vec<u32>) -> Self {
        assert_eq!(pixels.len(), shape.size() * labels.len(), "one label for each {shape} image");
        Self { shape, pixels, labels }
    }

    pub fn shape(&self) -> Shape {
        self.shape
    }

    pub fn len(&self) -> usize {
        self.labels.len()
    }

    pub fn is_empty(&self) -> bool {
        self.labels.is_empty()
    }

    pub fn labels(&self) -> &[u32] {
        &self.labels
    }

    pub fn image(&self, index: usize) -> &[u8] {
        &self.pixels[index * self.shape.size()..][..self.shape.size()]
    }

    /// The chosen images as a network's input.
    pub fn normalized(&self, indices: &[usize], normalization: &Normalization) -> Vec<f32> {
        let tables: Vec<[f32; 256]> =
            (0..self.shape.channels).map(|channel| normalization.table(channel)).collect();
        let mut values = Vec::with_capacity(indices.len() * self.shape.size());
        for image in indices.iter().map(|&index| self.image(index)) {
            match &tables[..] {
                [grey] => values.extend(image.iter().map(|&byte| grey[usize::from(byte)])),
                _ => values.extend(
                    image.iter().zip(tables.iter().cycle()).map(|(&byte, table)| table[usize::from(byte)]),
                ),
            }
        }
        values
    }
}

/// An input is `(pixel / 255 − mean) / std`, with one figure for all channels or one for each.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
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

    fn table(&self, channel: usize) -> [f32; 256] {
        let [mean, std] = [&self.mean, &self.std].map(|figures| figures[channel % figures.len()]);
        std::array::from_fn(|byte| ((byte as f64 / 255.0 - mean) / std) as f32)
    }
}
