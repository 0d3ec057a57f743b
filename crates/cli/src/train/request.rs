//! From flags to a run's settings: over a recipe for a new run, and over its own for one that continues.

use std::path::Path;

use anyhow::{Result, bail};
use clipscope_experiment::{Augmentation, Qat, Recipe};
use clipscope_model::Normalization;
use clipscope_train::{DEFAULT_ARCHITECTURE, Options, Preset, RecipeRequest};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{
    bert,
    flags::{DataFlags, Flags, RecipeFlags},
};
use crate::{embedded, inputs::Preparation};

const BUILT_IN_DATA: &str = "fashion-mnist";

/// What a new run's defaults depend on, beside its flags.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Task<'a> {
    /// The paper's recipes depend on the architecture.
    Images {
        architecture: &'a str,
    },
    Questions,
}

impl Task<'_> {
    /// This stands in until the model has been read and its architecture is known.
    pub(super) const ANY_IMAGES: Task<'static> = Task::Images { architecture: "" };
}

/// A run's settings with no gaps. Its checkpoint keeps them under these names, for `--resume`, so a field that is
/// added here or to [`Preparation`] needs a default.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Request {
    pub(super) model: Option<String>,
    pub(super) init: Option<String>,
    pub(super) data: String,
    pub(super) data_name: Option<String>,
    pub(super) limit: Option<usize>,
    pub(super) test_limit: Option<usize>,
    pub(super) is_of_questions: bool,
    max_length: Option<usize>,
    overlap: Option<usize>,
    pub(super) preparation: Preparation,
    pub(super) seed: u64,
    recipe: Recipe,
    pub(super) quantization: Option<Qat>,
    /// This digest of the starting model lets a study notice that the file has changed.
    #[serde(default)]
    pub(super) init_digest: Option<String>,
    #[serde(default)]
    small_batch: Option<usize>,
}

impl Flags {
    /// Tells images from questions by opening the files, where [`Flags::request`] goes only by their names.
    pub(super) fn task(&self) -> Task<'static> {
        if bert::is_found(self.start().1, self.data.data.as_deref()) {
            Task::Questions
        } else {
            Task::ANY_IMAGES
        }
    }

    /// Makes the request of a new run, with a recipe's defaults for the flags that were left out.
    pub(super) fn request(&self, task: Task) -> Request {
        let is_from_scratch = self.start().1.is_none();
        let architecture = match task {
            Task::Images { architecture } => architecture,
            Task::Questions => "",
        };
        let is_of_questions =
            task == Task::Questions || bert::is_named(self.start().1, self.data.data.as_deref());
        let preset = self.recipe.preset.unwrap_or(Preset::default_for(is_of_questions, is_from_scratch));
        let (mut preparation, given) = (Preparation::default(), &self.data.preparation);
        if given.resize.is_none() && given.crop.is_none() {
            (preparation.resize, preparation.crop) = preset.resize_and_crop().unzip();
        }
        if let Some(normalization) = preset.normalization(is_from_scratch) {
            Normalization { mean: preparation.mean, std: preparation.std } = normalization;
        }
        let usual = Request { small_batch: self.small_batch, ..Request::usual() };
        let recipe = self.recipe_of(preset, architecture, &usual);
        let defaults = Request {
            model: usual.model.filter(|_| is_from_scratch && !is_of_questions),
            is_of_questions,
            preparation,
            recipe,
            ..usual
        };
        self.over(defaults, architecture)
    }

    /// Makes the request of a run that continues. Its files may have moved, and nothing else may change.
    pub(super) fn continuing(&self, started: &Request, architecture: &str) -> Result<Request> {
        let request = self.over(started.clone(), architecture);
        let (before, now) = (started.settings(), request.settings());
        let file_name = |value: &Value| Some(Path::new(value.as_str()?).file_name()?.to_owned());
        let changes = now.iter().filter(|&(key, value)| match key.as_str() {
            "data" | "data_name" => false,
            // The data's digest shows whether these are the labels that the run had.
            "labels" if before.get(key).is_none_or(Value::is_null) => false,
            "init" | "classes" => before.get(key).and_then(file_name) != file_name(value),
            _ => before.get(key) != Some(value),
        });
        // A width or a number of workers brings other settings with it, and is the one to name.
        if let Some((key, value)) = changes.min_by_key(|change| change.0 != "bits" && change.0 != "workers") {
            let words = |value: &Value| if value.is_null() { "left out".into() } else { value.to_string() };
            let (flag, before) = (key.replace('_', "-"), words(before.get(key).unwrap_or(&Value::Null)));
            let way_out =
                if key == "workers" { "Continue it with as many" } else { "Leave that out to continue it" };
            bail!(
                "its run was started with --{flag} {before}, not {}. {way_out}, or name another folder",
                words(value)
            );
        }
        Ok(request)
    }

    /// A preset has no say in the workers or in how they share the work, so those settings stay as `base` has them.
    fn recipe_of(&self, preset: Preset, architecture: &str, base: &Request) -> Recipe {
        let RecipeFlags { epochs, batch, lr, base_batch, .. } = self.recipe;
        let mut recipe = preset.recipe_for(RecipeRequest {
            architecture,
            is_on_built_in_data: self.data.data.as_ref().unwrap_or(&base.data) == BUILT_IN_DATA,
            small_batch: base.small_batch,
            workers: self.workers.count.map_or(base.recipe.workers, usize::from),
            epochs,
            batch: batch.map(usize::from),
            lr,
            base_batch: base_batch.map(usize::from),
        });
        (recipe.scheme, recipe.batch_norm) = (base.recipe.scheme, base.recipe.batch_norm);
        (recipe.gradient_bits, recipe.gradient_method) =
            (base.recipe.gradient_bits, base.recipe.gradient_method);
        recipe
    }

    /// Each flag that was given replaces its setting in `base`.
    fn over(&self, base: Request, architecture: &str) -> Request {
        let (
            (model, init),
            DataFlags { data, data_name, limit, test_limit, max_length, overlap, preparation },
        ) = (self.start(), &self.data);
        let recipe = self
            .recipe
            .preset
            .map_or(base.recipe.clone(), |preset| self.recipe_of(preset, architecture, &base));
        let quantization = base.quantization.or(self.quantization.quantizers.has_width().then(Qat::default));
        Request {
            model: model.map(str::to_lowercase).or(base.model),
            init: init.map(str::to_owned).or(base.init),
            data: data.clone().unwrap_or(base.data),
            data_name: data_name.clone().or(base.data_name),
            limit: limit.map(usize::from).or(base.limit),
            test_limit: test_limit.map(usize::from).or(base.test_limit),
            is_of_questions: base.is_of_questions,
            max_length: max_length.map(usize::from).or(base.max_length),
            overlap: overlap.or(base.overlap),
            preparation: preparation.over(base.preparation),
            seed: self.seed.unwrap_or(base.seed),
            recipe: self.workers.over(self.recipe.over(recipe)),
            quantization: quantization.map(|base| self.quantization.over(base)),
            init_digest: base.init_digest,
            small_batch: base.small_batch,
        }
    }
}

