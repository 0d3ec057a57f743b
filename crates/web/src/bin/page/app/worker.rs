//! The page's end of its channel to the worker.

use clipscope_experiment::Progress;
use clipscope_model::Question;
use clipscope_web::{
    link::{State, View},
    protocol::{FromWorker, Job, LabTensor, Refusal, Source, ToWorker},
};
use js_sys::Array;
use leptos::prelude::*;
use wasm_bindgen::prelude::*;
use web_sys::MessageEvent;

use super::App;
use crate::{browser, memo::memo, picking::Picked};

impl App {
    /// Sends the job that the view needs, now and whenever that changes.
    pub(super) fn request_jobs(self) {
        let request = memo(move || {
            let timings = self.timings.get();
            let (device, mut job) = self.state.with(|state| (state.device, state.job(timings > 0)));
            if let Some(Job::Clip { tensor: LabTensor::Recorded(name), histogram, .. }) = &mut job {
                let Some(recorded) = self.recorded.get() else { return (0, timings, device, job) };
                *histogram = recorded.into_iter().find(|it| it.0 == *name).map(|it| it.1);
            }
            (self.revision.get(), timings, device, job)
        });
        Effect::new(move || {
            let (revision, _, device, job) = request.get();
            let Some(job) = job else { return self.rest() };
            if revision == 0 {
                return self.progress.set(Some(stage("Loading")));
            }
            self.current.set(false);
            self.complete.set(false);
            self.send(&ToWorker::Run { id: self.begin("Starting"), device, job: job.into() }, &[]);
        });
    }

    pub(crate) fn open(self, source: Source, files: &[Picked]) {
        let State { names: in_use, setup, .. } = self.state.get_untracked();
        let paths = files.iter().map(|picked| picked.path.clone()).collect();
        let is_asking = self.refusal.with_untracked(|shown| shown.as_ref().is_some_and(|it| it.is_pending));
        self.send(
            &ToWorker::Open {
                id: self.begin("Reading"),
                source,
                paths,
                in_use,
                setup: setup.into(),
                is_asking,
            },
            files,
        );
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
        self.complaint.set(None);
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

    pub(super) fn listen(self) {
        let Some(worker) = self.worker.get_value() else {
            return self.crash("this browser could not start it");
        };
        let on_message = Closure::<dyn Fn(MessageEvent)>::new(move |event: MessageEvent| {
            match serde_json::from_str(&event.data().as_string().unwrap_or_default()) {
                Ok(message) => self.receive(message),
                Err(error) => self.fail(
                    format!("The result holds a figure that is out of range ({error}). Check the weights")
                        .into(),
                ),
            }
        });
        let on_error = Closure::<dyn Fn()>::new(move || self.crash("it could not be loaded"));
        worker.set_onmessage(Some(on_message.into_js_value().unchecked_ref()));
        worker.set_onerror(Some(on_error.into_js_value().unchecked_ref()));
    }

    fn receive(self, message: FromWorker) {
        let is_current = |id: u32| id == self.job_id.get_value();
        let reopen = |refusal: Option<Refusal>| {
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
            FromWorker::Failed { id, question } if is_current(id) => self.fail(question),
            FromWorker::Opened(names, setup, trained) => {
                self.change(|state| {
                    state.switch_to(names, *setup);
                    trained.into_iter().for_each(|settings| state.take_trained(*settings));
                    state.view = if state.view == View::Experiments { View::Clips } else { state.view };
                });
                reopen(None);
            }
            FromWorker::OpenedTensors(names, why) => {
                self.change(|state| state.open_tensors(&names));
                self.own_tensors.set(names);
                reopen(why);
            }
            FromWorker::Refused(refusal) => reopen(Some(refusal)),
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

    fn fail(self, mut question: Question) {
        question.cause.push('.');
        self.failure.set(Some(question));
        self.progress.set(None);
    }

    /// Only the first cause is told: the rest follow from it.
    fn crash(self, cause: &str) {
        if let Some(worker) = self.worker.try_update_value(Option::take).flatten() {
            worker.terminate();
        } else if self.failure.with_untracked(Option::is_some) {
            return self.progress.set(None);
        }
        self.fail(format!("The worker that does the computing has stopped: {cause}. Reload the page").into());
    }
}

pub(super) fn stage(name: &str) -> Progress {
    Progress { stage: name.to_owned(), done: 0, total: 1 }
}
