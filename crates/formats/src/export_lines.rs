//! The Python that turns weights that Clipscope cannot run into an ONNX model that it can.

use std::fmt::Write;

use crate::{
    File, HubName, checkpoint,
    file::stem,
    stated::{Config, Library},
    tensors::read_stored,
};

/// Writes a few lines that export the model of these weights to ONNX. They are exact if timm or transformers
/// saved it, and otherwise a template. Returns `None` for BERT, and for a file that holds no weights.
pub fn export_lines(file: &File) -> Option<String> {
    let stored = read_stored(file, None).ok()??;
    let is_bert = stored
        .checkpoint
        .as_ref()
        .is_some_and(|it| checkpoint::holds(file, it) == Ok(checkpoint::Holds::Bert));
    if is_bert || stored.tensors.iter().any(|tensor| tensor.name().contains("word_embeddings")) {
        return None;
    }
    let config = Config::beside(file).ok().flatten().filter(|config| config.may_describe(&stored.tensors));
    let hub = file.name.strip_prefix("hf:").and_then(HubName::parse);
    let (imports, model) = match (&config, &hub) {
        (Some(config), _) if config.library == Library::Timm => timm(config, file, hub.as_ref()),
        (Some(_), _) => transformers(file, hub.as_ref()),
        (None, _) => template(file, hub.as_ref()),
    };
    // The export lands beside the configs, so that their preprocessing and classes are found again.
    let (fetch, path) = match &hub {
        Some(hub) => (download(hub, config.is_some()), format!("{}/model.onnx", local_folder(hub))),
        None => (String::new(), format!("{}{}.onnx", &file.name[..folder_len(file)], stem(file.base_name()))),
    };
    Some(format!(
        "import {}{imports}\n{fetch}{model}\ntorch.onnx.export(model.eval(), (torch.zeros(1, *size),), {}, \
         input_names=[\"input\"], output_names=[\"logits\"], opset_version=18)",
        if hub.is_some() { "huggingface_hub, " } else { "" },
        quoted(&path)
    ))
}

/// The length includes the folder's last slash.
fn folder_len(file: &File) -> usize {
    file.name.rfind(['/', '\\']).map_or(0, |slash| slash + 1)
}

/// The folder that a model from Hugging Face is exported into.
fn local_folder(hub: &HubName) -> &str {
    hub.repository.rsplit('/').next().unwrap_or_default()
}

/// Returns the arguments that name a model to Hugging Face's functions.
fn arguments(hub: &HubName) -> String {
    let revision = hub.named_revision().map(|it| format!(", revision={}", quoted(it)));
    quoted(&hub.repository) + &revision.unwrap_or_default()
}

fn download(hub: &HubName, only_configs: bool) -> String {
    let only = if only_configs { ", allow_patterns=\"*config.json\"" } else { "" };
    format!(
        "# If its repository has an ONNX file, skip this and open that, as in hf:{}/onnx/model.onnx\n\
         huggingface_hub.snapshot_download({}{only}, local_dir={})\n",
        hub.repository,
        arguments(hub),
        quoted(local_folder(hub))
    )
}

/// Each of these returns its imports, and the lines that set `model` and `size`.
fn timm(config: &Config, file: &File, hub: Option<&HubName>) -> (&'static str, String) {
    let sides = config.pretrained()["input_size"].as_array();
    let sides = sides.and_then(|sides| sides.iter().map(|side| side.as_u64()).collect::<Option<Vec<_>>>());
    let sides = sides.filter(|sides| sides.len() == 3).unwrap_or(vec![3, 224, 224]);
    let arguments = match hub {
        Some(hub) => {
            let revision = hub.named_revision().map_or(String::new(), |revision| format!("@{revision}"));
            quoted(&format!("hf-hub:{}{revision}", hub.repository)) + ", pretrained=True"
        }
        None => {
            let mut options = config.json["model_args"].as_object().cloned().unwrap_or_default();
            options.extend(config.class_count().map(|count| ("num_classes".to_owned(), count.into())));
            options.entry("in_chans").or_insert(sides[0].into());
            let (name, path) = (quoted(config.architecture()), quoted(&file.name));
            format!("{name}, checkpoint_path={path}, **{}", literal(&options.into()))
        }
    };
    ("timm, torch", format!("model = timm.create_model({arguments})\nsize = {sides:?}"))
}

fn transformers(file: &File, hub: Option<&HubName>) -> (&'static str, String) {
    let folder = Some(&file.name[..folder_len(file)]).filter(|folder| !folder.is_empty());
    let source = hub.map_or_else(|| quoted(folder.unwrap_or(".")), arguments);
    let lines = format!(
        "model = transformers.AutoModelForImageClassification.from_pretrained({source})\n\
         processor = transformers.AutoImageProcessor.from_pretrained({source})\n\
         size = processor(PIL.Image.new(\"RGB\", (512, 512)))[\"pixel_values\"][0].shape"
    );
    ("PIL.Image, torch, transformers", lines)
}

fn template(file: &File, hub: Option<&HubName>) -> (&'static str, String) {
    let path = hub.map_or(file.name.clone(), |hub| {
        format!("{}/{}", local_folder(hub), hub.file.as_deref().unwrap_or("model.safetensors"))
    });
    let is_safetensors = file.head().is_ok_and(|head| head.get(8) == Some(&b'{'));
    let (imports, load) = match is_safetensors {
        true => ("safetensors.torch, torch", format!("safetensors.torch.load_file({})", quoted(&path))),
        false => ("torch", format!("torch.load({}, map_location=\"cpu\")", quoted(&path))),
    };
    let lines = format!(
        "model = YourModel()  # Build it as your training script does.\nmodel.load_state_dict({load})\n\
         size = [3, 224, 224]  # The channels, height and width of its images."
    );
    (imports, lines)
}

/// Prints JSON as a Python literal.
fn literal(json: &serde_json::Value) -> String {
    use serde_json::Value::*;
    match json {
        Null => "None".into(),
        Bool(is_on) => if *is_on { "True" } else { "False" }.into(),
        Number(number) => number.to_string(),
        String(text) => quoted(text),
        Array(items) => format!("[{}]", items.iter().map(literal).collect::<Vec<_>>().join(", ")),
        Object(entries) => {
            let entries = entries.iter().map(|(key, value)| format!("{}: {}", quoted(key), literal(value)));
            format!("{{{}}}", entries.collect::<Vec<_>>().join(", "))
        }
    }
}

/// Writes a Python string in ASCII, so that no name can end the string or make a terminal act on it.
fn quoted(text: &str) -> String {
    let mut quoted = String::from('"');
    for letter in text.chars() {
        let _ = match letter {
            '"' | '\\' => write!(quoted, "\\{letter}"),
            ' '..='~' => write!(quoted, "{letter}"),
            _ => write!(quoted, "\\U{:08x}", u32::from(letter)),
        };
    }
    quoted + "\""
}
