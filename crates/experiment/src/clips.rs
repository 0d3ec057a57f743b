//! Reusing the clips of a saved run.

use clipscope_model::Settings;
use serde::Deserialize;

use crate::{Document, OperandReport};

/// Why [`apply_clips`] failed. Each message continues the file's name.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ClipsError {
    #[error("it holds no clips ({0}). Give a report saved by `clipscope quantize` or exported by the page")]
    Malformed(#[from] serde_json::Error),
    #[error("it has format version {0}, which is newer than this program. Update Clipscope")]
    Newer(u64),
}

#[derive(Deserialize)]
struct Version {
    #[serde(default)]
    version: u64,
}

#[derive(Deserialize)]
struct Saved {
    layers: Vec<SavedLayer>,
    #[serde(default)]
    operands: Vec<OperandReport>,
}

#[derive(Deserialize)]
struct SavedLayer {
    name: String,
    weight_clips: Vec<f32>,
    input_clip: Option<f32>,
}

/// Fixes the layers' clips to those in `json`, except where one has a method or clip of its own.
/// Only `layers` and any `operands` are read, so other tools can supply them.
pub fn apply_clips(json: &str, settings: &mut Settings) -> Result<(), ClipsError> {
    let Version { version } = serde_json::from_str(json)?;
    if version > Document::VERSION.into() {
        return Err(ClipsError::Newer(version));
    }
    let Saved { layers, operands } = serde_json::from_str(json)?;
    settings.operand_clips.extend(operands.into_iter().map(|operand| (operand.name, operand.clips)));
    for saved in layers {
        let layer = settings.layer_mut(&saved.name);
        if layer.method.is_none() {
            layer.weight_clips =
                layer.weight_clips.take().or(Some(saved.weight_clips).filter(|clips| !clips.is_empty()));
            layer.input_clip = layer.input_clip.or(saved.input_clip);
        }
    }
    Ok(())
}
