//! Opening files, and showing what they hold.

use clipscope_experiment::{Goal, Steps};
use clipscope_model::Settings;
use clipscope_quant::{Bits, Method};

use super::{Crash, Doing, Errand, Session, Step};
use crate::{
    inputs::Inputs,
    job_spec::LabTensor,
    link::{State, View},
    protocol::{Opened, Pairing, Source, Waiting},
};

/// Messages beyond these are only counted.
const MOST_MESSAGES: usize = 4;

impl<F: Default> Session<F> {
    pub fn open(&mut self, source: Source, files: F) {
        if matches!(self.crash, Some(Crash::Unfetched)) {
            self.restart();
        }
        self.clear_remarks();
        self.errands.push_back(Errand::Open(source, files));
    }

    pub(super) fn opened(
        &mut self,
        Opened { mut pairing, set_aside, tensors, documents, records, mut messages }: Opened,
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
        self.show_documents(&mut state, documents, pairing.is_none() && tensors.is_empty());
        if let Some((file, names)) = tensors.first().cloned() {
            // A link may have been waiting for one of them.
            let is_awaited =
                state.lab.file.as_ref().is_none_or(|named| named.id.is_none() || !self.has(named));
            match state.lab.tensor.as_ref().filter(|name| is_awaited && names.contains(name)) {
                Some(_) => (state.lab.file, state.lab.recorded) = (Some(file.clone()), None),
                None => state
                    .lab
                    .choose(LabTensor::Own(Some(file.clone()), names.first().cloned().unwrap_or_default())),
            }
            state.view = View::Lab;
        }
        tensors.into_iter().for_each(|(file, names)| self.list_tensors(file, names));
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
        self.waiting = set_aside.or(&self.waiting);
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
                // A budget was meant for its model, unless that was only a built-in one.
                if inputs.model != state.inputs.model && !state.inputs.model.is_built_in() {
                    state.goal = Goal::default();
                }
                state.take_model(inputs, settings, baseline);
            }
        }
        // A list that no model has fitted goes on waiting for the user's own.
        let Waiting { model, classes, .. } = std::mem::take(&mut self.waiting);
        self.waiting.classes = classes.filter(|_| {
            model.is_none() && state.inputs.model.is_built_in() && state.inputs.setup.classes.is_none()
        });
        state.view = if state.view.is_of_a_model() { state.view } else { View::Clips };
    }

    /// Settings follow their model. A new one starts as it was trained, or else at 8 bits with every step, where
    /// it is likely to work.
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
            true => (state.settings.without_exceptions(), state.baseline),
            false => (default.settings, default.baseline),
        };
        let mut own = Steps::asked_by(&Settings::default()).applied_to(&settings).with_bits(Bits::EIGHT);
        if own.target.is_none() {
            own.target = Settings::default().target;
        }
        (if inputs.model.is_built_in() { settings } else { own }, baseline)
    }
}
