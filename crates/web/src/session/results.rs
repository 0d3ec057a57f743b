//! The result in view, and how it stands to the controls.

use std::sync::Arc;

use clipscope_experiment::{ClipReport, QuantizeReport};

use super::{Doing, Session};
use crate::{
    job_spec::{LabTensor, Order},
    link::View,
    outcome::{Origin, Outcome},
};

pub(super) struct Results<R> {
    /// The latest result may be partial.
    pub(super) latest: Option<Arc<Outcome<R>>>,
    /// This is the latest result whose scores are whole. It takes the place of a partial one whose job fails.
    sound: Option<Arc<Outcome<R>>>,
    /// This is the latest result whose analyses ended too, so that its job is known to run.
    complete: Option<Arc<Outcome<R>>>,
}

impl<R> Default for Results<R> {
    fn default() -> Self {
        Self { latest: None, sound: None, complete: None }
    }
}

impl<R> Results<R> {
    fn take(&mut self, order: Order, report: R, is_complete: bool, is_sound: bool) {
        self.latest =
            Some(Outcome { origin: Origin::Computed(order), report: report.into(), is_complete }.into());
        if is_sound {
            self.sound = self.latest.clone();
        }
        if is_complete {
            self.complete = self.latest.clone();
        }
    }

    /// Returns the orders of the last sound result and of the last complete one.
    pub(super) fn last_orders(&self) -> [Option<&Order>; 2] {
        [&self.sound, &self.complete].map(|outcome| outcome.as_ref()?.order())
    }

    pub(super) fn fall_back(&mut self) {
        self.latest = self.sound.clone();
    }

    pub(super) fn discard(&mut self, is_unwanted: impl Fn(&Outcome<R>) -> bool) {
        for held in [&mut self.latest, &mut self.sound, &mut self.complete] {
            held.take_if(|outcome| is_unwanted(outcome));
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Status {
    /// Whether the result in view is the one that the controls ask for, if only in part.
    pub is_current: bool,
    /// Whether more of that result is on its way.
    pub is_coming: bool,
    /// Whether the result in view is whole, and is not about to be replaced.
    pub can_save: bool,
    /// This is like `can_save`, but for the model, which is ready before the analyses are.
    pub can_export: bool,
}

impl<F: Default> Session<F> {
    /// Returns what the Quantize view shows.
    pub fn quantized(&self) -> Option<&Arc<Outcome<QuantizeReport>>> {
        match &self.state.saved {
            Some(file) => self.documents.run(file),
            None => self.quantized.latest.as_ref(),
        }
    }

    /// Returns what the Tensor lab shows.
    pub fn clipped(&self) -> Option<&Arc<Outcome<ClipReport>>> {
        self.saved_clips().or(self.clipped.latest.as_ref())
    }

    pub(super) fn saved_clips(&self) -> Option<&Arc<Outcome<ClipReport>>> {
        let LabTensor::Own(Some(file), _) = self.state.lab.chosen() else { return None };
        self.documents.clips(&file)
    }

    /// Returns the origin of the result in view, and whether it is complete.
    pub(super) fn in_view(&self) -> Option<(&Origin, bool)> {
        match self.state.view {
            View::Experiments => None,
            View::Lab => self.clipped().map(|outcome| (&outcome.origin, outcome.is_complete)),
            _ => self.quantized().map(|outcome| (&outcome.origin, outcome.is_complete)),
        }
    }

    pub fn status(&self) -> Status {
        let (wanted, (origin, is_complete)) = (self.wanted(), self.in_view().unzip());
        let is_current = origin.is_some_and(|origin| match origin {
            Origin::Computed(order) => wanted.as_ref() == Some(order),
            Origin::Saved(_) => true,
        });
        let is_complete = is_complete == Some(true);
        let is_coming = self.failure().is_none()
            && !(is_current && is_complete)
            && (wanted.is_some() || self.records.is_none());
        let stands = is_current || !is_coming;
        let has_model = self.quantized().is_some_and(|it| {
            it.asked().is_some()
                && it.report.is_scored()
                && !it.report.is_preview
                && !it.report.model.is_quantized
        });
        let can_export = stands && has_model && self.state.view.is_of_a_model() && self.crash.is_none();
        Status { is_current, is_coming, can_save: stands && is_complete, can_export }
    }

    pub(super) fn quantized_by_job(&mut self, report: QuantizeReport, is_complete: bool) {
        let Doing::Job(order) = self.doing.clone() else { return };
        let is_scored = report.is_scored();
        self.before_opening.take_if(|_| is_scored);
        self.quantized.take(*order, report, is_complete, is_scored);
        if is_complete {
            self.doing = Doing::Nothing;
        }
    }

    pub(super) fn clipped_by_job(&mut self, report: ClipReport, tensors: Vec<String>) {
        let Doing::Job(order) = std::mem::replace(&mut self.doing, Doing::Nothing) else { return };
        self.clipped.take(*order, report, true, true);
        if let Some(LabTensor::Own(Some(file), _)) = self.clipped.latest.as_ref().and_then(|it| it.tensor()) {
            self.list_tensors(file.clone(), tensors);
        }
    }
}
