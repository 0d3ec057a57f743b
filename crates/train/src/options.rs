//! What a caller chooses for a new run: the weights that it starts with, and its settings.

use clipscope_engine::DataOptions;
use clipscope_experiment::{Qat, Recipe};
use clipscope_formats::{Bert, Model};
use clipscope_model::{Architecture, Note};
use clipscope_quant::{Estimators, Method};

use crate::{TrainError, recipes::check_recipe};

/// The weights that a run starts with.
#[derive(Debug)]
#[non_exhaustive]
pub enum Start {
    /// The weights are drawn from the seed.
    Scratch(Architecture),
    /// An image classifier to retrain.
    Model(Model),
    /// A BERT to fine-tune. It gets a head for answers, drawn from the seed, if it has none.
    Bert(Box<Bert>),
}

/// The settings of a new run. The default is [`crate::Preset::Quick`], in full precision.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Options {
    pub recipe: Recipe,
    /// `None` trains in full precision.
    pub quantization: Option<Qat>,
    /// Decides the new weights, the order of the samples, the augmentation and the dropout.
    pub seed: u64,
    /// Uses only the first so many images or questions of each split. With no epochs, either limits the test.
    pub train_limit: Option<usize>,
    pub test_limit: Option<usize>,
    /// The tokens in a window. The default is 384, or all that the model can read if that is less.
    pub max_length: Option<usize>,
    /// The tokens that a window shares with the next. The default is a third of `max_length`.
    pub overlap: Option<usize>,
    /// From scratch, the default normalization is 0.5 and 0.5, and ImageNet's is averaged for grey images.
    pub data: DataOptions,
    /// The checkpoint keeps this for the caller, who reads it back from [`crate::SavedRun::origin`].
    pub origin: serde_json::Value,
}

impl Options {
    /// Refuses what is wrong whatever the model and the data.
    pub fn check(&self) -> Result<(), TrainError> {
        for (setting, limit) in [("limit", self.train_limit), ("test-limit", self.test_limit)] {
            if limit == Some(0) {
                return Err(TrainError::must_be(setting, "at least 1"));
            }
        }
        if let Some(qat) = self.quantization.as_ref().filter(|qat| qat.settings.method.is_learned()) {
            let conflicts = [
                (qat.is_static, "static clips"),
                (qat.estimator != Estimators::default(), "an estimator"),
                (self.recipe.epochs == 0, "a run of no epochs"),
            ];
            if let Some((_, other)) = conflicts.into_iter().find(|conflict| conflict.0) {
                let cause = format!(
                    "{} learns its clips by a gradient of its own, and does not go with {other}",
                    qat.settings.method
                );
                return Err(TrainError::asking(
                    cause,
                    [Note::advice("Leave that out, or use another method").give("method")],
                ));
            }
        }
        match self.quantization.as_ref().filter(|qat| !qat.is_static).map(|qat| qat.settings.method) {
            None | Some(Method::Max | Method::Octav | Method::Lsq | Method::Pact) => {
                check_recipe(&self.recipe)
            }
            Some(method) => Err(TrainError::asking(
                format!("{method} can only fix clips before training"),
                [
                    Note::advice("Fix them so").set("static", true),
                    Note::advice("Use octav, max, lsq or pact").give("method"),
                ],
            )),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Options;

    #[test]
    fn a_limit_that_leaves_no_sample_is_refused() {
        let passes = |train_limit, test_limit| {
            Options { train_limit, test_limit, ..Options::default() }.check().is_ok()
        };
        assert!(passes(Some(1), None) && !passes(Some(0), None) && !passes(None, Some(0)));
    }
}
