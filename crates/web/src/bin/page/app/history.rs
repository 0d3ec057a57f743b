//! The state and the URL, kept in step.

use clipscope_web::link::State;
use leptos::prelude::*;
use wasm_bindgen::JsValue;
use web_sys::History;
use web_time::{Duration, Instant};

use super::App;

/// Nudges closer together than this are one step of the history.
const NUDGE_PAUSE: Duration = Duration::from_secs(1);

impl App {
    /// Changes the state, as a step that Back undoes.
    pub(crate) fn change(self, change: impl FnOnce(&mut State)) {
        self.last_nudge.set_value(None);
        self.navigate(change, History::push_state_with_url);
    }

    /// A change that comes in runs, as from a held key. Back undoes the whole run.
    pub(crate) fn nudge(self, change: impl FnOnce(&mut State)) {
        let continues = self.last_nudge.get_value().is_some_and(|last| last.elapsed() < NUDGE_PAUSE);
        self.last_nudge.set_value(Some(Instant::now()));
        self.navigate(
            change,
            if continues { History::replace_state_with_url } else { History::push_state_with_url },
        );
    }

    fn navigate(
        self,
        change: impl FnOnce(&mut State),
        record: fn(&History, &JsValue, &str, Option<&str>) -> Result<(), JsValue>,
    ) {
        let mut state = self.state.get_untracked();
        let experiment = state.focus.experiment.clone();
        change(&mut state);
        if state.focus.experiment != experiment {
            state.lab.recorded = None;
        }
        if self.state.with_untracked(|before| *before != state) {
            let url = window().location().pathname().unwrap_or_default() + &state.to_query();
            // Browsers refuse very quick successions of these, and the page works on without them.
            let _ = window().history().and_then(|history| record(&history, &JsValue::NULL, "", Some(&url)));
            self.show(state);
        }
    }

    fn show(self, state: State) {
        if self
            .state
            .with_untracked(|before| (before.device, before.job(false)) != (state.device, state.job(false)))
        {
            self.timings.set(0);
        }
        self.tooltip.set(None);
        self.state.set(state);
    }

    pub(super) fn read_link(self) {
        let (state, complaints) = State::from_query(&window().location().search().unwrap_or_default());
        self.refusal.set((!complaints.is_empty()).then(|| complaints.join(" ").into()));
        self.show(state);
    }
}
