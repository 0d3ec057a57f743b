use std::{num::NonZeroUsize, sync::Arc};

use clipscope_formats::Dataset;
use clipscope_model::{Normalization, Numbering, Preprocessing};

/// How a data set is prepared for a model, and what calibrates it. Start from the default.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct DataOptions {
    /// The most samples to calibrate on: 1,000 by default.
    pub calibration: NonZeroUsize,
    /// A data set to calibrate on in place of the training split.
    pub calibration_data: Option<Arc<Dataset>>,
    /// Image files are brought to the model's size by any step that is left out.
    pub preprocessing: Preprocessing,
    /// If this is absent, the model's files or its answers decide.
    pub normalization: Option<Normalization>,
    /// Keeps red first, whatever the model's answers show.
    pub rgb: bool,
    /// If this is absent, the model's files or its answers decide.
    pub numbering: Option<Numbering>,
}

impl Default for DataOptions {
    fn default() -> Self {
        let calibration = const { NonZeroUsize::new(1000).unwrap() };
        Self {
            calibration,
            calibration_data: None,
            preprocessing: Preprocessing::default(),
            normalization: None,
            rgb: false,
            numbering: None,
        }
    }
}
