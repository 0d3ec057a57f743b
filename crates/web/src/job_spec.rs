//! What the page asks its worker to compute.

use clipscope_experiment::{Binned, ClipRequest, DeviceChoice, QuantizeRequest, Sample};
use serde::{Deserialize, Serialize};

use crate::inputs::{FileRef, Inputs};

/// Describes a job of the engine: its request, and the model or the tensor that it runs on.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum JobSpec {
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
    /// This names a tensor of the user's file. A link need not say which file.
    Own(Option<FileRef>, String),
    /// This names a tensor that a calibration has recorded.
    Recorded(String),
}

/// An order holds all that decides a result.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Order {
    pub device: DeviceChoice,
    pub job: JobSpec,
    /// How often this job has been asked to be timed. Each time is a new result.
    pub timings: u32,
}
