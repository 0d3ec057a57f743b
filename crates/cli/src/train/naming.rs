//! The names of runs' folders. A study finds its finished runs by them, so they must not change.

use std::{hash::Hasher, path::Path};

use clipscope_experiment::Qat;
use fnv::FnvHasher;
use serde_json::{Map, json};

use super::{
    bert,
    flags::{Flags, RecipeFlags},
    request::{Request, Task},
};

/// These are the defaults of format version 1. A name that left out today's defaults instead would pass an earlier run
/// off as one with other settings.
const VERSION_1: &str = include_str!("version-1.json");

impl Flags {
    /// The readable part of a folder's name, such as `lenet-4bit-octav-mph-seed0`.
    pub(super) fn stem(&self, distills: bool) -> String {
        let request = self.request(Task::ANY_IMAGES);
        let model = request.model.or(request.init).unwrap_or(bert::USUAL.into());
        let model = Path::new(&model).file_stem().unwrap_or_default().to_string_lossy();
        let quantization =
            request.quantization.map_or(if distills { "distilled" } else { "float" }.into(), |qat| {
                let kind = if qat.is_static { "static-" } else { "" };
                let way = if distills { "distilled".into() } else { qat.estimator.to_string() };
                format!("{}bit-{kind}{}-{way}", qat.settings.weight_bits, qat.settings.method)
            });
        let model: String = model.chars().take(40).collect();
        format!("{model}-{quantization}-seed{}", request.seed)
            .replace(|c: char| !c.is_alphanumeric() && c != '.', "-")
    }

    /// The stem, and a hash that tells the runs of a study apart.
    pub(super) fn name_in_study(&self, task: Task) -> String {
        let mut hasher = FnvHasher::default();
        hasher.write(self.identity(task).as_bytes());
        format!("{}-{:08x}", self.stem(false), hasher.finish() as u32)
    }

    /// The settings that differ from those of format version 1, however they were spelled. A setting that a later version adds
    /// leaves this as it is.
    fn identity(&self, task: Task) -> String {
        let mut usual = Request::usual();
        usual.quantization = Some(Qat::default());
        let mut usual = usual.settings();
        usual.extend(serde_json::from_str::<Map<_, _>>(VERSION_1).expect("it is an object"));
        let mut own = self.request(task).settings();
        own.retain(|key, value| key != "data_name" && (key == "bits" || usual.get(key) != Some(value)));
        own.sort_keys();
        // What the paper's recipes hold depends on an architecture that is not known yet.
        let given = self.recipe.preset.filter(|preset| preset.is_for_imagenet()).map(|preset| {
            let RecipeFlags { epochs, batch, lr, weight_decay, step_epochs, .. } = self.recipe;
            json!([preset, epochs, batch, lr, weight_decay, step_epochs])
        });
        json!([own, given]).to_string()
    }
}
