//! What `clipscope train` saves: a safetensors file whose header also holds the graph and the trained clips.

use std::collections::HashMap;

use clipscope_model::{Graph, Normalization, Plan, Preprocessing, Settings, Tensor};
use safetensors::{Dtype, tensor::TensorView};
use serde::{Deserialize, Serialize};

use crate::{
    File, Fitted, FormatError, Interface,
    tensors::{Stored, read_stored},
};

/// Of the header's metadata.
pub(crate) const KEY: &str = "clipscope";
const FORMAT: &str = "clipscope-checkpoint";
const VERSION: u32 = 1;
const MOMENTUM_PREFIX: &str = "clipscope.momentum.";

/// What a model was trained with.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Trained {
    pub preprocessing: Preprocessing,
    /// Absent if the images came normalized already.
    pub normalization: Option<Normalization>,
    pub classes: Vec<String>,
    /// With every clip given, for the folded weights. Absent after training in full precision.
    pub settings: Option<Settings>,
    /// The number of images, if the data had a single split and a part of it was kept for testing.
    pub split_of: Option<usize>,
    /// If the run has not finished, words that follow "its run".
    pub unfinished: Option<String>,
}

/// A model, and what it takes to go on training it.
#[derive(Clone, Debug)]
pub struct Checkpoint {
    pub model: Fitted,
    /// Named as the parameters that they belong to. Empty once a run has finished.
    pub momentum: Vec<Tensor>,
    /// Only the trainer reads this.
    pub progress: serde_json::Value,
}

#[derive(Deserialize)]
struct Version {
    version: u32,
}

#[derive(Serialize, Deserialize)]
struct Header {
    format: String,
    version: u32,
    graph: Graph,
    interface: Interface,
    architecture: Option<String>,
    trained: Option<Trained>,
    progress: serde_json::Value,
}

impl Checkpoint {
    /// In the folder of a run.
    pub const FILE_NAME: &str = "checkpoint.safetensors";

    pub fn read(file: &File) -> Result<Self, FormatError> {
        let stored = read_stored(file, None)?.filter(|stored| stored.checkpoint.is_some());
        let foreign = || file.error("it was not saved by `clipscope train`. Give the folder of a run");
        Self::from_stored(file, stored.ok_or_else(foreign)?)
    }

    pub(crate) fn from_stored(file: &File, stored: Stored) -> Result<Self, FormatError> {
        let damaged = |cause: &dyn std::fmt::Display| {
            file.error(format!("this checkpoint is damaged ({cause}). Copy it again"))
        };
        let json = stored.checkpoint.unwrap_or_default();
        let Version { version } = serde_json::from_str(&json).map_err(|error| damaged(&error))?;
        if version > VERSION {
            return Err(file.error(format!(
                "this checkpoint has format version {version}, which is newer than this program. Update Clipscope"
            )));
        }
        let Header { mut graph, interface, architecture, trained, progress, .. } =
            serde_json::from_str(&json).map_err(|error| damaged(&error))?;
        let mut momentum = Vec::new();
        for tensor in stored.tensors {
            match tensor.name().strip_prefix(MOMENTUM_PREFIX) {
                Some(parameter) => momentum.push(tensor.renamed(parameter)),
                None => graph.insert(tensor),
            }
        }
        let plain = Fitted::new(graph).map_err(|error| damaged(&error))?;
        if !interface.suits(&plain.network) {
            return Err(damaged(&"its input or output does not suit its graph"));
        }
        if let Some(settings) = trained.as_ref().and_then(|trained| trained.settings.as_ref()) {
            Plan::place(&plain.network, settings).map_err(|error| damaged(&error))?;
        }
        Ok(Self { model: Fitted { interface, architecture, trained, ..plain }, momentum, progress })
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        let Fitted { graph, interface, architecture, trained, .. } = self.model.clone();
        let momentum = self.momentum.iter().map(|it| it.renamed(format!("{MOMENTUM_PREFIX}{}", it.name())));
        let tensors: Vec<Tensor> = graph.parameters().cloned().chain(momentum).collect();
        let (format, progress) = (FORMAT.to_owned(), self.progress.clone());
        let header = Header { format, version: VERSION, graph, interface, architecture, trained, progress };
        let header = serde_json::to_string(&header).expect("every key of a header is a string");
        let views = tensors.iter().map(|tensor| {
            let view =
                TensorView::new(Dtype::F32, tensor.shape().to_vec(), bytemuck::cast_slice(tensor.values()));
            (tensor.name(), view.expect("a Tensor's shape matches its values"))
        });
        safetensors::serialize(views, Some(HashMap::from([(KEY.to_owned(), header)])))
            .expect("names differ, and the header is far below the format's limit")
    }
}
