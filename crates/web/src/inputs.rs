//! How the page names files, and what it says about reading them.

use clipscope_model::{Architecture, Numbering, Preprocessing};
use serde::{Deserialize, Serialize};

pub const BUILT_IN_MODELS: [&str; 4] =
    ["lenet-fashion", "lenet-cifar10", "mobilenet-fashion", "upscaler-fashion"];
pub const BUILT_IN_DATA: &str = "fashion-mnist";
/// The most that the browser's storage holds of the user's files.
pub const MOST_STORED_BYTES: u64 = 500_000_000;

/// Returns the place of a built-in model in the site.
pub fn built_in_model_path(name: &str) -> Option<String> {
    let ending = if name.starts_with("lenet") { "safetensors" } else { "onnx" };
    BUILT_IN_MODELS.contains(&name).then(|| format!("models/{name}.{ending}"))
}

/// A file, or a data set of many files.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct FileRef {
    pub name: String,
    /// Tells the user's files apart, since many are called `best.pth`. What the site serves has none.
    pub id: Option<String>,
}

impl FileRef {
    pub fn named(name: &str) -> Self {
        Self { name: name.to_owned(), id: None }
    }

    pub fn is_built_in(&self) -> bool {
        self.id.is_none() && (BUILT_IN_MODELS.contains(&self.name.as_str()) || self.name == BUILT_IN_DATA)
    }

    /// Tells whether this is no file, but the names of classes with commas between.
    pub fn is_typed_list(&self) -> bool {
        self.id.is_none() && self.name.contains(',')
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Kind {
    Model,
    Data,
    Classes,
    Tensors,
    /// An experiment, or a table of timings.
    Document,
}

/// Something that the user has opened.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Record {
    pub kind: Kind,
    pub file: FileRef,
    pub bytes: u64,
}

/// A model, a data set, and how the one is brought to the other.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Inputs {
    pub model: FileRef,
    pub data: FileRef,
    pub setup: Setup,
}

impl Default for Inputs {
    fn default() -> Self {
        let (model, data) = (FileRef::named(BUILT_IN_MODELS[0]), FileRef::named(BUILT_IN_DATA));
        Self { model, data, setup: Setup::default() }
    }
}

impl Inputs {
    pub fn is_same_pair(&self, other: &Self) -> bool {
        (&self.model, &self.data) == (&other.model, &other.data)
    }

    pub fn files(&self) -> impl Iterator<Item = (Kind, &FileRef)> {
        let list =
            self.setup.classes.iter().filter(|list| !list.is_typed_list()).map(|list| (Kind::Classes, list));
        [(Kind::Model, &self.model), (Kind::Data, &self.data)].into_iter().chain(list)
    }

    pub fn files_mut(&mut self) -> impl Iterator<Item = (Kind, &mut FileRef)> {
        let list = self.setup.classes.iter_mut().filter(|list| !list.is_typed_list());
        [(Kind::Model, &mut self.model), (Kind::Data, &mut self.data)]
            .into_iter()
            .chain(list.map(|list| (Kind::Classes, list)))
    }

    pub fn has_own_files(&self) -> bool {
        self.files().any(|(_, file)| file.id.is_some())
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
    pub classes: Option<FileRef>,
    pub labels: Option<String>,
    pub numbering: Option<Numbering>,
    pub output: Option<String>,
    pub variant: Option<String>,
    pub calibration: Option<usize>,
}
