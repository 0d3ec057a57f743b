//! Reusing the clips of a saved run.

use std::collections::BTreeMap;

use clipscope_model::{LayerSettings, Runtime, Settings};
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
    #[serde(default)]
    data: SavedData,
    layers: Vec<SavedLayer>,
    #[serde(default)]
    operands: Vec<OperandReport>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct SavedSettings {
    layers: BTreeMap<String, LayerSettings>,
    target: Runtime,
    signed_weights: bool,
}

#[derive(Default, Deserialize)]
struct SavedData {
    calibration_samples: Option<usize>,
}

#[derive(Deserialize)]
struct SavedLayer {
    name: String,
    weight_clips: Vec<f32>,
    input_clip: Option<f32>,
    input_low: Option<f32>,
}

/// Fixes the layers' clips to those in `json`, except where one has a method or clip of its own.
/// The clips mean nothing without the steps and the target that the file records, so the settings get those too. Only `layers`, and
/// any `operands` and `steps`, are read, so other tools can supply them.
///
/// Equalized clips hold only for the factors that their calibration samples gave, so this returns the number of those.
pub fn apply_clips(json: &str, settings: &mut Settings) -> Result<Option<usize>, ClipsError> {
    let Version { version } = serde_json::from_str(json)?;
    if version > Document::VERSION.into() {
        return Err(ClipsError::Newer(version));
    }
    let Saved {
        steps,
        settings: SavedSettings { layers: changes, target, signed_weights },
        data,
        layers,
        operands,
    } = serde_json::from_str(json)?;
    let mut asked = Settings::plain();
    asked.layers = changes;
    *settings = steps.applied_to(settings);
    (settings.target, settings.signed_weights) = (target, signed_weights);
    for OperandReport { name, clips, lows } in operands {
        settings.operand_lows.extend((!lows.is_empty()).then(|| (name.clone(), lows)));
        settings.operand_clips.insert(name, clips);
    }
    for saved in layers {
        let (late, given) = (asked.of_layer(&saved.name), settings.of_layer(&saved.name));
        let layer = settings.layer_mut(&saved.name);
        // Such a layer's clips come after compensated rounding, which must first find its own again.
        if given.keep_codes || late.keep_codes {
            *layer = if given == LayerSettings::default() { late } else { layer.clone() };
            continue;
        }
        if given.method.is_none() && given.weight_clips.is_none() {
            layer.weight_clips = Some(saved.weight_clips).filter(|clips| !clips.is_empty());
        }
        if given.method.is_none() && given.input_clip.is_none() {
            (layer.input_clip, layer.input_low) = (saved.input_clip, saved.input_low);
        }
    }
    Ok(data.calibration_samples.filter(|_| steps.equalize))
}
