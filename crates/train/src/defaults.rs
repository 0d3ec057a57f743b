//! What a new run does where its caller has not chosen: the model, the recipe, the batch, the rate and the input size.

use clipscope_experiment::{Recipe, Schedule};
use clipscope_model::{Architecture, IMAGENET_SIDE, Normalization, Resize, Size};

use crate::Preset;

/// A run on images that names no model trains this one from scratch.
pub const DEFAULT_ARCHITECTURE: Architecture = Architecture::Lenet;

/// A batch below this is too noisy for the quick recipe's rate.
const SMALLEST_BATCH: usize = 16;
/// With fewer steps in each of its five epochs, the quick recipe does not learn.
const FEWEST_STEPS: usize = 60;
/// The built-in training images are so few that the usual batch would take too few steps to learn.
const BUILT_IN_BATCH: usize = 16;
/// A scaled rate warms up for at most this many epochs, as Goyal et al. have it.
const LONGEST_WARMUP: f64 = 5.0;
/// The shorter side of an ImageNet test image is scaled to this before its centre is cut out.
const IMAGENET_RESIZE: usize = 256;

/// What [`Preset::recipe_for`] adapts a recipe to. An option is `None` where the caller has left the choice open.
#[derive(Clone, Copy, Debug)]
pub struct RecipeRequest<'a> {
    /// The paper's recipes differ by architecture, such as `resnet50`.
    pub architecture: &'a str,
    pub is_on_built_in_data: bool,
    /// This is what [`Preset::small_batch`] gave, if the batch is to suit the size of the data.
    pub small_batch: Option<usize>,
    pub workers: usize,
    pub epochs: Option<usize>,
    /// This counts the samples of one worker.
    pub batch: Option<usize>,
    pub lr: Option<f64>,
    pub base_batch: Option<usize>,
}

impl Preset {
    /// The preset of a run that names none.
    pub fn default_for(is_of_questions: bool, is_from_scratch: bool) -> Self {
        match (is_of_questions, is_from_scratch) {
            (true, _) => Self::Squad,
            (false, true) => Self::Quick,
            (false, false) => Self::Retrain,
        }
    }

    /// The batch that [`Preset::Quick`] needs to learn from so few samples. `None` if its own will do.
    pub fn small_batch(samples: usize) -> Option<usize> {
        let batch = 1 << (samples / FEWEST_STEPS).max(SMALLEST_BATCH).ilog2();
        (batch < Recipe::default().batch).then_some(batch)
    }

    /// The preset's recipe with the caller's choices, and with the defaults that follow from them.
    ///
    /// Unless a batch is chosen, the workers share out the preset's own, so their number does not change the rate. A
    /// larger batch scales the rate up, unless a rate is chosen too, and a rate that is scaled up gets a warm-up.
    pub fn recipe_for(self, request: RecipeRequest) -> Recipe {
        let RecipeRequest { workers, epochs, batch, lr, base_batch, .. } = request;
        let mut recipe = self.recipe(request.architecture);
        if self == Self::Quick && batch.is_none() {
            let built_in_batch = request.is_on_built_in_data.then_some(BUILT_IN_BATCH);
            recipe.batch = built_in_batch.or(request.small_batch).unwrap_or(recipe.batch);
        }
        let own_batch = recipe.batch;
        (recipe.workers, recipe.batch) = (workers, batch.unwrap_or(own_batch.div_ceil(workers)));
        (recipe.epochs, recipe.lr) = (epochs.unwrap_or(recipe.epochs), lr.unwrap_or(recipe.lr));
        let is_large = batch.is_some() && recipe.global_batch() > own_batch;
        recipe.base_batch = base_batch.or((is_large && lr.is_none()).then_some(own_batch));
        let tenth = recipe.epochs as f64 / 10.0;
        if recipe.schedule == Schedule::Linear {
            recipe.warmup = tenth;
        } else if recipe.lr_scale() > 1.0 {
            recipe.warmup = recipe.warmup.max(tenth.min(LONGEST_WARMUP));
        }
        recipe
    }

    /// How images are resized and then cropped where the caller has chosen neither. `None` leaves it to the model.
    pub fn resize_and_crop(self) -> Option<(Resize, Size)> {
        let crop = Size { height: IMAGENET_SIDE, width: IMAGENET_SIDE };
        self.is_for_imagenet().then_some((Resize::ShorterSide(IMAGENET_RESIZE), crop))
    }

    /// The normalization that the preset asks for, if any. A model that is already trained keeps its own.
    pub fn normalization(self, is_from_scratch: bool) -> Option<Normalization> {
        (self.is_for_imagenet() && is_from_scratch).then(Normalization::imagenet)
    }
}
