use clipscope_experiment::Steps;
use clipscope_model::{Plan, Settings};

use crate::metric::{Predictions, Scorer};

/// A plan, and its model's results on the scored samples.
#[derive(Clone, Copy)]
pub(crate) struct Scored<'a> {
    pub(crate) plan: &'a Plan,
    pub(crate) predictions: &'a Predictions,
}

/// What the analyses build on.
pub(crate) struct Basis<'a> {
    pub(crate) settings: &'a Settings,
    pub(crate) steps: Steps,
    pub(crate) scorer: Scorer<'a>,
    pub(crate) float: Scored<'a>,
    pub(crate) main: Scored<'a>,
    pub(crate) baseline: Option<Scored<'a>>,
}
