//! The page's session as signals, and its effects carried out in the browser.

mod helpers;
mod latest;
mod tooltip;
mod worker;

use std::sync::Arc;

use clipscope_experiment::{ClipReport, DeviceInfo, QuantizeReport};
use clipscope_web::{
    inputs::Inputs,
    link::{State, View},
    outcome::Outcome,
    protocol::Picture,
    session::{Effect, Session, Status, Step},
};
pub(crate) use latest::Latest;
use leptos::{ev, prelude::*};
pub(crate) use tooltip::Tooltip;
use wasm_bindgen::JsValue;
use web_sys::Worker;
use web_time::{Duration, Instant};

use crate::{browser, memo::memo, picking::Picked};

/// Nudges closer together than this are one step of the history.
const NUDGE_PAUSE: Duration = Duration::from_secs(1);

type PageSession = Session<Vec<Picked>>;

#[derive(Clone, Copy)]
pub(crate) struct App {
    session: RwSignal<PageSession, LocalStorage>,
    /// These fields copy the parts of the session that most views read. Unlike it, they do not change with
    /// every tick of progress.
    state: RwSignal<State>,
    pub(crate) outcome: RwSignal<Option<Arc<Outcome<QuantizeReport>>>>,
    pub(crate) lab_outcome: RwSignal<Option<Arc<Outcome<ClipReport>>>>,
    pub(crate) status: RwSignal<Status>,
    /// Why a typed answer could not be read.
    pub(crate) complaint: RwSignal<Option<String>>,
    /// These are the pictures that were last asked for, with the inputs that they belong to.
    pictures: RwSignal<Option<(Inputs, Vec<Picture>)>>,
    pub(crate) tooltip: RwSignal<Option<Tooltip>>,
    last_nudge: StoredValue<Option<Instant>>,
    /// The worker, then its helpers, which end with it.
    workers: StoredValue<Vec<Worker>, LocalStorage>,
}

pub(crate) fn app() -> App {
    expect_context()
}

impl App {
    pub(crate) fn start() -> Self {
        let query = || window().location().search().unwrap_or_default();
        let app = Self {
            session: RwSignal::new_local(Session::new(&query())),
            state: RwSignal::default(),
            outcome: RwSignal::default(),
            lab_outcome: RwSignal::default(),
            status: RwSignal::default(),
            complaint: RwSignal::default(),
            pictures: RwSignal::default(),
            tooltip: RwSignal::default(),
            last_nudge: StoredValue::new(None),
            workers: StoredValue::new_local(Vec::new()),
        };
        app.act(|session| session.resume(browser::unfinished().unwrap_or_default()));
        let unfinished = app.watch(Session::unfinished);
        leptos::prelude::Effect::new(move || _ = unfinished.with(browser::keep_unfinished));
        app.start_worker();
        window_event_listener(ev::popstate, move |_| {
            app.last_nudge.set_value(None);
            app.act(|session| session.follow_link(&query()));
        });
        provide_context(app);
        app
    }

    /// Tells the session something, and does what follows from that.
    pub(crate) fn act<T>(self, action: impl FnOnce(&mut PageSession) -> T) -> T {
        let (answer, effects) = {
            let mut session = self.session.write();
            (action(&mut session), session.effects())
        };
        self.session.with_untracked(|session| {
            if self.state.with_untracked(|state| state != session.state()) {
                self.tooltip.set(None);
                self.state.set(session.state().clone());
            }
            if self.status.get_untracked() != session.status() {
                self.status.set(session.status());
            }
            mirror(self.outcome, session.quantized());
            mirror(self.lab_outcome, session.clipped());
        });
        for effect in effects {
            match effect {
                Effect::Send(message, files) => self.send(&message, &files),
                Effect::Restart => self.start_worker(),
                Effect::Navigate(query, step) => navigate(&query, step),
                Effect::Save { name, address } => browser::save_blob(&name, address),
            }
        }
        answer
    }

    /// Changes the state, as a step that Back undoes.
    pub(crate) fn change(self, change: impl FnOnce(&mut State)) {
        self.last_nudge.set_value(None);
        self.act(|session| session.change(Step::New, change));
    }

    /// Makes a change that comes in runs, as from a held key. Back undoes the whole run.
    pub(crate) fn nudge(self, change: impl FnOnce(&mut State)) {
        let continues = self.last_nudge.get_value().is_some_and(|last| last.elapsed() < NUDGE_PAUSE);
        self.last_nudge.set_value(Some(Instant::now()));
        self.act(|session| session.change(if continues { Step::Same } else { Step::New }, change));
    }

    /// Follows a part of the state. The memo changes only when that part does.
    pub(crate) fn select<T: PartialEq + Send + Sync + 'static>(
        self,
        part: impl Fn(&State) -> T + Send + Sync + 'static,
    ) -> Memo<T> {
        memo(move || self.state.with(&part))
    }

    /// Follows any other part of the session. It is worked out at every message, so it must be cheap.
    pub(crate) fn watch<T: PartialEq + Send + Sync + 'static>(
        self,
        part: impl Fn(&PageSession) -> T + Send + Sync + 'static,
    ) -> Memo<T> {
        memo(move || self.session.with(&part))
    }

    /// Reads the session without following it.
    pub(crate) fn peek<T>(self, read: impl FnOnce(&PageSession) -> T) -> T {
        self.session.with_untracked(read)
    }

    pub(crate) fn present_state(self) -> State {
        self.state.get_untracked()
    }

    /// Returns the report in view, which may be partial.
    pub(crate) fn report(self) -> Option<Arc<QuantizeReport>> {
        self.outcome.with(|outcome| Some(outcome.as_ref()?.report.clone()))
    }

    /// Tells whether the Quantize view shows a saved run, which cannot be changed.
    pub(crate) fn shows_saved(self) -> Memo<bool> {
        self.select(|state| state.saved.is_some())
    }

    /// A file that came quantized has its own codes, which no setting changes.
    pub(crate) fn is_fixed(self) -> Memo<bool> {
        memo(move || self.report().is_some_and(|report| report.model.is_quantized))
    }

    /// Returns the device that computed the result in view.
    pub(crate) fn device(self) -> Option<DeviceInfo> {
        match self.state.with(|state| state.view) {
            View::Experiments => None,
            View::Lab => self.lab_outcome.get().map(|outcome| outcome.report.device.clone()),
            _ => self.report().map(|report| report.device.clone()),
        }
    }
}

fn mirror<T: Send + Sync + 'static>(copy: RwSignal<Option<Arc<T>>>, original: Option<&Arc<T>>) {
    if copy.with_untracked(|copy| copy.as_ref().map(Arc::as_ptr) != original.map(Arc::as_ptr)) {
        copy.set(original.cloned());
    }
}

fn navigate(query: &str, step: Step) {
    let url = window().location().pathname().unwrap_or_default() + query;
    // Browsers refuse very quick successions of these, and the page works on without them.
    let _ = window().history().and_then(|history| match step {
        Step::New => history.push_state_with_url(&JsValue::NULL, "", Some(&url)),
        Step::Same => history.replace_state_with_url(&JsValue::NULL, "", Some(&url)),
    });
}
