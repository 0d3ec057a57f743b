//! The `config.json` of BERT and of DistilBERT.

use serde_json::Value;

/// The sizes and rates in a `config.json`.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct BertConfig {
    pub is_distilled: bool,
    pub vocabulary: usize,
    /// The features of a token.
    pub hidden: usize,
    /// The features inside a layer's feed-forward block.
    pub intermediate: usize,
    pub layers: usize,
    pub heads: usize,
    /// The most tokens in a sequence.
    pub positions: usize,
    /// This counts the token types. DistilBERT has none.
    pub segments: usize,
    /// Layer norm adds this to the variance.
    pub epsilon: f32,
    pub dropout: f32,
    pub attention_dropout: f32,
    /// This dropout comes before the answer's head.
    pub head_dropout: f32,
}

impl BertConfig {
    pub(super) fn parse(text: &str) -> Result<Self, String> {
        const WAY_OUT: &str = "Give the config.json that was saved with the weights";
        let json: Value =
            serde_json::from_str(text).map_err(|error| format!("it is not JSON ({error}). {WAY_OUT}"))?;
        // The earliest models name no type.
        let kind = json["model_type"].as_str().or(json.get("num_hidden_layers").map(|_| "bert"));
        let is_distilled = match kind {
            Some("bert") => false,
            Some("distilbert") => true,
            other => {
                return Err(format!(
                    "its model_type is {}. Give a BERT or a DistilBERT",
                    other.unwrap_or("missing")
                ));
            }
        };
        let key = |keys: [&'static str; 2]| keys[usize::from(is_distilled)];
        for (key, only) in
            [(key(["hidden_act", "activation"]), "gelu"), ("position_embedding_type", "absolute")]
        {
            if let Some(other) = json.get(key).filter(|found| !found.is_null() && *found != only) {
                return Err(format!(
                    "its {key} is {other}, which is not supported. Give a model with \"{only}\""
                ));
            }
        }
        if json["is_decoder"] == true {
            return Err("it is a decoder, whose tokens see only those before them. Give an encoder".into());
        }
        let size = |key: &str| {
            let size = json[key].as_u64().filter(|size| (1..1 << 22).contains(size));
            size.map(|size| size as usize)
                .ok_or_else(|| format!("its {key} is missing, or is no size. {WAY_OUT}"))
        };
        let share = |key: &str, usual: f32| match json.get(key).map(Value::as_f64) {
            None => Ok(usual),
            Some(Some(share)) if (0.0..1.0).contains(&(share as f32)) => Ok(share as f32),
            Some(_) => Err(format!("its {key} is not at least 0 and below 1. {WAY_OUT}")),
        };
        let config = Self {
            is_distilled,
            vocabulary: size("vocab_size")?,
            hidden: size(key(["hidden_size", "dim"]))?,
            intermediate: size(key(["intermediate_size", "hidden_dim"]))?,
            layers: size(key(["num_hidden_layers", "n_layers"]))?,
            heads: size(key(["num_attention_heads", "n_heads"]))?,
            positions: size("max_position_embeddings")?,
            segments: if is_distilled { 0 } else { size("type_vocab_size")? },
            epsilon: share("layer_norm_eps", 1e-12)?,
            dropout: share(key(["hidden_dropout_prob", "dropout"]), 0.1)?,
            attention_dropout: share(key(["attention_probs_dropout_prob", "attention_dropout"]), 0.1)?,
            head_dropout: if is_distilled { share("qa_dropout", 0.1)? } else { 0.0 },
        };
        if !config.hidden.is_multiple_of(config.heads) {
            return Err(format!(
                "its {} heads do not divide its {} features. {WAY_OUT}",
                config.heads, config.hidden
            ));
        }
        Ok(config)
    }

    /// Returns `bert-base`, `bert-large`, `distilbert`, or for any other size `bert`.
    pub fn architecture(&self) -> &'static str {
        match (self.is_distilled, self.layers, self.hidden) {
            (true, ..) => "distilbert",
            (_, 12, 768) => "bert-base",
            (_, 24, 1024) => "bert-large",
            _ => "bert",
        }
    }
}
