//! The page's state, kept in step with the URL on one side and the worker on the other.

mod history;
mod latest;
mod worker;

use std::sync::Arc;

use clipscope_experiment::{Binned, ClipReport, DeviceInfo, Progress, QuantizeReport};
use clipscope_model::Question;
use clipscope_web::{
    link::{State, View},
    protocol::{Picture, Refusal, Setup},
};
use js_sys::Array;
pub(crate) use latest::Latest;
use leptos::{ev, prelude::*};
use web_sys::{Worker, WorkerOptions, WorkerType};
use web_time::Instant;

use crate::{memo::memo, tooltip::Tooltip};

#[derive(Clone, Copy)]
pub(crate) struct App {
    state: RwSignal<State>,
    /// The latest, which may be partial. A failed job leaves the one before it in place.
    pub(crate) report: RwSignal<Option<Arc<QuantizeReport>>>,
    pub(crate) lab_report: RwSignal<Option<Arc<ClipReport>>>,
    /// Set while a job runs.
    pub(crate) progress: RwSignal<Option<Progress>>,
    /// Whether the report in view answers the present settings.
    pub(crate) current: RwSignal<bool>,
    /// Whether it also holds all that was asked for.
    pub(crate) complete: RwSignal<bool>,
    /// Why the last job failed.
    pub(crate) failure: RwSignal<Option<Question>>,
    pub(crate) refusal: RwSignal<Option<Refusal>>,
    /// Why a typed answer to either could not be read.
    pub(crate) complaint: RwSignal<Option<String>>,
    /// That of the report in view.
    pub(crate) working_setup: StoredValue<Setup>,
    pub(crate) fetched: RwSignal<Vec<String>>,
    pub(crate) preview: RwSignal<Option<Picture>>,
    /// How many times what is in view has been asked to be timed.
    pub(crate) timings: RwSignal<u32>,
    pub(crate) own_tensors: RwSignal<Vec<String>>,
    /// The histograms of the experiment in focus, by name. Absent while one that a link names is on its way.
    pub(crate) recorded: RwSignal<Option<Vec<(String, Binned)>>>,
    pub(crate) pictures: RwSignal<Vec<Picture>>,
    pub(crate) tooltip: RwSignal<Option<Tooltip>>,
    /// Counts the worker's replies to files, each of which calls for the job again. 0 until it is ready.
    revision: RwSignal<u32>,
    job_id: StoredValue<u32>,
    last_nudge: StoredValue<Option<Instant>>,
    worker: StoredValue<Option<Worker>, LocalStorage>,
    /// Messages for a worker that is still loading, such as a file dropped at once.
    outbox: StoredValue<Vec<Array>, LocalStorage>,
}

pub(crate) fn app() -> App {
    expect_context()
}

impl App {
    pub(crate) fn start() -> Self {
        let options = WorkerOptions::new();
        options.set_type(WorkerType::Module);
        let app = Self {
            state: RwSignal::default(),
            report: RwSignal::default(),
            lab_report: RwSignal::default(),
            progress: RwSignal::new(Some(worker::stage("Loading"))),
            current: RwSignal::default(),
            complete: RwSignal::default(),
            failure: RwSignal::default(),
            refusal: RwSignal::default(),
            complaint: RwSignal::default(),
            working_setup: StoredValue::default(),
            fetched: RwSignal::default(),
            preview: RwSignal::default(),
            timings: RwSignal::default(),
            own_tensors: RwSignal::default(),
            recorded: RwSignal::default(),
            pictures: RwSignal::default(),
            tooltip: RwSignal::default(),
            revision: RwSignal::default(),
            job_id: StoredValue::new(0),
            outbox: StoredValue::new_local(Vec::new()),
            last_nudge: StoredValue::new(None),
            worker: StoredValue::new_local(Worker::new_with_options("worker.js", &options).ok()),
        };
        app.read_link();
        window_event_listener(ev::popstate, move |_| app.read_link());
        app.listen();
        app.request_jobs();
        provide_context(app);
        app
    }

    /// A part of the state, which changes only when that part does.
    pub(crate) fn select<T: PartialEq + Send + Sync + 'static>(
        self,
        part: impl Fn(&State) -> T + Send + Sync + 'static,
    ) -> Memo<T> {
        memo(move || self.state.with(&part))
    }

    pub(crate) fn present_state(self) -> State {
        self.state.get_untracked()
    }

    /// What computed the report in view.
    pub(crate) fn device(self) -> Option<DeviceInfo> {
        match self.state.with(|state| state.view) {
            View::Lab => self.lab_report.get().map(|report| report.device.clone()),
            _ => self.report.get().map(|report| report.device.clone()),
        }
    }
}
