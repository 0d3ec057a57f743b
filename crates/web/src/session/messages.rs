//! What the page has to say, and what the buttons beside it do.

use clipscope_model::{Note, Question, SettingChange, listed};

use super::{Crash, Doing, Effect, Errand, Session, Step};
use crate::{
    inputs::{Inputs, Kind},
    job_spec::{LabTensor, Order},
    link::{State, View},
    protocol::{Message, Source, Waiting, WayOut},
};

pub const UNFETCHED: &str =
    "A part of the page could not be fetched. Check the connection, or reload the page";
const WAY_BACK: &str = "Back to the last result";
const BUILT_IN: &str = "Use the built-in model";

/// Why the view cannot have its result.
#[derive(Clone, Debug, PartialEq)]
pub struct Failure {
    pub question: Question,
    /// This is a button's name, and a state that is free of the cause.
    pub way_out: Option<(String, State)>,
    /// This is true if dropping files would mend the failure.
    pub awaits_files: bool,
}

impl<F: Default> Session<F> {
    pub fn messages(&self) -> Vec<Message> {
        let shown = |message: &Message| {
            let mut shown = message.clone();
            shown.question.answers.retain(|answer| self.can_follow(answer, message.asked.as_ref()));
            shown
        };
        // On the path nobody means their file for a built-in one, and it says what the file waits for.
        let is_idle = |message: &&Message| {
            let has_built_in = |pair: &Inputs| pair.model.is_built_in() || pair.data.is_built_in();
            self.state.view == View::Path && message.asked.as_ref().is_some_and(has_built_in)
        };
        self.messages.iter().filter(|message| !is_idle(message)).map(shown).collect()
    }

    pub fn say(&mut self, text: String) {
        self.messages.push(text.into());
    }

    /// Ends the present task when its reply could not be read.
    pub fn fail(&mut self, cause: String) {
        match self.doing {
            Doing::Job(_) => self.failed(cause.into(), None),
            _ => {
                self.doing = Doing::Nothing;
                self.say(cause);
            }
        }
        self.id += 1;
    }

    /// Leaves only a question that still awaits its answer.
    pub(super) fn clear_remarks(&mut self) {
        self.messages.retain(|message| message.asked.is_some());
    }

    pub fn dismiss(&mut self) {
        self.messages.clear();
    }

    pub fn failure(&self) -> Option<Failure> {
        match &self.crash {
            Some(Crash::Fault(cause)) => return Some(self.crashed(cause)),
            Some(Crash::Unfetched) => return Some(self.unfetched()),
            None => {}
        }
        let failed = self.failure.as_ref().filter(|failure| Some(&failure.0) == self.wanted().as_ref());
        self.missing_files().or(failed.map(|failure| failure.1.clone()))
    }

    /// A reload would bring back the stored files that stopped the worker, so the way out leads away from them.
    fn crashed(&self, cause: &str) -> Failure {
        let mut state = self.state.clone();
        let way_out = match self.way_back() {
            _ if !self.is_ready => None,
            // What is in use was not the cause.
            _ if matches!(self.doing, Doing::Opening(_) | Doing::Exporting(..)) => Some(WAY_BACK),
            Some(back) => {
                state = back;
                Some(WAY_BACK)
            }
            None if state.view == View::Lab => {
                state.lab.choose(LabTensor::Sample(state.lab.sample));
                Some("Show a sample")
            }
            None => {
                state.take_built_in_model();
                Some(BUILT_IN)
            }
        };
        let way_out = way_out.map(|name| (name.to_owned(), state));
        let advice = if self.is_ready { "Try the same on the command line" } else { "Reload the page" };
        let cause = format!("The worker that does the computing has stopped: {cause}. {advice}");
        Failure { question: cause.into(), way_out, awaits_files: false }
    }

    fn unfetched(&self) -> Failure {
        let (cause, button) = match self.doing {
            Doing::Opening(_) => (format!("{UNFETCHED}. Then open your files again"), WAY_BACK),
            Doing::Exporting(_) => (format!("{UNFETCHED}. Then download again"), WAY_BACK),
            Doing::Nothing | Doing::Job(_) => (UNFETCHED.into(), "Try again"),
        };
        Failure {
            question: cause.into(),
            way_out: Some((button.into(), self.state.clone())),
            awaits_files: false,
        }
    }

    pub fn has_stopped(&self) -> bool {
        self.crash.is_some()
    }

    pub(super) fn crash(&mut self, cause: Crash) {
        // Only the first cause is told, since the rest follow from it.
        self.crash.get_or_insert(cause);
        self.errands.clear();
        self.quantized.fall_back();
    }

    pub fn has_started(&self) -> bool {
        self.is_ready
    }

