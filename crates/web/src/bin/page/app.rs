//! The page's state, kept in step with the URL on one side and the worker on the other.

use std::sync::Arc;

use clipscope_experiment::{Binned, ClipReport, DeviceInfo, Progress, QuantizeReport};
use clipscope_web::{
    link::{State, View},
    protocol::{FromWorker, Job, LabTensor, Picture, Setup, Source, ToWorker},
};
use js_sys::Array;
use leptos::{ev, prelude::*};
use wasm_bindgen::prelude::*;
use web_sys::{History, MessageEvent, Worker, WorkerOptions, WorkerType};

use web_time::{Duration, Instant};

use crate::{browser, memo::memo, picking::Picked, tooltip::Tooltip};

/// Nudges closer together than this are one step of the history.
const NUDGE_PAUSE: Duration = Duration::from_secs(1);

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
    pub(crate) failure: RwSignal<Option<String>>,
    /// Why a file or a link was refused.
    pub(crate) refusal: RwSignal<Option<String>>,
    /// Whether resizing the images would answer that refusal.
    pub(crate) resizable: RwSignal<bool>,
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
            progress: RwSignal::new(Some(stage("Loading"))),
            current: RwSignal::default(),
            complete: RwSignal::default(),
            failure: RwSignal::default(),
            refusal: RwSignal::default(),
            resizable: RwSignal::default(),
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
        let request = memo(move || {
            let timings = app.timings.get();
            let (device, mut job) = app.state.with(|state| (state.device, state.job(timings > 0)));
            if let Some(Job::Clip { tensor: LabTensor::Recorded(name), histogram, .. }) = &mut job {
                let Some(recorded) = app.recorded.get() else { return (0, timings, device, job) };
                *histogram = recorded.into_iter().find(|it| it.0 == *name).map(|it| it.1);
            }
            (app.revision.get(), timings, device, job)
        });
        Effect::new(move || {
            let (revision, _, device, job) = request.get();
            let Some(job) = job else { return app.rest() };
            if revision == 0 {
                return app.progress.set(Some(stage("Loading")));
            }
            app.current.set(false);
            app.complete.set(false);
            app.send(&ToWorker::Run { id: app.begin("Starting"), device, job: job.into() }, &[]);
        });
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

    /// What `part` finds in the report. While a new report lacks it, the old value stays, and is stale.
    pub(crate) fn latest<T: Clone + PartialEq + Send + Sync + 'static>(
        self,
        part: impl Fn(&QuantizeReport) -> Option<T> + Send + Sync + 'static,
    ) -> Latest<T> {
        self.keep(move || part(self.report.get().as_deref()?))
    }

    pub(crate) fn keep<T: Clone + PartialEq + Send + Sync + 'static>(
        self,
        fresh: impl Fn() -> Option<T> + Send + Sync + 'static,
    ) -> Latest<T> {
        let fresh = memo(fresh);
        Latest {
            value: Memo::new(move |before: Option<&Option<T>>| fresh.get().or_else(|| before?.clone())),
            stale: memo(move || !self.current.get() || (!self.complete.get() && fresh.with(Option::is_none))),
        }
    }

    /// What computed the report in view.
    pub(crate) fn device(self) -> Option<DeviceInfo> {
        match self.state.with(|state| state.view) {
            View::Lab => self.lab_report.get().map(|report| report.device.clone()),
            _ => self.report.get().map(|report| report.device.clone()),
        }
    }

    pub(crate) fn open(self, source: Source, files: &[Picked]) {
        let State { names: in_use, setup, .. } = self.state.get_untracked();
        let paths = files.iter().map(|picked| picked.path.clone()).collect();
        self.send(&ToWorker::Open { id: self.begin("Reading"), source, paths, in_use, setup }, files);
    }

    /// Asks for the model in view as ONNX, which is saved when it comes.
    pub(crate) fn export(self) {
        let State { settings, signed_weights, .. } = self.state.get_untracked();
        self.send(&ToWorker::Export { id: self.begin("Exporting"), settings, signed_weights }, &[]);
    }

    /// For a view that needs no job. What the worker still sends is passed over.
    fn rest(self) {
        self.job_id.update_value(|id| *id += 1);
        self.progress.set(None);
        self.failure.set(None);
    }

    /// Returns the id of the new piece of work.
    fn begin(self, name: &str) -> u32 {
        self.job_id.update_value(|id| *id += 1);
        self.progress.set(Some(stage(name)));
        self.job_id.get_value()
    }

    pub(crate) fn send(self, message: &ToWorker, files: &[Picked]) {
        let json = serde_json::to_string(message).expect("messages are plain data");
        let parts: Array = [JsValue::from(json)]
            .into_iter()
            .chain(files.iter().map(|picked| JsValue::from(&picked.file)))
            .collect();
        self.outbox.update_value(|outbox| outbox.push(parts));
        if self.revision.get_untracked() > 0 {
            self.flush();
        }
    }

    fn flush(self) {
        let worker = self.worker.get_value();
        for parts in self.outbox.try_update_value(std::mem::take).unwrap_or_default() {
            if worker.as_ref().is_none_or(|worker| worker.post_message(&parts).is_err()) {
                self.crash("it does not answer");
            }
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

    fn read_link(self) {
        let (state, complaints) = State::from_query(&window().location().search().unwrap_or_default());
        self.resizable.set(false);
        self.refusal.set((!complaints.is_empty()).then(|| complaints.join(" ")));
        self.show(state);
    }

    fn listen(self) {
        let Some(worker) = self.worker.get_value() else {
            return self.crash("this browser could not start it");
        };
        let on_message = Closure::<dyn Fn(MessageEvent)>::new(move |event: MessageEvent| {
            match serde_json::from_str(&event.data().as_string().unwrap_or_default()) {
                Ok(message) => self.receive(message),
                Err(error) => self.fail(format!(
                    "The result holds a figure that is out of range ({error}). Check the weights"
                )),
            }
        });
        let on_error = Closure::<dyn Fn()>::new(move || self.crash("it could not be loaded"));
        worker.set_onmessage(Some(on_message.into_js_value().unchecked_ref()));
        worker.set_onerror(Some(on_error.into_js_value().unchecked_ref()));
    }

    fn receive(self, message: FromWorker) {
        let is_current = |id: u32| id == self.job_id.get_value();
        let reopen = |refusal: Option<String>| {
            self.resizable.set(false);
            self.refusal.set(refusal);
            self.revision.update(|revision| *revision += 1);
        };
        match message {
            FromWorker::Ready => {
                self.flush();
                self.revision.set(1);
            }
            FromWorker::Progress { id, progress } if is_current(id) => self.progress.set(Some(progress)),
            FromWorker::Quantized { id, report, finished } if is_current(id) => {
                self.working_setup.set_value(self.state.with_untracked(|state| state.setup.clone()));
                self.report.set(Some(report.into()));
                self.answered(finished);
            }
            FromWorker::Clipped { id, report } if is_current(id) => {
                self.lab_report.set(Some(report.into()));
                self.answered(true);
            }
            FromWorker::Failed { id, message } if is_current(id) => self.fail(message),
            FromWorker::Opened(names, setup, trained) => {
                self.change(|state| {
                    state.switch_to(names, setup);
                    trained.into_iter().for_each(|settings| state.take_trained(*settings));
                    state.view = if state.view == View::Experiments { View::Clips } else { state.view };
                });
                reopen(None);
            }
            FromWorker::OpenedTensors(names, why) => {
                self.change(|state| {
                    (state.view, state.lab.recorded) = (View::Lab, None);
                    // A link may have been waiting for this very file.
                    if state.lab.tensor.as_ref().is_none_or(|name| !names.contains(name)) {
                        (state.lab.tensor, state.lab.guess, state.lab.step) =
                            (names.first().cloned(), None, None);
                    }
                });
                self.own_tensors.set(names);
                reopen(why.map(|why| format!("{why}. Its weights are open here, in the Tensor lab.")));
            }
            FromWorker::Refused { message, resizable } => {
                reopen(Some(message + "."));
                self.resizable.set(resizable);
            }
            FromWorker::Exported(url) => {
                browser::save_blob(&self.state.with_untracked(State::onnx_name), url);
                reopen(None);
            }
            FromWorker::Fetched(names) => self.fetched.set(names),
            FromWorker::Preview(picture) => self.preview.set(Some(picture)),
            FromWorker::Pictures(pictures) => self.pictures.set(pictures),
            FromWorker::Crashed(cause) => self.crash(&cause),
            _ => {}
        }
    }

    fn answered(self, finished: bool) {
        self.current.set(true);
        self.complete.set(finished);
        self.failure.set(None);
        if finished {
            self.progress.set(None);
        }
    }

    fn fail(self, message: String) {
        self.failure.set(Some(message + "."));
        self.progress.set(None);
    }

    /// Only the first cause is told: the rest follow from it.
    fn crash(self, cause: &str) {
        if let Some(worker) = self.worker.try_update_value(Option::take).flatten() {
            worker.terminate();
        } else if self.failure.with_untracked(Option::is_some) {
            return self.progress.set(None);
        }
        self.fail(format!("The worker that does the computing has stopped: {cause}. Reload the page"));
    }
}

fn stage(name: &str) -> Progress {
    Progress { stage: name.to_owned(), done: 0, total: 1 }
}

/// The most recent value of something that is being worked out.
pub(crate) struct Latest<T: Send + Sync + 'static> {
    pub(crate) value: Memo<Option<T>>,
    pub(crate) stale: Memo<bool>,
}

impl<T: Send + Sync> Clone for Latest<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T: Send + Sync> Copy for Latest<T> {}
