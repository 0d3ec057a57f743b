//! The `config.json` that timm or transformers saves beside a model.

use serde_json::Value;

use super::class_names;
use crate::{
    File, FormatError, decode_text,
    error::{cut_off, lookalike},
};

pub(super) const NAME: &str = "config.json";
/// The names of 21,843 classes take 2 MB.
const MOST_BYTES: u64 = 1 << 25;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Library {
    Timm,
    Transformers,
}

#[derive(Debug)]
pub(crate) struct Config {
    pub(super) file: File,
    pub(crate) json: Value,
    pub(crate) library: Library,
}

/// What a config makes of weights that were recognized.
pub(crate) enum Verdict {
    /// The weights are the variant of this name.
    Variant(&'static str),
    /// The weights only look like the architecture that they were recognized as.
    Lacking,
    /// The config is some other model's.
    Unrelated,
}

impl Config {
    /// Returns `None` if there is no config, or if neither library wrote it, as with a training script's own.
    pub(crate) fn beside(model: &File) -> Result<Option<Self>, FormatError> {
        let marks = ["pretrained_cfg", "num_features", "architectures", "id2label", "transformers_version"];
        let Some((file, json)) = read_json(model, NAME, &marks)? else { return Ok(None) };
        let has = |keys: &[&str]| keys.iter().any(|key| json.get(key).is_some());
        let library =
            if json["architecture"].is_string() && has(&["pretrained_cfg", "crop_pct", "first_conv"]) {
                Library::Timm
            } else if json["model_type"].is_string()
                && has(&["architectures", "transformers_version", "id2label", "hidden_sizes"])
            {
                Library::Transformers
            } else {
                return Ok(None);
            };
        Ok(Some(Self { file, json, library }))
    }

    /// Returns timm's name for the architecture, or transformers' for its family.
    pub(crate) fn architecture(&self) -> &str {
        let key = if self.library == Library::Timm { "architecture" } else { "model_type" };
        self.json[key].as_str().unwrap_or_default()
    }

    /// Returns the part of timm's config that describes the inputs. The older form is flat.
    pub(crate) fn pretrained(&self) -> &Value {
        self.json.get("pretrained_cfg").unwrap_or(&self.json)
    }

    pub(crate) fn class_count(&self) -> Option<usize> {
        let counts = [&self.json["num_classes"], &self.pretrained()["num_classes"], &self.json["num_labels"]];
        let count = counts.into_iter().find_map(|count| count.as_u64()?.try_into().ok());
        count.or(self.json["id2label"].as_object().map(|names| names.len()))
    }

    pub(super) fn class_names(&self) -> Option<Vec<String>> {
        let keys = ["label_names", "labels", "id2label"];
        let mut lists =
            [&self.json, self.pretrained()].into_iter().flat_map(|part| keys.map(|key| &part[key]));
        class_names(lists.find(|list| list.is_array() || list.is_object())?.to_string())
    }

    /// Says why the weights that it describes cannot be run.
    pub(crate) fn lacking(&self) -> String {
        let library = if self.library == Library::Timm { "timm's" } else { "transformers'" };
        format!(
            "its {NAME} describes {library} {:?} in a form that Clipscope lacks. Export the model to ONNX to run it",
            self.architecture()
        )
    }
}

/// A file that does not parse is an error if it is plainly a library's: it has one of these keys, or it is cut
/// off beside weights that have a library's name.
pub(super) fn read_json(
    model: &File,
    name: &str,
    marks: &[&str],
) -> Result<Option<(File, Value)>, FormatError> {
    let Some(file) = model.beside(name).filter(|file| file.size() <= MOST_BYTES) else { return Ok(None) };
    let bytes = file.bytes()?;
    let text = decode_text(&bytes);
    let error = match serde_json::from_str(&text) {
        Ok(json) => return Ok(Some((file.clone(), json))),
        Err(error) => error,
    };
    let is_marked = marks.iter().any(|key| text.contains(&format!("\"{key}\"")));
    let is_from_a_library = model.name.starts_with("hf:")
        || ["model.safetensors", "pytorch_model.bin"].contains(&model.base_name());
    match lookalike(&bytes) {
        Some(problem) if is_from_a_library => Err(file.error(problem)),
        None if error.is_eof() && (is_marked || is_from_a_library) => Err(file.error(cut_off(error))),
        None if is_marked => Err(file.error(format!("it is damaged ({error}). Download or save it again"))),
        _ => Ok(None),
    }
}

/// Returns the value of `key`, if it has one. One that `read` cannot use is an error.
pub(super) fn value_of<T>(
    file: &File,
    json: &Value,
    key: &str,
    read: impl FnOnce(&Value) -> Option<T>,
) -> Result<Option<T>, FormatError> {
    match &json[key] {
        Value::Null => Ok(None),
        value => read(value).map(Some).ok_or_else(|| unusable(file, key)),
    }
}

pub(super) fn unusable(file: &File, key: &str) -> FormatError {
    file.error(format!("its {key} cannot be used. Correct it, or download the file again"))
}