impl Request {
    pub(super) fn usual() -> Self {
        Self {
            model: Some(DEFAULT_ARCHITECTURE.to_string()),
            init: None,
            data: BUILT_IN_DATA.into(),
            data_name: None,
            limit: None,
            test_limit: None,
            is_of_questions: false,
            max_length: None,
            overlap: None,
            preparation: Preparation::default(),
            seed: 0,
            recipe: Recipe::default(),
            quantization: None,
            init_digest: None,
            small_batch: None,
        }
    }

    /// Refuses what is wrong whatever the files hold.
    pub(super) fn check(&self) -> Result<()> {
        if self.is_of_questions && self.preparation != Preparation::default() {
            bail!(
                "--resize, --mean, --classes and the other flags that prepare data are for images. Leave them out"
            );
        }
        if self.is_of_questions && self.recipe.augment != Augmentation::None {
            bail!(
                "the augmentation {} is for images. Leave out --augment, or the --recipe that has it",
                self.recipe.augment
            );
        }
        if !self.is_of_questions && self.max_length.or(self.overlap).is_some() {
            bail!("--max-length and --overlap are for BERT. Leave them out");
        }
        Ok(self.options().check()?)
    }

    pub(super) fn options(&self) -> Options {
        let mut options = Options::default();
        (options.recipe, options.quantization, options.seed) =
            (self.recipe.clone(), self.quantization.clone(), self.seed);
        (options.train_limit, options.test_limit) = (self.limit, self.test_limit);
        (options.max_length, options.overlap) = (self.max_length, self.overlap);
        options.data = self.preparation.options(self.init.as_deref().and_then(embedded::model).is_some());
        // Paths are stored absolute, because the run may be continued from another folder.
        let anchored = |path: &String| {
            let found = std::path::absolute(path)
                .ok()
                .filter(|found| found.exists() && embedded::dataset(path).is_empty());
            found.map_or(path.clone(), |found| found.display().to_string())
        };
        let mut origin = Self { data: anchored(&self.data), ..self.clone() };
        origin.preparation.classes = self.preparation.classes.as_ref().map(anchored);
        options.origin = json!(origin);
        options
    }

    /// Lists the settings under their flags' names, so that two requests can be compared and a difference named.
    pub(super) fn settings(&self) -> serde_json::Map<String, Value> {
        let Value::Object(mut settings) = json!(self) else { unreachable!("a struct is an object") };
        settings.retain(|key, _| key != "init_digest" && key != "small_batch");
        for group in ["preparation", "recipe", "quantization"] {
            if let Some(Value::Object(members)) = settings.remove(group) {
                settings.extend(members);
            }
        }
        if let Some(bits) =
            settings.get("weight_bits").filter(|&bits| Some(bits) == settings.get("activation_bits")).cloned()
        {
            settings.retain(|key, _| key != "weight_bits" && key != "activation_bits");
            settings.insert("bits".into(), bits);
        }
        settings
    }
}
