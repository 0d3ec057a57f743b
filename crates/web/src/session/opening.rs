//! Opening files, showing what they hold, and forgetting them.

use clipscope_experiment::{Analyses, Document, Report};
use clipscope_model::Settings;
use clipscope_quant::{Bits, Method};

use super::{Documents, Doing, Effect, Errand, Session, Step};
use crate::{
    experiments::{Focus, OWN},
    inputs::{FileRef, Inputs, Kind, Record},
    job::LabTensor,
    link::{State, View},
    protocol::{Context, Opened, Pairing, Recalled, Source, ToWorker, Waiting},
};

/// Messages beyond these are only counted.
const MOST_MESSAGES: usize = 4;

impl<F: Default> Session<F> {
    pub fn open(&mut self, source: Source, files: F) {
        self.clear_remarks();
        self.errands.push_back(Errand::Open(source, files));
    }

    /// The user's files of this kind, the oldest first.
    pub fn own(&self, kind: Kind) -> impl Iterator<Item = &FileRef> {
        self.records.iter().flatten().filter(move |record| record.kind == kind).map(|record| &record.file)
    }

    pub fn fetched(&self) -> &[String] {
        &self.fetched
    }

    pub fn documents(&self) -> &Documents {
        &self.documents
    }

    pub fn own_tensors(&self) -> Option<&(FileRef, Vec<String>)> {
        self.own_tensors.as_ref()
    }

    /// The user's files that a reload would bring back, and those that it would not.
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

    /// The inputs' files that are neither served nor open.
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

    pub(super) fn opened(
        &mut self,
        Opened { mut pairing, tensors, documents, records, mut messages }: Opened,
    ) {
        // The files may be those that a job has failed for.
        self.failure = None;
        if let (Doing::Opening(earlier), Some(Pairing::Paired { inputs, .. })) =
            (std::mem::replace(&mut self.doing, Doing::Nothing), &mut pairing)
            && inputs.model == self.state.inputs.model
        {
            inputs.setup.take_changes(&earlier, &self.state.inputs.setup);
        }
        let known = self.records.get_or_insert_default();
        known.retain(|record| !records.contains(record));
        known.extend(records);

        let (before, mut state) = (self.state.clone(), self.state.clone());
        self.show_documents(&mut state, documents, pairing.is_none() && tensors.is_none());
        if let Some((file, names)) = tensors {
            // A link may have been waiting for one of them.
            let is_awaited =
                state.lab.file.as_ref().is_none_or(|named| self.own(Kind::Tensors).all(|own| own != named));
            match state.lab.tensor.as_ref().filter(|name| is_awaited && names.contains(name)) {
                Some(_) => (state.lab.file, state.lab.recorded) = (Some(file.clone()), None),
                None => state
                    .lab
                    .choose(LabTensor::Own(Some(file.clone()), names.first().cloned().unwrap_or_default())),
            }
            (state.view, self.own_tensors) = (View::Lab, Some((file, names)));
        }
        let (is_paired, step) = (
            matches!(pairing, Some(Pairing::Paired { .. })),
            match pairing {
                Some(Pairing::Supplied(_)) => Step::Same,
                _ => Step::New,
            },
        );
        // A question stands until its pair runs, or another question takes its place.
        if matches!(pairing, Some(Pairing::Paired { .. } | Pairing::Supplied(_)))
            || messages.iter().any(|it| it.asked.is_some())
        {
            self.messages.retain(|message| message.asked.is_none());
        }
        if let Some(pairing) = pairing {
            self.show_pairing(&mut state, pairing);
        }
        self.change(step, |shown| *shown = state);
        if is_paired && before.inputs != self.state.inputs {
            self.before_opening = Some(before);
        }

        // Only a pair that was asked about can take an answer.
        for message in messages.iter_mut().filter(|message| message.asked.is_none()) {
            message.question.answers.retain(|answer| answer.remedy.is_empty());
        }
        if messages.len() > MOST_MESSAGES + 1 {
            let more = format!(
                "There are {} more messages like these. Open fewer files at a time to read them",
                messages.len() - MOST_MESSAGES
            );
            messages.splice(MOST_MESSAGES.., [more.into()]);
        }
        self.messages.extend(messages);
    }

    fn show_pairing(&mut self, state: &mut State, pairing: Pairing) {
        match pairing {
            Pairing::Waiting(waiting) => return self.waiting = waiting,
            Pairing::Supplied(inputs) => (state.inputs, state.saved) = (inputs, None),
            Pairing::Paired { inputs, .. } if inputs.is_same_pair(&state.inputs) => {
                (state.inputs, state.saved) = (inputs, None)
            }
            Pairing::Paired { inputs, trained } => {
                let (settings, baseline) = self.starting_settings(&inputs, trained);
                state.take_model(inputs, settings, baseline);
            }
        }
        self.waiting = Waiting::default();
        state.view = if state.view.is_of_a_model() { state.view } else { View::Clips };
    }

