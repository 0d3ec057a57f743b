//! Reusing the clips of a saved run.

use clipscope_model::Settings;
use serde::Deserialize;

use crate::Document;

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ClipsError {
    #[error("it holds no clips ({0}). Give a report saved by `clipscope quantize` or exported by the page")]
    Malformed(#[from] serde_json::Error),
    #[error("it has format version {0}, which is newer than this program. Update Clipscope")]
    Newer(u32),
}

#[derive(Deserialize)]
struct Version {
    #[serde(default)]
    version: u32,
}

#[derive(Deserialize)]
struct Saved {
    layers: Vec<SavedLayer>,
}

#[derive(Deserialize)]
struct SavedLayer {
    name: String,
    weight_clips: Vec<f32>,
    input_clip: Option<f32>,
}

/// Fixes each layer's clips to those in `json`. Only `layers` is read, so other tools can supply it.
pub fn apply_clips(json: &str, settings: &mut Settings) -> Result<(), ClipsError> {
    let Version { version } = serde_json::from_str(json)?;
    if version > Document::VERSION {
        return Err(ClipsError::Newer(version));
    }
    for saved in serde_json::from_str::<Saved>(json)?.layers {
        let layer = settings.layer(&saved.name);
        layer.weight_clips = Some(saved.weight_clips).filter(|clips| !clips.is_empty());
        layer.input_clip = saved.input_clip;
    }
    Ok(())
}
