use std::{num::NonZeroUsize, sync::Arc};

use clipscope_formats::{Dataset, Trained};
use clipscope_model::{Normalization, Preprocessing};

/// How a data set is prepared for a model, and what calibrates it. Start from the default.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct DataOptions {
    /// The most samples to calibrate on: 1,000 by default.
    pub calibration: NonZeroUsize,
    /// Takes the place of the training split.
    pub calibration_data: Option<Arc<Dataset>>,
    /// Image files are brought to the model's size by any step that is left out.
    pub preprocessing: Preprocessing,
    /// If absent, the usual ones are tried on the calibration samples.
    pub normalization: Option<Normalization>,
}

impl Default for DataOptions {
    fn default() -> Self {
        let calibration = const { NonZeroUsize::new(1000).unwrap() };
        Self {
            calibration,
            calibration_data: None,
            preprocessing: Preprocessing::default(),
            normalization: None,
        }
    }
}

impl DataOptions {
    /// Where these say nothing, a checkpoint's own apply.
    pub(crate) fn or_as(mut self, trained: Option<&Trained>) -> Self {
        if let Some(trained) = trained {
            let Preprocessing { resize, crop, bgr, .. } = self.preprocessing;
            if resize.is_none() && crop.is_none() {
                self.preprocessing = trained.preprocessing;
                self.preprocessing.bgr |= bgr;
            }
            self.normalization = self.normalization.or(trained.normalization.clone());
        }
        self
    }
}
