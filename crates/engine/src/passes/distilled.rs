//! The plan that a distilled checkpoint brings with it.

use clipscope_model::{Note, Plan, Question, Settings, StoredPlan};

use super::calibrate::place;
use crate::{Error, workload::Workload};

/// The stored plan, if it was trained with these settings, for this target or another.
pub(crate) fn stored_plan<'a>(workload: &'a Workload, settings: &Settings) -> Option<&'a StoredPlan> {
    let mut own = workload.trained_settings()?.clone();
    (own.target, own.signed_weights) = (settings.target, settings.signed_weights);
    workload.trained.as_ref()?.distilled.as_deref().filter(|_| own == *settings)
}

/// This fails if the plan breaks the rules of the settings' target.
pub(super) fn restore(workload: &Workload, stored: &StoredPlan, settings: &Settings) -> Result<Plan, Error> {
    stored.fill(&workload.network, place(workload, settings)?, settings.equalize).map_err(|error| {
        let name = &workload.name;
        match workload.trained_settings().filter(|own| own.target != settings.target) {
            Some(own) => Error::Question(Question::new(
                format!("{name}: it was distilled for the target {}, and {} has other rules", own.target, settings.target),
                [Note::advice("Distill the float model for that one").set("target", settings.target)],
            )),
            None => Error::Input(format!(
                "{name}: its distilled codes do not fit ({error}). Give it samples of the size that it was trained on, or distill it again"
            )),
        }
    })
}
