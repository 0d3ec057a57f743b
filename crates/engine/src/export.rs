//! A plan as the file of its target.

use clipscope_formats::{ExportOptions, InputArray, write_c, write_litert, write_onnx};
use clipscope_model::{
    ModelError, Normalization, Plan, Preprocessing, Runtime, Settings, Signedness, listed,
};
use serde_json::json;

use crate::{Error, Monitor, cache::key, context::Context, workload::Workload};

/// A quantized model, ready to be saved.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Export {
    /// The file whose name has the target's [ending](Runtime::ending).
    pub bytes: Vec<u8>,
    /// The header of a C file.
    pub header: Option<String>,
    /// What it takes on the device: the file itself, or for C its flash.
    pub stored_bytes: usize,
    /// The RAM that a C file needs beside the stack.
    pub ram_bytes: Option<usize>,
}

/// The names in a C file start with `stem`.
pub(crate) fn export(
    workload: &Workload,
    plan: &Plan,
    settings: &Settings,
    stem: &str,
    mut options: ExportOptions,
) -> Result<Export, Error> {
    let Workload { name, network, interface, unread, .. } = workload;
    let (records, target) = (records(workload, settings), settings.target);
    options.metadata.extend(records.iter().map(|(key, value)| (format!("clipscope.{key}"), value.clone())));
    options.signed_activations |= settings.activations == Signedness::Signed;
    (options.target, options.signed_weights) = (target, options.signed_weights || settings.signed_weights);
    let whole = |bytes: Vec<u8>| Export { stored_bytes: bytes.len(), bytes, header: None, ram_bytes: None };
    let written = match target {
        _ if !unread.is_empty() && !target.holds_floats() => {
            Err(ModelError::beyond(target, listed(unread.iter().map(|it| format!("\"{}\"", it.name)), 6)))
        }
        Runtime::Litert => {
            write_litert(network, interface, &workload.data.inputs, plan, &options.metadata).map(whole)
        }
        Runtime::C => {
            let [preprocessing, _, classes] = records.map(|(key, value)| format!("Its {key}: {value}"));
            let mut remarks = Vec::from_iter(InputArray::places(&workload.data.inputs));
            if remarks.is_empty() {
                remarks.push(format!("The input is {}, with channels innermost.", network.input_shape()));
            }
            remarks.extend([preprocessing, classes]);
            remarks.extend(network.outputs().iter().filter_map(|it| {
                Some(format!(
                    "The final {} of \"{}\" is left out, as it changes no answer.",
                    interface.finish(&it.name)?.onnx_name(),
                    it.name
                ))
            }));
            write_c(network, plan, stem, &remarks).map(|files| Export {
                bytes: files.source.into(),
                header: Some(files.header),
                stored_bytes: files.flash_bytes,
                ram_bytes: Some(files.arena_bytes),
            })
        }
        _ => write_onnx(network, interface, plan, &options).map(whole),
    };
    written.map_err(Error::in_file(name))
}

/// [`Export::stored_bytes`]. This fails if the target cannot hold the model.
pub(crate) fn file_bytes(
    cx: &mut Context<'_, impl Monitor>,
    plan: &Plan,
    settings: &Settings,
) -> Result<usize, Error> {
    if let Some(file) = &cx.workload.quantized {
        return Ok(file.bytes);
    }
    let known = key(("file", plan, json!(settings).to_string()));
    let bytes = match cx.caches.measures.get(known) {
        Some(bytes) => bytes[0] as usize,
        None => export(cx.workload, plan, settings, "model", ExportOptions::default())?.stored_bytes,
    };
    cx.caches.measures.insert(known, vec![bytes as f64]);
    Ok(bytes)
}

/// The preprocessing, the settings and the classes, as JSON.
fn records(workload: &Workload, settings: &Settings) -> [(&'static str, String); 3] {
    let (Workload { data, preprocessor, .. }, Normalization { mean, std }) =
        (workload, workload.applied_normalization());
    let Preprocessing { white, alpha, resize, interpolation, pad, crop, bgr, .. } =
        preprocessor.preprocessing(&data.test);
    // Images that came normalized do not tell how they were.
    let (mean, std) = (!data.test.are_normalized()).then_some((mean, std)).unzip();
    let mut steps = json!({ "resize": resize, "crop": crop, "bgr": bgr, "mean": mean, "std": std });
    let rare = [
        ("white", json!(white)),
        ("alpha", json!(alpha)),
        ("interpolation", json!(interpolation)),
        ("pad", json!(pad)),
    ];
    rare.into_iter().filter(|step| !step.1.is_null()).for_each(|(key, value)| steps[key] = value);
    let records = [("preprocessing", steps), ("settings", json!(settings)), ("classes", json!(data.classes))];
    records.map(|(key, value)| (key, value.to_string()))
}
