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
    /// By name. A link need not say from which file.
    Own(Option<FileRef>, String),
    /// By name, from a calibration.
    Recorded(String),
}

/// All that decides a result.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Order {
    pub device: DeviceChoice,
    pub job: JobSpec,
    /// How often this job has been asked to be timed. Each time is a new result.
    pub timings: u32,
}
