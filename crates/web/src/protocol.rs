//! Messages between the page and its worker. Each travels as JSON, beside any files that the user chose.

use clipscope_experiment::{
    Binned, ClipReport, ClipRequest, DeviceChoice, Progress, QuantizeReport, QuantizeRequest, Sample,
};
use clipscope_model::{Architecture, Numbering, Preprocessing, Question, Settings, Shape};
use serde::{Deserialize, Serialize};

pub const BUILT_IN_MODELS: [&str; 2] = ["lenet-fashion", "lenet-cifar10"];
pub const BUILT_IN_DATA: &str = "fashion-mnist";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum ToWorker {
    /// Cancels the job before it.
    Run { id: u32, device: DeviceChoice, job: Box<Job> },
    /// Cancels any job; the page asks again once it has the reply.
    /// `paths` name the files, with the folders that they were picked in.
    /// `is_asking` is whether the page still shows the last question about files.
    Open { id: u32, source: Source, paths: Vec<String>, in_use: Names, setup: Box<Setup>, is_asking: bool },
    /// The model in use as ONNX. Cancels any job, as opening does.
    Export { id: u32, settings: Settings, signed_weights: bool },
    /// Test images, by index. A job is not disturbed.
    Pictures(Vec<usize>),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Job {
    Quantize {
        names: Names,
        setup: Box<Setup>,
        request: QuantizeRequest,
    },
    /// A recorded tensor comes with its histogram.
    Clip {
        tensor: LabTensor,
        histogram: Option<Binned>,
        request: ClipRequest,
    },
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

/// How a model is read, and how images are brought to it. What is absent or empty is worked out.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Setup {
    pub architecture: Option<Architecture>,
    pub preprocessing: Preprocessing,
    pub mean: Vec<f64>,
    pub std: Vec<f64>,
    pub rgb: bool,
    /// The name of a file that lists them, or their names with commas between.
    pub classes: Option<String>,
    pub labels: Option<String>,
    pub numbering: Option<Numbering>,
    pub output: Option<String>,
    pub variant: Option<String>,
    pub calibration: Option<usize>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum LabTensor {
    Sample(Sample),
    /// By name, from the file opened last.
    Own(String),
    /// By name, from a calibration.
    Recorded(String),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Source {
    BuiltInModel(String),
    /// The built-in set, or one that the server has fetched.
    ServedData(String),
    ModelFiles,
    DataFiles,
    DataFolder,
    ClassesFile,
    /// Any of those, told apart by their names.
    DroppedFiles,
    /// The pair that was last asked about, with these keys and values in its setup.
    Answered(Vec<(String, String)>),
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
        question: Question,
    },
    /// Another model or data set is in use. A checkpoint that is new brings the settings that it was trained with.
    Opened(Names, Box<Setup>, Option<Box<Settings>>),
    /// The names of a file's tensors, and why they are all that there is, if a model was expected.
    OpenedTensors(Vec<String>, Option<Refusal>),
    /// What was in use still is.
    Refused(Refusal),
    /// The address of a blob.
    Exported(String),
    /// The data sets that the server has fetched.
    Fetched(Vec<String>),
    Pictures(Vec<Picture>),
    /// The first test image, as the model gets it.
    Preview(Picture),
    Crashed(String),
}

/// Why a file, a link or an export was refused.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Refusal {
    /// Its cause is whole sentences.
    pub question: Question,
    /// Whether its answers are for a pair that is waiting, and not for the one in use.
    pub is_pending: bool,
    /// The Python that exports a model which cannot be run.
    pub export_lines: Option<String>,
}

impl From<String> for Refusal {
    fn from(message: String) -> Self {
        Self { question: message.into(), is_pending: false, export_lines: None }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Picture {
    pub index: usize,
    pub shape: Shape,
    pub pixels: Vec<u8>,
}
