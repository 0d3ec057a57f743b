//! Choosing the worker's next task.

use clipscope_experiment::{Binned, Progress};
use clipscope_model::Question;

use super::{Doing, Effect, Errand, Session};
use crate::{
    describe,
    job_spec::{JobSpec, LabTensor, Order},
    outcome::Origin,
    protocol::{Export, ToWorker},
};

impl<F: Default> Session<F> {
    /// Returns the job that the view needs, if it needs one.
    pub(super) fn wanted(&self) -> Option<Order> {
        let mut job = self.state.job(self.timings > 0)?;
        match &mut job {
            JobSpec::Clip { .. } if self.saved_clips().is_some() => return None,
            JobSpec::Clip { tensor: LabTensor::Recorded(name), histogram, .. } => {
                let recorded = self.recorded.iter().flatten().find(|recorded| recorded.0 == *name);
                *histogram = recorded.map(|recorded| recorded.1.clone());
            }
            _ => {}
        }
        Some(Order { device: self.state.device, job, timings: self.timings })
    }

    /// Tells whether all is known that decides which files the job gets.
    fn can_start(&self, job: &JobSpec) -> bool {
        match job {
            JobSpec::Quantize { inputs, .. } => {
                self.records.is_some() || inputs.files().all(|(_, file)| file.is_built_in())
            }
            JobSpec::Clip { tensor: LabTensor::Sample(_), .. } => true,
            JobSpec::Clip { tensor: LabTensor::Own(..), .. } => self.records.is_some(),
            JobSpec::Clip { tensor: LabTensor::Recorded(_), .. } => {
                self.records.is_some() && self.recorded.is_some()
            }
        }
    }

    pub(super) fn advance(&mut self) {
        let wanted = self.wanted();
        self.failure.take_if(|failure| Some(&failure.0) != wanted.as_ref());
        self.owed_export.take_if(|inputs| *inputs != self.state.inputs || self.failure.is_some());
        if self.owed_export.is_some() && self.status().is_current && self.status().can_export {
            self.owed_export = None;
            self.export();
        }
        if !self.is_ready
            || self.crash.is_some()
            || matches!(self.doing, Doing::Opening(_) | Doing::Exporting(..))
        {
            return;
        }
        if self.records.is_some()
            && let Some(errand) = self.errands.pop_front()
        {
            return self.send_on(errand);
        }
        let is_done = |order: &Order| self.in_view() == Some((&Origin::Computed(order.clone()), true));
        let due =
            wanted.filter(|order| !is_done(order) && self.can_start(&order.job) && self.failure().is_none());
        match (due, &self.doing) {
            (Some(order), Doing::Job(running)) if order == **running => {}
            (Some(order), _) => {
                let (id, order) = (self.begin("Starting", Doing::Job(order.clone().into())), order.into());
                let needs_a_way_out = self.way_back_to(self.last_orders()[1]).is_none();
                self.effects.push(Effect::Send(ToWorker::Run { id, order, needs_a_way_out }, F::default()));
            }
            (None, Doing::Job(_)) => {
                self.begin("", Doing::Nothing);
                // The rest of a partial score will not come.
                self.quantized.fall_back();
                self.effects.push(Effect::Send(ToWorker::Stop, F::default()));
            }
            (None, _) => {}
        }
    }

    fn send_on(&mut self, errand: Errand<F>) {
        let effect = match errand {
            Errand::Open(source, files) => {
                let (id, context) = (
                    self.begin("Reading", Doing::Opening(self.state.inputs.setup.clone().into())),
                    self.context().into(),
                );
                Effect::Send(ToWorker::Open { id, source, context }, files)
            }
            Errand::Export(export) => {
                let id = self.begin("Exporting", Doing::Exporting(export.inputs.clone().into()));
                Effect::Send(ToWorker::Export { id, export }, F::default())
            }
            Errand::Forget(kind) => {
                self.begin("", Doing::Nothing);
                self.forget_now(kind);
                return self.advance();
            }
        };
        self.effects.push(effect);
    }

    /// Returns the id of the new task. What the worker still says about the one before is passed over.
    fn begin(&mut self, name: &str, doing: Doing) -> u32 {
        (self.id, self.doing, self.progress) = (self.id + 1, doing, Some(stage(name)));
        self.id
    }

    /// This is absent when nothing is left to do.
    pub fn progress(&self) -> Option<Progress> {
        match self.doing {
            _ if self.crash.is_some() => None,
            Doing::Nothing if self.records.is_none() || self.status().is_coming => Some(stage("Loading")),
            Doing::Nothing => self.is_storing.then(|| stage("Keeping your files")),
            _ => self.progress.clone(),
        }
    }

    /// Asks for the times of what is in view, once more.
    pub fn time(&mut self) {
        self.timings += 1;
    }

    pub fn is_timing(&self) -> bool {
        self.timings > 0 && self.status().is_coming
    }

    pub fn set_recorded(&mut self, recorded: Option<Vec<(String, Binned)>>) {
        self.recorded = recorded;
    }

    /// Asks for the model in view as its target's file. Its name is fixed now, whatever is opened before it comes.
    pub fn export(&mut self) {
        let Some(outcome) = self.quantized().filter(|_| self.status().can_export).cloned() else { return };
        let Some((order, (inputs, _))) = outcome.order().zip(outcome.asked()) else { return };
        let (settings, stem) = (outcome.report.settings.clone(), describe::file_stem(&outcome.report));
        self.clear_remarks();
        self.errands.push_back(Errand::Export(
            Export { device: order.device, inputs: inputs.clone(), settings, stem }.into(),
        ));
    }

    pub(super) fn exported(&mut self, files: Result<Vec<(String, String)>, Question>) {
        let Doing::Exporting(inputs) = std::mem::replace(&mut self.doing, Doing::Nothing) else {
            return;
        };
        match files {
            Ok(files) => {
                self.effects.extend(files.into_iter().map(|(name, address)| Effect::Save { name, address }))
            }
            Err(mut question) => {
                question
                    .answers
                    .retain(|answer| answer.remedy.is_empty() || inputs.is_same_pair(&self.state.inputs));
                self.messages.push(question.into());
            }
        }
    }
}

fn stage(name: &str) -> Progress {
    Progress { stage: name.to_owned(), done: 0, total: 1 }
}