    /// Names all missing files at once, so that they can be dropped together.
    fn missing_files(&self) -> Option<Failure> {
        let (mut state, missing) = (self.state.clone(), self.missing());
        let (names, name): (Vec<String>, _) = match (state.view, state.saved.take()) {
            (View::Lab | View::Experiments, _) => return None,
            (_, Some(saved)) => (
                Vec::from_iter(self.documents.run(&saved).is_none().then_some(saved.name)),
                "Go on without it",
            ),
            (_, None) if let [(Kind::Classes, list)] = &missing[..] => {
                state.inputs.setup.classes = None;
                (vec![list.name.clone()], "Go on without it")
            }
            (_, None) => {
                state.take_built_in_model();
                (missing.into_iter().map(|(_, file)| file.name).collect(), BUILT_IN)
            }
        };
        let them = if names.len() > 1 { "them" } else { "it" };
        let cause = match self.wanted_from_hub() {
            Some(model) => format!(
                "This link is for {model}, on Hugging Face. Nothing is fetched from there until you say so"
            ),
            None => format!(
                "These settings are for {}, and a link does not carry files. Drop {them} on the page",
                listed(&names, 3)
            ),
        };
        (self.records.is_some() && !names.is_empty()).then(|| Failure {
            question: cause.into(),
            way_out: Some((name.into(), state)),
            awaits_files: true,
        })
    }

    pub(super) fn last_orders(&self) -> [Option<&Order>; 2] {
        if self.state.view == View::Lab { self.clipped.last_orders() } else { self.quantized.last_orders() }
    }

    /// Returns the state of the last result that is not of the present job.
    fn way_back(&self) -> Option<State> {
        self.last_orders().into_iter().find_map(|order| self.way_back_to(order))
    }

    pub(super) fn way_back_to(&self, order: Option<&Order>) -> Option<State> {
        let mut state = self.state.clone();
        state.adopt(&order?.job);
        Some(state).filter(|state| state.job(false) != self.state.job(false))
    }

    pub(super) fn failed(&mut self, mut question: Question, way_out: Option<WayOut>) {
        let Doing::Job(order) = std::mem::replace(&mut self.doing, Doing::Nothing) else { return };
        self.quantized.fall_back();
        // An image that is cut off shows only when it is scored, and is then as any file that could not be opened.
        let is_of_new_files = question.answers.is_empty() && self.state.view.is_of_a_model();
        if let Some(before) = self.before_opening.take_if(|_| is_of_new_files) {
            self.waiting = Some(Waiting::of(&self.state.inputs, &before.inputs))
                .filter(Waiting::has_both)
                .unwrap_or_default();
            self.change(Step::Same, |state| {
                let State { inputs, settings, baseline, saved, target, image, traced, .. } = before;
                *state = State { inputs, settings, baseline, saved, target, image, traced, ..state.clone() };
            });
            self.clear_remarks();
            return self.messages.push(question.into());
        }
        let way_out = self.way_back().map(|state| (WAY_BACK.to_owned(), state)).or(way_out.map(|way| {
            let mut state = self.state.clone();
            state.adopt(&way.job);
            (way.name, state)
        }));
        question.answers.retain(|answer| self.can_follow(answer, None));
        self.failure = Some((*order, Failure { question, way_out, awaits_files: false }));
    }

    /// Takes the way out of the present failure.
    pub fn take_way_out(&mut self) {
        let Some((_, way)) = self.failure().and_then(|failure| failure.way_out) else { return };
        self.clear_remarks();
        self.change(Step::New, |state| *state = way);
        self.restart();
    }

    /// Replaces a worker that has stopped.
    pub(super) fn restart(&mut self) {
        if self.crash.take().is_some() {
            (self.is_ready, self.is_storing, self.records, self.doing) = (false, false, None, Doing::Nothing);
            self.effects.push(Effect::Restart);
        }
    }

    /// Tells whether an answer is mere advice, or else changes something that the page has a setting for.
    pub fn can_follow(&self, answer: &Note, asked: Option<&Inputs>) -> bool {
        let mut state = State { inputs: asked.unwrap_or(&self.state.inputs).clone(), ..self.state.clone() };
        let before = state.clone();
        let is_known = |change: &SettingChange| {
            let value = change.value.as_deref().unwrap_or_default();
            let outcome = match asked {
                Some(_) => state.inputs.setup.set(&change.setting, value),
                None => state.set(&change.setting, value),
            };
            outcome.unwrap_or(change.value.is_none())
        };
        let needs_typing = answer.remedy.iter().any(|change| change.value.is_none());
        answer.remedy.iter().all(is_known) && (answer.remedy.is_empty() || needs_typing || state != before)
    }

    /// Applies an answer to the pair that was asked about, or else to the one in use. An error says
    /// which value could not be read, and leaves the question standing.
    pub fn answer(&mut self, remedy: &[SettingChange], asked: Option<&Inputs>) -> Result<(), String> {
        let mut answered =
            State { inputs: asked.unwrap_or(&self.state.inputs).clone(), ..self.state.clone() };
        for SettingChange { setting, value, .. } in remedy {
            let value = value.as_deref().unwrap_or_default().trim();
            answered.set(setting, value).map_err(|error| format!("The {setting}: {error}"))?;
        }
        // Of the messages about the pair in use, only a download's has remedies. Others may give advice.
        let of_pair_in_use = self.messages.iter().filter(|it| it.asked.is_none());
        let holds_up_a_download =
            of_pair_in_use.flat_map(|it| &it.question.answers).any(|answer| !answer.remedy.is_empty());
        let is_answered = holds_up_a_download && asked.is_none() && answered.inputs != self.state.inputs;
        self.owed_export = is_answered.then(|| answered.inputs.clone());
        self.clear_remarks();
        match asked {
            Some(_) => {
                self.errands.push_back(Errand::Open(Source::Answered(answered.inputs.into()), F::default()))
            }
            None => self.change(Step::New, |state| *state = answered),
        }
        Ok(())
    }
}
