//! What a checkpoint records of the run that trained its model.

use std::sync::Arc;

use clipscope_model::{Normalization, Plan, Preprocessing, Settings, StoredPlan};

use crate::SplitRecord;

/// What a model was trained with.
#[derive(Clone, Debug, PartialEq)]
pub struct Trained {
    pub preprocessing: Preprocessing,
    /// This is absent if the images came normalized already.
    pub normalization: Option<Normalization>,
    /// These are the names by label, where the data had them.
    pub classes: Vec<String>,
    /// What the run was asked to quantize with. This is absent after training in full precision.
    pub settings: Option<Settings>,
    /// The clips that the run ended with, for the folded weights. This is present where `settings` is,
    /// unless the model was distilled.
    pub plan: Option<Plan>,
    /// What distilling made of the model for these settings. The model itself is then still the float one.
    pub distilled: Option<Arc<StoredPlan>>,
    /// The number of images, if the data had a single split and a part of it was kept for testing.
    pub single_split_images: Option<usize>,
    /// This records which images were in each of those two parts. A checkpoint need not have this.
    pub split: Option<SplitRecord>,
    pub unfinished: Option<Unfinished>,
}

/// How far a run had come.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Unfinished {
    pub steps: usize,
    pub planned_steps: usize,
    pub diverged: bool,
}
