//! BERT and DistilBERT as `transformers` saves them: a configuration, weights and a tokenizer.

mod config;

use std::collections::BTreeMap;

use clipscope_model::Tensor;
pub use config::BertConfig;
use serde::{Deserialize, Serialize};

use crate::{File, FormatError, decode_text, tensors::read_stored, text::read_text};

/// These pair BERT's names for a layer's parts with DistilBERT's. The order matters, since an earlier name
/// may end in a later one.
const DISTILLED_NAMES: [(&str, &str); 9] = [
    ("encoder.", "transformer."),
    ("self.query", "q_lin"),
    ("self.key", "k_lin"),
    ("self.value", "v_lin"),
    ("attention.output.dense", "attention.out_lin"),
    ("attention.output.LayerNorm", "sa_layer_norm"),
    ("intermediate.dense", "ffn.lin1"),
    ("output.dense", "ffn.lin2"),
    ("output.LayerNorm", "output_layer_norm"),
];

/// A BERT or a DistilBERT, with its tokenizer. Its tensors have the shapes of its configuration.
#[derive(Clone, Debug)]
pub struct Bert {
    name: String,
    config: BertConfig,
    pub(crate) texts: Texts,
    tensors: BTreeMap<String, Tensor>,
}

/// The files beside the weights, as they were.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Texts {
    config: String,
    tokenizer: String,
    #[serde(default)]
    lowercase: Option<bool>,
}

impl Bert {
    /// The layer that scores each token as an answer's start and end. A model that is not fine-tuned lacks it.
    pub const HEAD: &str = "qa_outputs";

    /// `name` is what reports call it. `tokenizer` is a `tokenizer.json` or a `vocab.txt`.
    pub fn read(name: &str, config: &File, weights: &File, tokenizer: &File) -> Result<Self, FormatError> {
        let texts = Texts { config: read_text(config)?, tokenizer: read_text(tokenizer)?, lowercase: None };
        let rows = BertConfig::parse(&texts.config).map_err(|problem| config.error(problem))?.vocabulary;
        let (is_list, lines) =
            (!texts.tokenizer.trim_start().starts_with('{'), texts.tokenizer.trim_end().lines().count());
        // Embeddings that are padded have a round number of rows.
        if is_list && lines < rows && !rows.is_multiple_of(8) {
            return Err(tokenizer.error(format!(
                "it has {lines} tokens, but its weights have {rows}, and a lost line would shift every later word. Copy it again, or if it is whole, add unused lines at its end"
            )));
        }
        let onnx =
            || weights.error("BERT cannot be read from ONNX. Give model.safetensors or pytorch_model.bin");
        let stored = read_stored(weights, None)?.ok_or_else(onnx)?;
        stored.refuse_quantized(weights)?;
        Self::new(name, texts, stored.tensors).map_err(|problem| {
            weights.error(format!("{problem}. Give weights and a config.json that were saved together"))
        })
    }

    pub(crate) fn new(name: &str, texts: Texts, tensors: Vec<Tensor>) -> Result<Self, String> {
        let config = BertConfig::parse(&texts.config)?;
        let mut bert = Self { name: name.to_owned(), config, texts, tensors: BTreeMap::new() };
        let mut found: BTreeMap<String, Tensor> =
            tensors.into_iter().map(|tensor| (bert.own_name(&usual_name(tensor.name())), tensor)).collect();
        let has_head = found.contains_key(&format!("{}.weight", Self::HEAD));
        let head = has_head.then(|| head_shapes(config));
        for (name, shape) in shapes(config).chain(head.into_iter().flatten()) {
            let name = bert.own_name(&name);
            let tensor = found.remove(&name).ok_or_else(|| format!("it has no tensor \"{name}\""))?;
            if tensor.shape() != shape {
                let found = tensor.shape();
                return Err(format!(
                    "\"{name}\" has shape {found:?}, and its configuration calls for {shape:?}"
                ));
            }
            bert.tensors.insert(name.clone(), tensor.renamed(name));
        }
        if found.contains_key(&bert.own_name(&format!("encoder.layer.{}.output.dense.weight", config.layers)))
        {
            return Err(format!("it has more than the {} layers of its configuration", config.layers));
        }
        Ok(bert)
    }

