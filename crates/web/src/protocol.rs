//! Messages between the page and its worker. Each travels as JSON, beside any files that the user chose.

use clipscope_experiment::{
    ClipReport, ClipRequest, DeviceChoice, Progress, QuantizeReport, QuantizeRequest, Sample,
};
use clipscope_model::Shape;
use serde::{Deserialize, Serialize};

pub const BUILT_IN_MODELS: [&str; 2] = ["lenet-fashion", "lenet-cifar10"];
pub const BUILT_IN_DATA: &str = "fashion-mnist";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum ToWorker {
    /// Cancels the job before it.
    Run { id: u32, device: DeviceChoice, job: Box<Job> },
    /// Cancels any job; the page asks again once it has the reply.
    Open { source: Source, in_use: Names },
    /// Test images, by index. A job is not disturbed.
    Pictures(Vec<usize>),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Job {
    Quantize { names: Names, request: QuantizeRequest },
    Clip { tensor: LabTensor, request: ClipRequest },
}

/// A model and a data set: built-in ones, or the user's files.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Names {
    pub model: String,
    pub data: String,
}

impl Default for Names {
    fn default() -> Self {
        Self { model: BUILT_IN_MODELS[0].into(), data: BUILT_IN_DATA.into() }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum LabTensor {
    Sample(Sample),
    /// By name, from the file opened last.
    Own(String),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Source {
    BuiltInModel(String),
    BuiltInData,
    ModelFile,
    DataFiles,
    /// A model, a data set or both, told apart by their names.
    DroppedFiles,
    TensorFile,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum FromWorker {
    /// The worker hears nothing before it has sent this.
    Ready,
    Progress {
        id: u32,
        progress: Progress,
    },
    Quantized {
        id: u32,
        report: Box<QuantizeReport>,
        finished: bool,
    },
    Clipped {
        id: u32,
        report: Box<ClipReport>,
    },
    Failed {
        id: u32,
        message: String,
    },
    /// Another model or data set is in use.
    Opened(Names),
    /// The names of a file's tensors.
    OpenedTensors(Vec<String>),
    /// What was in use still is.
    Refused(String),
    Pictures(Vec<Picture>),
    Crashed(String),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Picture {
    pub index: usize,
    pub shape: Shape,
    pub pixels: Vec<u8>,
}
