//! What `clipscope train` saves: a safetensors file whose header also holds the graph and the trained clips,
//! or BERT's configuration and tokenizer.

pub(crate) mod distilled;
pub(crate) mod distilled_writer;
mod graph;
mod header;

use std::collections::HashMap;

use clipscope_model::{Note, Tensor};
use safetensors::{Dtype, tensor::TensorView};
use serde::{
    Deserialize, Serialize,
    de::{DeserializeOwned, IgnoredAny},
};

use self::header::StoredModel;
use crate::{
    Bert, BuiltModel, File, FormatError,
    bert::Texts,
    stored::{CHECKPOINT_KEY, OPTIMIZER_PREFIX, Stored},
    tensors::read_stored,
};

const FORMAT: &str = "clipscope-checkpoint";
/// A checkpoint has the oldest version that can hold it. The newest adds distilled models.
const VERSION: u32 = 1;
const NEWEST_VERSION: u32 = 2;

/// A model, and what it takes to go on training it.
#[derive(Clone, Debug)]
pub struct Checkpoint {
    pub model: Trainable,
    /// The optimizer's state, named after the parameters that it belongs to. It is empty once a run has finished.
    pub momentum: Vec<Tensor>,
    /// Only the trainer reads this.
    pub progress: serde_json::Value,
}

/// The model that a [`Checkpoint`] holds.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Trainable {
    Graph(Box<BuiltModel>),
    Bert(Box<Bert>),
}

/// What every version's header has.
#[derive(Deserialize)]
struct Label {
    version: u32,
    bert: Option<IgnoredAny>,
    distilled: Option<IgnoredAny>,
}

/// The kind of model that a header describes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Holds {
    Graph,
    Bert,
    Distilled,
}

#[derive(Serialize, Deserialize)]
struct GraphHeader {
    format: String,
    version: u32,
    #[serde(flatten)]
    model: StoredModel,
    progress: serde_json::Value,
}

#[derive(Serialize, Deserialize)]
struct BertHeader {
    format: String,
    version: u32,
    bert: Texts,
    progress: serde_json::Value,
}

impl Checkpoint {
    /// The name of a checkpoint's file in the folder of a run.
    pub const FILE_NAME: &str = "checkpoint.safetensors";

    /// Refuses a file that `clipscope train` did not save, or that a newer format version did.
    pub fn read(file: &File) -> Result<Self, FormatError> {
        let Some(Stored { checkpoint: Some(json), tensors, .. }) = read_stored(file, None)? else {
            return Err(file.error("it was not saved by `clipscope train`. Give the folder of a run"));
        };
        let momentum = tensors
            .iter()
            .filter_map(|it| Some(it.renamed(it.name().strip_prefix(OPTIMIZER_PREFIX)?)))
            .collect();
        let (model, progress) = match holds(file, &json)? {
            Holds::Bert => {
                let BertHeader { bert, progress, .. } = parse(file, &json)?;
                let bert = Bert::new(&file.name, bert, tensors).map_err(|cause| damaged(file, &cause))?;
                (Trainable::Bert(bert.into()), progress)
            }
            Holds::Graph => {
                let (built, progress) = read_graph(file, &json, tensors)?;
                (Trainable::Graph(built.into()), progress)
            }
            Holds::Distilled => {
                let answer = Note::advice("Repeat the command that began it").set("distill", true);
                return Err(file.error("it holds a distilled model").answered_by([answer]));
            }
        };
        Ok(Self { model, momentum, progress })
    }

    /// The bytes of a safetensors file.
    ///
    /// # Panics
    /// If its graph has several inputs or outputs, which no model that is being trained has.
    pub fn to_bytes(&self) -> Vec<u8> {
        let (format, version, progress) = (FORMAT.to_owned(), VERSION, self.progress.clone());
        let (parameters, header): (Vec<&Tensor>, _) = match &self.model {
            Trainable::Graph(model) => {
                let header = GraphHeader { format, version, model: StoredModel::of(model), progress };
                (model.graph.parameters().collect(), serde_json::to_string(&header))
            }
            Trainable::Bert(model) => {
                let header = BertHeader { format, version, bert: model.texts.clone(), progress };
                (model.parameters().collect(), serde_json::to_string(&header))
            }
        };
        let header = header.expect("every key of a header is a string");
        let momentum: Vec<Tensor> =
            self.momentum.iter().map(|it| it.renamed(format!("{OPTIMIZER_PREFIX}{}", it.name()))).collect();
        let views = parameters.into_iter().chain(&momentum).map(|tensor| {
            let view =
                TensorView::new(Dtype::F32, tensor.shape().to_vec(), bytemuck::cast_slice(tensor.values()));
            (tensor.name(), view.expect("a Tensor's shape matches its values"))
        });
        safetensors::serialize(views, Some(HashMap::from([(CHECKPOINT_KEY.to_owned(), header)])))
            .expect("names differ, and the header is far below the format's limit")
    }
}

/// Refuses a version that is newer than this program.
pub(crate) fn holds(file: &File, json: &str) -> Result<Holds, FormatError> {
    let Label { version, bert, distilled } = parse(file, json)?;
    if version > NEWEST_VERSION {
        return Err(file.error(format!(
            "this checkpoint has format version {version}, which is newer than this program. Update Clipscope"
        )));
    }
    Ok(match (bert, distilled) {
        (Some(_), _) => Holds::Bert,
        (_, Some(_)) => Holds::Distilled,
        _ => Holds::Graph,
    })
}

/// This also returns the trainer's record.
pub(crate) fn read_graph(
    file: &File,
    json: &str,
    tensors: Vec<Tensor>,
) -> Result<(BuiltModel, serde_json::Value), FormatError> {
    let GraphHeader { model, progress, .. } = parse(file, json)?;
    let parameters = tensors.into_iter().filter(|it| !it.name().starts_with(OPTIMIZER_PREFIX));
    Ok((model.into_model(parameters).map_err(|cause| damaged(file, &cause))?, progress))
}

fn parse<T: DeserializeOwned>(file: &File, json: &str) -> Result<T, FormatError> {
    serde_json::from_str(json).map_err(|error| damaged(file, &error))
}

fn damaged(file: &File, cause: &dyn std::fmt::Display) -> FormatError {
    file.error(format!("this checkpoint is damaged ({cause}). Copy it again"))
}