    /// Takes `do_lower_case` from a `tokenizer_config.json`.
    pub fn with_tokenizer_config(mut self, file: &File) -> Result<Self, FormatError> {
        let json: serde_json::Value = serde_json::from_str(&decode_text(&file.bytes()?))
            .map_err(|error| file.error(format!("it is not JSON ({error}). Copy it again")))?;
        self.texts.lowercase = json["do_lower_case"].as_bool();
        Ok(self)
    }

    /// Tells whether text is put in lower case before a `vocab.txt` is looked up. Unless that was stated, its
    /// words tell.
    pub fn is_uncased(&self) -> bool {
        let has_capital =
            |token: &str| !token.starts_with('[') && token.contains(|c: char| c.is_ascii_uppercase());
        self.texts.lowercase.unwrap_or_else(|| !self.tokenizer().lines().any(has_capital))
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn config(&self) -> BertConfig {
        self.config
    }

    /// Returns the text of its `tokenizer.json` or `vocab.txt`.
    pub fn tokenizer(&self) -> &str {
        &self.texts.tokenizer
    }

    /// Finds a parameter by BERT's name for it, such as `embeddings.LayerNorm.bias`, even in DistilBERT.
    pub fn parameter(&self, name: &str) -> Option<&Tensor> {
        self.tensors.get(&self.own_name(name))
    }

    /// The parameters have the names that `transformers` gives them.
    pub fn parameters(&self) -> impl Iterator<Item = &Tensor> {
        self.tensors.values()
    }

    /// Replaces one of [`Bert::parameters`], or adds the weights or the bias of [`Bert::HEAD`].
    ///
    /// # Panics
    /// If the model has no place for a tensor of this name and shape.
    pub fn insert(&mut self, tensor: Tensor) {
        let (name, shape) = (tensor.name(), tensor.shape());
        let fits = match self.tensors.get(name) {
            Some(old) => old.shape() == shape,
            None => head_shapes(self.config).iter().any(|part| part.0 == name && part.1 == shape),
        };
        assert!(fits, "the model has no parameter \"{name}\" of shape {shape:?}");
        self.tensors.insert(tensor.name().to_owned(), tensor);
    }

    fn own_name(&self, name: &str) -> String {
        match self.config.is_distilled {
            _ if name.starts_with(Self::HEAD) => name.to_owned(),
            true => DISTILLED_NAMES
                .iter()
                .fold(format!("distilbert.{name}"), |name, pair| name.replace(pair.0, pair.1)),
            false => format!("bert.{name}"),
        }
    }
}

/// Drops the model's prefix from a name, and replaces TensorFlow's words for layer norm.
fn usual_name(name: &str) -> String {
    let name = ["module.", "bert.", "distilbert."]
        .iter()
        .fold(name, |name, prefix| name.strip_prefix(prefix).unwrap_or(name));
    name.replace(".gamma", ".weight").replace(".beta", ".bias")
}

fn with_bias(name: String, shape: Vec<usize>) -> [(String, Vec<usize>); 2] {
    let bias = (format!("{name}.bias"), vec![shape[0]]);
    [(format!("{name}.weight"), shape), bias]
}

fn head_shapes(config: BertConfig) -> [(String, Vec<usize>); 2] {
    with_bias(Bert::HEAD.into(), vec![2, config.hidden])
}

/// Lists the names and shapes of the encoder's parameters.
fn shapes(config: BertConfig) -> impl Iterator<Item = (String, Vec<usize>)> {
    let BertConfig { hidden, intermediate, .. } = config;
    let tables =
        [("word", config.vocabulary), ("position", config.positions), ("token_type", config.segments)];
    let tables = tables.into_iter().filter(|table| table.1 > 0);
    let layer = move |nth: usize| {
        let parts = [
            ("attention.self.query", vec![hidden, hidden]),
            ("attention.self.key", vec![hidden, hidden]),
            ("attention.self.value", vec![hidden, hidden]),
            ("attention.output.dense", vec![hidden, hidden]),
            ("attention.output.LayerNorm", vec![hidden]),
            ("intermediate.dense", vec![intermediate, hidden]),
            ("output.dense", vec![hidden, intermediate]),
            ("output.LayerNorm", vec![hidden]),
        ];
        parts
            .into_iter()
            .flat_map(move |(part, shape)| with_bias(format!("encoder.layer.{nth}.{part}"), shape))
    };
    tables
        .map(move |(table, rows)| (format!("embeddings.{table}_embeddings.weight"), vec![rows, hidden]))
        .chain(with_bias("embeddings.LayerNorm".into(), vec![hidden]))
        .chain((0..config.layers).flat_map(layer))
}
