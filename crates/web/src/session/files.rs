//! The user's files: which are open, which a link lacks, which a reload brings back, and forgetting them.

use serde::{Deserialize, Serialize};

use super::{Documents, Effect, Errand, Session, Step};
use crate::{
    experiments::{Focus, OWN},
    hub,
    inputs::{FileRef, Inputs, Kind, Record},
    job_spec::LabTensor,
    link::State,
    protocol::{Context, Recalled, Source, ToWorker, Waiting},
};

/// What a link does not hold, and a reload must not lose.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Unfinished {
    waiting: Waiting,
    asked: Option<Inputs>,
}

impl<F: Default> Session<F> {
    /// Returns the user's files of this kind, the oldest first.
    pub fn own(&self, kind: Kind) -> impl Iterator<Item = &FileRef> {
        self.records.iter().flatten().filter(move |record| record.kind == kind).map(|record| &record.file)
    }

    /// Returns the model that a link names on Hugging Face, while the page waits for leave to fetch it.
    pub fn wanted_from_hub(&self) -> Option<String> {
        let is_due = self.records.is_some() && self.state.saved.is_none() && self.state.view.is_of_a_model();
        let model = self.missing().into_iter().find(|(kind, _)| is_due && *kind == Kind::Model)?;
        Some(model.1.name).filter(|name| hub::is_on_hub(name))
    }

    pub fn fetched(&self) -> &[String] {
        &self.fetched
    }

    pub fn documents(&self) -> &Documents {
        &self.documents
    }

    pub fn own_tensors(&self) -> &[(FileRef, Vec<String>)] {
        &self.own_tensors
    }

    pub(super) fn list_tensors(&mut self, file: FileRef, names: Vec<String>) {
        self.own_tensors.retain(|known| known.0 != file);
        self.own_tensors.push((file, names));
    }

    pub(super) fn has(&self, file: &FileRef) -> bool {
        file.id.is_none() || self.records.iter().flatten().any(|record| record.file == *file)
    }

    pub fn unfinished(&self) -> Unfinished {
        let Context { waiting, asked, .. } = self.context();
        if self.records.is_some() { Unfinished { waiting, asked } } else { self.resumed.clone() }
    }

    /// Hands what was unfinished before a reload to a session that has just begun.
    pub fn resume(&mut self, unfinished: Unfinished) {
        self.resumed = unfinished;
    }

    /// Returns the user's files that a reload would bring back, and those that it would not.
    pub fn kept_and_not(&self) -> (Vec<Record>, Vec<Record>) {
        self.records
            .iter()
            .flatten()
            .cloned()
            .partition(|record| self.is_storing || self.stored.contains(record))
    }

    pub(super) fn context(&self) -> Context {
        Context {
            in_use: self.state.inputs.clone(),
            missing: self.missing().into_iter().map(|missing| missing.0).collect(),
            waiting: self.waiting.clone(),
            asked: self.messages.iter().find_map(|message| message.asked.clone()),
            remembered: self.usages.iter().map(|usage| usage.inputs.clone()).collect(),
        }
    }

    /// Returns the inputs' files that are neither served nor open.
    pub(super) fn missing(&self) -> Vec<(Kind, FileRef)> {
        let files = self.state.inputs.files().map(|(kind, file)| (kind, file.clone()));
        files
            .filter(|(kind, file)| !self.is_served(*kind, file) && self.own(*kind).all(|own| own != file))
            .collect()
    }

    fn is_served(&self, kind: Kind, file: &FileRef) -> bool {
        file.is_built_in() || (kind == Kind::Data && file.id.is_none() && self.fetched.contains(&file.name))
    }

    pub(super) fn recalled(&mut self, Recalled { fetched, records, documents }: Recalled) {
        (self.fetched, self.stored, self.records) = (fetched, records.clone(), Some(records));
        documents.into_iter().for_each(|(file, document)| self.documents.add(file, document));
        self.identify_files();
        let Unfinished { waiting, asked } = std::mem::take(&mut self.resumed);
        if waiting.files().all(|file| self.has(file)) {
            self.waiting = waiting;
        }
        if let Some(asked) = asked.filter(|asked| asked.files().all(|(_, file)| self.has(file))) {
            self.errands.push_front(Errand::Open(Source::Answered(asked.into()), F::default()));
        }
    }

    /// A link that gives only a file's name means the latest of that name. It must go on meaning that one.
    pub(super) fn identify_files(&mut self) {
        let mut state = self.state.clone();
        let State { inputs, saved, lab, .. } = &mut state;
        let others = saved
            .iter_mut()
            .map(|file| (Kind::Document, file))
            .chain(lab.file.iter_mut().map(|file| (Kind::Tensors, file)));
        for (kind, file) in inputs
            .files_mut()
            .chain(others)
            .filter(|(kind, file)| file.id.is_none() && !self.is_served(*kind, file))
        {
            file.id =
                self.own(kind).filter(|own| own.name == file.name).last().and_then(|own| own.id.clone());
        }
        self.change(Step::Same, |shown| *shown = state);
    }

    /// Closes and forgets the user's documents, or with no kind all of their files. That includes any that are being read.
    pub fn forget(&mut self, kind: Option<Kind>) {
        self.errands.push_back(Errand::Forget(kind));
    }

    pub(super) fn forget_now(&mut self, kind: Option<Kind>) {
        let keeps = |record: &Record| kind.is_some_and(|kind| kind != record.kind);
        self.records.iter_mut().for_each(|records| records.retain(keeps));
        let mut state = self.state.clone();
        if kind.is_none() || self.saved_clips().is_some() {
            state.lab.choose(LabTensor::Sample(state.lab.sample));
        }
        if state.focus.experiment == OWN {
            state.focus = Focus::default();
        }
        (self.documents, state.saved) = (Documents::default(), None);
        if kind.is_none() {
            (self.own_tensors, self.waiting, self.before_opening) = Default::default();
            self.messages.clear();
            self.usages.retain(|usage| !usage.inputs.has_own_files());
            self.quantized.discard(|outcome| outcome.asked().is_some_and(|asked| asked.0.has_own_files()));
            self.clipped.discard(|outcome| !matches!(outcome.tensor(), Some(LabTensor::Sample(_))));
            if state.inputs.has_own_files() {
                state.take_built_in_model();
            }
        }
        self.change(Step::New, |shown| *shown = state);
        self.effects.push(Effect::Send(ToWorker::Forget(kind), F::default()));
    }
}