    /// Settings follow their model. A new one starts as it was trained, or else at 8 bits, where it is likely to work.
    fn starting_settings(&self, inputs: &Inputs, trained: Option<Settings>) -> (Settings, Method) {
        let (state, default) = (&self.state, State::default());
        if let Some(usage) = self.usages.iter().find(|usage| usage.inputs.model == inputs.model) {
            return (usage.settings.clone(), usage.baseline);
        }
        if let Some(trained) = trained {
            return (
                trained.clone(),
                if trained.method == Method::Max { Method::Octav } else { Method::Max },
            );
        }
        // What was chosen for a built-in model was not chosen for that one alone.
        let (settings, baseline) = match state.inputs.model.is_built_in() {
            true => (state.settings.plain(), state.baseline),
            false => (default.settings, default.baseline),
        };
        (if inputs.model.is_built_in() { settings } else { settings.with_bits(Bits::EIGHT) }, baseline)
    }

    /// If they came with a model, they wait in their views.
    fn show_documents(&mut self, state: &mut State, documents: Vec<(FileRef, Document)>, go_there: bool) {
        let (mut run, mut runs, mut clips, mut are_others) = (None, 0, None, false);
        // The levers of a link, and sizes that were typed, stay with the timings that they name.
        let is_in_focus = |document: &Document| matches!(&document.report, Report::Scale(it) if state.focus.timing.as_ref() == Some(&it.name));
        let keeps_focus = documents.iter().any(|it| is_in_focus(&it.1));
        for (file, document) in documents {
            self.documents.add(file.clone(), document.clone());
            match document.report {
                Report::Quantize(report) => (run, runs) = (Some((file, report)), runs + 1),
                Report::Clip(report) if self.documents.clips(&file).is_some() => clips = Some((file, report)),
                report => {
                    if state.focus.experiment != OWN {
                        state.focus = Focus { experiment: OWN.into(), ..Focus::default() };
                    }
                    if let Report::Scale(report) = report
                        && self.documents.count() > 1
                        && !keeps_focus
                    {
                        state.focus =
                            Focus { experiment: OWN.into(), timing: Some(report.name), ..Focus::default() };
                    }
                    are_others = true;
                }
            }
        }
        match (run, clips) {
            _ if !go_there => {}
            // A link to a recorded tensor was waiting for its calibration.
            _ if are_others
                && state.view == View::Lab
                && state.lab.recorded.is_some()
                && self.in_view().is_none() => {}
            _ if are_others => state.view = View::Experiments,
            (Some((file, report)), _) => {
                let is_awaited = state
                    .saved
                    .as_ref()
                    .is_some_and(|saved| saved.name == file.name && self.in_view().is_none());
                state.view = match state.view {
                    view if is_awaited => view,
                    _ if self.documents.runs.len() > 1 && (runs > 1 || state.saved.is_some()) => {
                        View::Compare
                    }
                    view => view_with_content(view, &report.analyses),
                };
                state.saved = Some(file);
            }
            (None, Some((file, report))) => {
                state.lab.choose(LabTensor::Own(Some(file), report.tensors[0].name.clone()));
                state.view = View::Lab;
            }
            (None, None) => {}
        }
    }

    /// Shows a saved run that is open.
    pub fn show_run(&mut self, file: FileRef) {
        let Some(run) = self.documents.run(&file).cloned() else { return };
        self.change(Step::New, |state| {
            (state.view, state.saved) = (view_with_content(state.view, &run.report.analyses), Some(file))
        });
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
            (self.own_tensors, self.waiting, self.before_opening) = (None, Waiting::default(), None);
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

/// This tab if the run has something for it, and otherwise the first for which it has.
fn view_with_content(view: View, analyses: &Analyses) -> View {
    let tabs = [
        (View::Clips, analyses.histograms.is_some()),
        (View::Inspect, analyses.inspection.is_some()),
        (View::Bits, analyses.ladder.is_some() || analyses.bits_sweep.is_some()),
        (
            View::Blame,
            analyses.sensitivity.is_some() || analyses.snr.is_some() || analyses.fit_size.is_some(),
        ),
        (View::Images, analyses.answers.is_some() || analyses.trace.is_some()),
        (View::Speed, analyses.benchmark.is_some()),
    ];
    if tabs.contains(&(view, true)) {
        view
    } else {
        tabs.iter().find(|tab| tab.1).map_or(View::Clips, |tab| tab.0)
    }
}
