//! A result, together with the description of the work that gave it.

use std::sync::Arc;

use clipscope_experiment::QuantizeRequest;

use crate::{
    inputs::{FileRef, Inputs},
    job_spec::{JobSpec, LabTensor, Order},
};

#[derive(Clone, Debug, PartialEq)]
pub enum Origin {
    Computed(Order),
    Saved(FileRef),
}

/// A report, and what it is a report of. All that the page shows or saves comes from one, and never from the controls.
#[derive(Clone, Debug, PartialEq)]
pub struct Outcome<R> {
    pub origin: Origin,
    pub report: Arc<R>,
    /// Whether it holds all that was asked for.
    pub is_complete: bool,
}

impl<R> Outcome<R> {
    pub fn order(&self) -> Option<&Order> {
        if let Origin::Computed(order) = &self.origin { Some(order) } else { None }
    }

    pub fn saved_as(&self) -> Option<&FileRef> {
        if let Origin::Saved(file) = &self.origin { Some(file) } else { None }
    }

    /// Returns what was asked of a model that was quantized here.
    pub fn asked(&self) -> Option<(&Inputs, &QuantizeRequest)> {
        match &self.order()?.job {
            JobSpec::Quantize { inputs, request } => Some((inputs, request)),
            JobSpec::Clip { .. } => None,
        }
    }

    pub fn tensor(&self) -> Option<&LabTensor> {
        match &self.order()?.job {
            JobSpec::Clip { tensor, .. } => Some(tensor),
            JobSpec::Quantize { .. } => None,
        }
    }

    /// Returns the model and the data that it is about, or the file that it was saved in.
    pub fn files(&self) -> Vec<FileRef> {
        let pair = self.asked().into_iter().flat_map(|(inputs, _)| [&inputs.model, &inputs.data]);
        pair.chain(self.saved_as()).cloned().collect()
    }
}
