//! A piece of work, and its result together with the description of that work.

use std::sync::Arc;

use clipscope_experiment::{Binned, ClipRequest, DeviceChoice, QuantizeRequest, Sample};
use serde::{Deserialize, Serialize};

use crate::inputs::{FileRef, Inputs};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Job {
    Quantize {
        inputs: Box<Inputs>,
        request: Box<QuantizeRequest>,
    },
    /// A recorded tensor comes with its histogram.
    Clip {
        tensor: LabTensor,
        histogram: Option<Binned>,
        request: ClipRequest,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum LabTensor {
    Sample(Sample),
    /// By name. A link need not say from which file.
    Own(Option<FileRef>, String),
    /// By name, from a calibration.
    Recorded(String),
}

/// All that decides a result.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Order {
    pub device: DeviceChoice,
    pub job: Job,
    /// How often this job has been asked to be timed. Each time is a new result.
    pub timings: u32,
}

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

    /// What was asked of a model that was quantized here.
    pub fn asked(&self) -> Option<(&Inputs, &QuantizeRequest)> {
        match &self.order()?.job {
            Job::Quantize { inputs, request } => Some((inputs, request)),
            Job::Clip { .. } => None,
        }
    }

    pub fn tensor(&self) -> Option<&LabTensor> {
        match &self.order()?.job {
            Job::Clip { tensor, .. } => Some(tensor),
            Job::Quantize { .. } => None,
        }
    }

    /// The model and the data that it is about, or the file that it was saved in.
    pub fn files(&self) -> Vec<FileRef> {
        let pair = self.asked().into_iter().flat_map(|(inputs, _)| [&inputs.model, &inputs.data]);
        pair.chain(self.saved_as()).cloned().collect()
    }
}
