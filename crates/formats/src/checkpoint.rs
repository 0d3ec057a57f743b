//! What `clipscope train` saves: a safetensors file whose header also holds the graph and the trained clips,
//! or BERT's configuration and tokenizer.

use std::collections::HashMap;

use clipscope_model::{Graph, Plan, Tensor};
use safetensors::{Dtype, tensor::TensorView};
use serde::{
    Deserialize, Serialize,
    de::{DeserializeOwned, IgnoredAny},
};

use crate::{
    Bert, File, Fitted, FormatError, Interface, Trained,
    bert::Texts,
    stored::{CHECKPOINT_KEY, OPTIMIZER_PREFIX, Stored},
    tensors::read_stored,
};

const FORMAT: &str = "clipscope-checkpoint";
const VERSION: u32 = 1;

/// A model, and what it takes to go on training it.
#[derive(Clone, Debug)]
pub struct Checkpoint {
    pub model: Trainable,
    /// The optimizer's state, named after the parameters that it belongs to. Empty once a run has finished.
    #[doc(hidden)]
    pub momentum: Vec<Tensor>,
    /// Only the trainer reads this.
    #[doc(hidden)]
    pub progress: serde_json::Value,
}

/// The model that a [`Checkpoint`] holds.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Trainable {
    Graph(Box<Fitted>),
    Bert(Box<Bert>),
}

/// What every version's header has.
#[derive(Deserialize)]
struct Label {
    version: u32,
    bert: Option<IgnoredAny>,
}

#[derive(Serialize, Deserialize)]
struct GraphHeader {
    format: String,
    version: u32,
    graph: Graph,
    interface: Interface,
    architecture: Option<String>,
    trained: Option<Trained>,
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
    /// In the folder of a run.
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
        let (model, progress) = if holds_bert(file, &json)? {
            let BertHeader { bert, progress, .. } = parse(file, &json)?;
            let bert = Bert::new(&file.name, bert, tensors).map_err(|cause| damaged(file, &cause))?;
            (Trainable::Bert(bert.into()), progress)
        } else {
            let (fitted, progress) = read_graph(file, &json, tensors)?;
            (Trainable::Graph(fitted.into()), progress)
        };
        Ok(Self { model, momentum, progress })
    }

    /// The bytes of a safetensors file.
    pub fn to_bytes(&self) -> Vec<u8> {
        let (format, version, progress) = (FORMAT.to_owned(), VERSION, self.progress.clone());
        let (parameters, header): (Vec<&Tensor>, _) = match &self.model {
            Trainable::Graph(model) => {
                let Fitted { graph, interface, architecture, trained, .. } = Fitted::clone(model);
                let header =
                    GraphHeader { format, version, graph, interface, architecture, trained, progress };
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
pub(crate) fn holds_bert(file: &File, json: &str) -> Result<bool, FormatError> {
    let Label { version, bert } = parse(file, json)?;
    if version > VERSION {
        return Err(file.error(format!(
            "this checkpoint has format version {version}, which is newer than this program. Update Clipscope"
        )));
    }
    Ok(bert.is_some())
}

/// Also returns the trainer's record.
pub(crate) fn read_graph(
    file: &File,
    json: &str,
    tensors: Vec<Tensor>,
) -> Result<(Fitted, serde_json::Value), FormatError> {
    let GraphHeader { mut graph, interface, architecture, trained, progress, .. } = parse(file, json)?;
    tensors.into_iter().filter(|it| !it.name().starts_with(OPTIMIZER_PREFIX)).for_each(|it| graph.insert(it));
    let plain = Fitted::new(graph).map_err(|error| damaged(file, &error))?;
    if !interface.suits(&plain.network) {
        return Err(damaged(file, &"its input or output does not suit its graph"));
    }
    if let Some(settings) = trained.as_ref().and_then(|trained| trained.settings.as_ref()) {
        Plan::place(&plain.network, settings).map_err(|error| damaged(file, &error))?;
    }
    Ok((Fitted { interface, architecture, trained, ..plain }, progress))
}

fn parse<T: DeserializeOwned>(file: &File, json: &str) -> Result<T, FormatError> {
    serde_json::from_str(json).map_err(|error| damaged(file, &error))
}

fn damaged(file: &File, cause: &dyn std::fmt::Display) -> FormatError {
    file.error(format!("this checkpoint is damaged ({cause}). Copy it again"))
}
