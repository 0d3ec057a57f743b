//! Reusing the clips of a saved run.

use std::collections::BTreeMap;

use clipscope_model::{LayerSettings, Settings};
use serde::Deserialize;

use crate::{Document, OperandReport, Steps};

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
    #[serde(default)]
    steps: Steps,
    #[serde(default)]
    settings: SavedSettings,
    layers: Vec<SavedLayer>,
    #[serde(default)]
    operands: Vec<OperandReport>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct SavedSettings {
    layers: BTreeMap<String, LayerSettings>,
}

#[derive(Deserialize)]
struct SavedLayer {
    name: String,
    weight_clips: Vec<f32>,
    input_clip: Option<f32>,
    input_low: Option<f32>,
}

/// Fixes the layers' clips to those in `json`, except where one has a method or clip of its own.
/// The clips mean nothing without the steps that the file records, so the settings get those too. Only `layers`, and
/// any `operands` and `steps`, are read, so other tools can supply them.
pub fn apply_clips(json: &str, settings: &mut Settings) -> Result<(), ClipsError> {
    let Version { version } = serde_json::from_str(json)?;
    if version > Document::VERSION.into() {
        return Err(ClipsError::Newer(version));
    }
    let Saved { steps, settings: mut asked, layers, operands } = serde_json::from_str(json)?;
    *settings = steps.applied_to(settings);
    for OperandReport { name, clips, lows } in operands {
        settings.operand_lows.extend((!lows.is_empty()).then(|| (name.clone(), lows)));
        settings.operand_clips.insert(name, clips);
    }
    for saved in layers {
        // The other layers were compensated without this one's own clips, so those must come after them again.
        if let Some(late) = asked.layers.remove(&saved.name).filter(|layer| layer.keep_codes) {
            settings.layers.entry(saved.name).or_insert(late);
            continue;
        }
        let (given, layer) = (settings.of_layer(&saved.name), settings.layer_mut(&saved.name));
        if given.method.is_none() && given.weight_clips.is_none() {
            layer.weight_clips = Some(saved.weight_clips).filter(|clips| !clips.is_empty());
        }
        if given.method.is_none() && given.input_clip.is_none() {
            (layer.input_clip, layer.input_low) = (saved.input_clip, saved.input_low);
        }
    }
    Ok(())
}
