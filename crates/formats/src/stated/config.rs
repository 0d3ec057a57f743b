//! The `config.json` that timm or transformers saves beside a model.

use clipscope_model::{Architecture, Blueprint, Tensor};
use serde_json::Value;

use super::{class_names, timm, transformers};
use crate::{
    File, FormatError, decode_text,
    error::{cut_off, lookalike},
    onnx::Onnx,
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
    /// They are the variant of this name.
    Variant(&'static str),
    /// They only look like the architecture that they were recognized as.
    Lacking,
    /// It is some other model's.
    Unrelated,
}

impl Config {
    /// `None` too for one that neither library wrote, such as a training script's own.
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

    /// timm's name for the architecture, or transformers' for its family.
    pub(crate) fn architecture(&self) -> &str {
        let key = if self.library == Library::Timm { "architecture" } else { "model_type" };
        self.json[key].as_str().unwrap_or_default()
    }

    /// The part of timm's that describes the inputs. The older form is flat.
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

    /// Whether these tensors have the names and the classes of the model that it describes.
    pub(crate) fn may_describe(&self, tensors: &[Tensor]) -> bool {
        let has_classes = self.class_count().is_none_or(|count| {
            count == 0 || tensors.iter().any(|tensor| tensor.shape().len() > 1 && tensor.shape()[0] == count)
        });
        has_classes
            && match self.library {
                Library::Timm => timm::has_named_layers(self, tensors),
                Library::Transformers => transformers::has_its_prefix(self, tensors),
            }
    }

    pub(crate) fn judge(&self, blueprint: &Blueprint, tensors: &[Tensor]) -> Verdict {
        if !self.may_describe(tensors) || self.class_count().is_some_and(|count| count != blueprint.classes())
        {
            return Verdict::Unrelated;
        }
        match self.library {
            // Any plain stack passes for a LeNet, so only the names of its layers can tie a config to it.
            Library::Timm if blueprint.name() == Architecture::Lenet.to_string() => {
                if self.pretrained()["first_conv"].is_null() {
                    Verdict::Unrelated
                } else {
                    Verdict::Lacking
                }
            }
            Library::Timm => timm::judge(self, blueprint),
            Library::Transformers => transformers::judge(self, blueprint),
        }
    }

    /// Whether the graph has what the family that it names is known by.
    pub(crate) fn may_describe_graph(&self, onnx: &Onnx) -> bool {
        let is_of = |families: &[&str]| families.iter().any(|family| self.architecture().contains(family));
        let is_for_images = self.library == Library::Timm
            || self.json["architectures"].to_string().contains("ImageClassification")
            || self.json.get("num_channels").is_some();
        is_for_images
            && !is_of(&["vit", "deit", "beit", "swin", "convnext"])
            && (!is_of(&["resne", "regnet"]) || (onnx.has("Add") && onnx.has("Conv")))
            && (!is_of(&["mobilenet", "efficientnet", "mnasnet", "resnext"]) || onnx.has_groups())
            && !(self.architecture().starts_with("resnet") && !is_of(&["blur"]) && onnx.has_groups())
    }

    /// Why its weights cannot be run.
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

/// The value of `key`, if it has one. One that `read` cannot use is an error.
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
