//! Messages between the page and its worker. Each travels as JSON, beside any files that the user chose.

use clipscope_experiment::{ClipReport, DeviceChoice, Document, Progress, QuantizeReport};
use clipscope_model::{Question, Settings, Shape};
use serde::{Deserialize, Serialize};

use crate::{
    inputs::{FileRef, Inputs, Kind, Record},
    job_spec::{JobSpec, Order},
    link::View,
};

/// Each message but `Pictures` cancels a job that is running.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum ToWorker {
    /// Without a result to go back to, the page `needs_a_way_out` of a failure.
    Run {
        id: u32,
        order: Box<Order>,
        needs_a_way_out: bool,
    },
    Stop,
    Open {
        id: u32,
        source: Source,
        context: Box<Context>,
    },
    Export {
        id: u32,
        export: Box<Export>,
    },
    /// Forgets the user's files of this kind, or all of them.
    Forget(Option<Kind>),
    /// Asks for test images by index.
    Pictures(Box<Inputs>, Vec<usize>),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Source {
    /// Files that were dropped on this view.
    Dropped(View),
    /// Files that were picked with the button for this kind.
    Picked(Kind),
    /// A model or a data set from its menu.
    Chosen(Kind, FileRef),
    /// A pair that was asked about, with the answer in its setup.
    Answered(Box<Inputs>),
}

/// What files may be paired with. The page holds all of it, so the worker remembers nothing between two openings.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Context {
    pub in_use: Inputs,
    /// These are the files in use that a link names and that are not open.
    pub missing: Vec<Kind>,
    pub waiting: Waiting,
    /// The pair that the page shows a question about.
    pub asked: Option<Inputs>,
    /// How each model was last used.
    pub remembered: Vec<Inputs>,
}

/// These files are open but have no partner that fits, since models and data arrive one at a time.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Waiting {
    pub model: Option<FileRef>,
    /// The list that came with that model, or else one that no model has fitted yet.
    pub classes: Option<FileRef>,
    pub data: Option<FileRef>,
}

impl Waiting {
    /// Keeps those of a pair's files that are not in use.
    pub fn of(pair: &Inputs, in_use: &Inputs) -> Self {
        let new = |file: &FileRef, used: &FileRef| (file != used).then(|| file.clone());
        let (model, data) = (new(&pair.model, &in_use.model), new(&pair.data, &in_use.data));
        Self {
            classes: pair.setup.classes.clone().filter(|_| model.is_some() || data.is_some()),
            model,
            data,
        }
    }

    /// Adds the files that waited before, unless these replace them.
    pub fn or(self, earlier: &Self) -> Self {
        let classes =
            if self.model.is_some() { self.classes } else { self.classes.or(earlier.classes.clone()) };
        Self {
            model: self.model.or(earlier.model.clone()),
            data: self.data.or(earlier.data.clone()),
            classes,
        }
    }

    pub fn files(&self) -> impl Iterator<Item = &FileRef> {
        [&self.model, &self.classes, &self.data].into_iter().flatten()
    }

    pub fn has_both(&self) -> bool {
        self.model.is_some() && self.data.is_some()
    }
}

/// A model to save as the file of its target.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Export {
    pub device: DeviceChoice,
    pub inputs: Inputs,
    pub settings: Settings,
    /// The name of its files, without their endings.
    pub stem: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum FromWorker {
    /// The worker hears nothing before it has sent this.
    Ready,
    Recalled(Box<Recalled>),
    Progress {
        id: u32,
        progress: Progress,
    },
    Quantized {
        id: u32,
        report: Box<QuantizeReport>,
        finished: bool,
    },
    /// This also names all tensors in the user's file.
    Clipped {
        id: u32,
        report: Box<ClipReport>,
        tensors: Vec<String>,
    },
    Failed {
        id: u32,
        question: Question,
        way_out: Option<WayOut>,
    },
    Opened(Box<Opened>),
    /// The address of a blob.
    /// Each file has its name and its address.
    Exported(Result<Vec<(String, String)>, Question>),
    /// The browser's storage is being changed.
    Storing,
    /// The storage holds these once the change has ended.
    Stored(Vec<Record>),
    Pictures(Box<Inputs>, Vec<Picture>),
    Crashed(String),
    /// The rest of the worker's code could not be fetched, so it has stopped.
    Unfetched,
}

/// What is there from earlier visits.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Recalled {
    /// The data sets that the server has fetched.
    pub fetched: Vec<String>,
    /// The oldest record is first.
    pub records: Vec<Record>,
    pub documents: Vec<(FileRef, Document)>,
}

/// What came of opening files. Each of them is used here, or is named in a message.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Opened {
    pub pairing: Option<Pairing>,
    /// Files that were not tried, and that wait for their partners.
    pub set_aside: Waiting,
    /// Files for the Tensor lab, and the names of their tensors.
    pub tensors: Vec<(FileRef, Vec<String>)>,
    pub documents: Vec<(FileRef, Document)>,
    /// These files can be named from now on.
    pub records: Vec<Record>,
    pub messages: Vec<Message>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Pairing {
    /// The model and the data run together. A checkpoint brings the settings that it was trained with.
    Paired { inputs: Inputs, trained: Option<Settings> },
    /// The inputs in use, with files that their link was waiting for.
    Supplied(Inputs),
    /// A message says why the files do not run, and the pair that was in use stays in use.
    Waiting(Waiting),
}

/// A job like one that failed, but without the cause of that failure.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct WayOut {
    /// The button shows this name.
    pub name: String,
    pub job: JobSpec,
}

/// What the page says about a file, a link or an export.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Message {
    pub question: Question,
    /// The pair that its answers are for, where that is not the one in use.
    pub asked: Option<Inputs>,
    /// The Python that exports a model which cannot be run.
    pub export_lines: Option<String>,
}

impl<T: Into<Question>> From<T> for Message {
    fn from(question: T) -> Self {
        Self { question: question.into(), asked: None, export_lines: None }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Picture {
    pub index: usize,
    pub shape: Shape,
    pub pixels: Vec<u8>,
}
