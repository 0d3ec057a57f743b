//! What a checkpoint records of the run that trained its model.

use clipscope_model::{Normalization, Preprocessing, Settings};
use serde::{Deserialize, Serialize};

use crate::SplitRecord;

/// What a model was trained with.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Trained {
    pub preprocessing: Preprocessing,
    /// This is absent if the images came normalized already.
    pub normalization: Option<Normalization>,
    /// These are the names by label, where the data had them.
    pub classes: Vec<String>,
    /// These settings give every clip, for the folded weights. They are absent after training in full
    /// precision.
    pub settings: Option<Settings>,
    /// The number of images, if the data had a single split and a part of it was kept for testing.
    #[doc(hidden)]
    pub single_split_images: Option<usize>,
    /// This records which images were in each of those two parts. A checkpoint need not have this.
    #[doc(hidden)]
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub split: Option<SplitRecord>,
    #[doc(hidden)]
    pub unfinished: Option<Unfinished>,
}

/// How far a run had come.
#[doc(hidden)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Unfinished {
    pub steps: usize,
    pub planned_steps: usize,
    pub diverged: bool,
}
