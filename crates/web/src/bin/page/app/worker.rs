//! The page's end of its channel to the worker.

use std::collections::HashSet;

use clipscope_web::protocol::{FromWorker, Picture, Source, ToWorker};
use js_sys::Array;
use leptos::prelude::*;
use wasm_bindgen::prelude::*;
use web_sys::MessageEvent;

use super::{App, helpers::start_helper};
use crate::{browser::spawn_worker, memo::memo, picking::Picked};

/// This is enough for many pages of the gallery. The preview and the traced image stay, as their canvases do
/// not ask again.
const MOST_PICTURES: usize = 120;

impl App {
    pub(super) fn start_worker(self) {
        // The worker's name is its number of cores.
        let Ok(worker) = spawn_worker("worker.js", &window().navigator().hardware_concurrency().to_string())
        else {
            return self.receive(FromWorker::Crashed("this browser could not start it".into()));
        };
        let on_message = Closure::<dyn Fn(MessageEvent)>::new(move |event: MessageEvent| {
            if let Ok(port) = event.data().dyn_into() {
                return self.workers.update_value(|workers| workers.extend(start_helper(port)));
            }
            match serde_json::from_str(&event.data().as_string().unwrap_or_default()) {
                Ok(message) => self.receive(message),
                Err(error) => self.act(|session| {
                    session.fail(format!(
                        "The result holds a figure that is out of range ({error}). Check the weights"
                    ))
                }),
            }
        });
        let on_error = Closure::<dyn Fn()>::new(move || {
            let has_started = self.peek(|session| session.has_started());
            let cause = if has_started { "it may have run out of memory" } else { "it could not be loaded" };
            self.receive(FromWorker::Crashed(cause.into()))
        });
        worker.set_onmessage(Some(on_message.into_js_value().unchecked_ref()));
        worker.set_onerror(Some(on_error.into_js_value().unchecked_ref()));
        self.workers.set_value(vec![worker]);
    }

    pub(crate) fn open(self, source: Source, files: Vec<Picked>) {
        self.complaint.set(None);
        self.act(|session| session.open(source, files));
    }

    pub(super) fn send(self, message: &ToWorker, files: &[Picked]) {
        let json = serde_json::to_string(message).expect("messages are plain data");
        let files =
            files.iter().flat_map(|picked| [JsValue::from(&picked.path), JsValue::from(&picked.file)]);
        let parts: Array = [JsValue::from(json)].into_iter().chain(files).collect();
        if self
            .workers
            .with_value(|all| all.first().is_some_and(|worker| worker.post_message(&parts).is_err()))
        {
            self.receive(FromWorker::Crashed("it does not answer".into()));
        }
    }

    fn receive(self, message: FromWorker) {
        match message {
            FromWorker::Pictures(inputs, mut pictures) => self.pictures.update(|held| {
                pictures
                    .extend(held.take().filter(|held| held.0 == *inputs).into_iter().flat_map(|held| held.1));
                let (mut seen, traced) = (HashSet::new(), self.present_state().image);
                pictures.retain(|it| {
                    seen.insert(it.index) && (seen.len() <= MOST_PICTURES || [0, traced].contains(&it.index))
                });
                *held = Some((*inputs, pictures));
            }),
            FromWorker::Crashed(_) | FromWorker::Unfetched => {
                self.workers.update_value(|workers| workers.drain(..).for_each(|worker| worker.terminate()));
                self.act(|session| session.receive(message));
            }
            _ => self.act(|session| session.receive(message)),
        }
    }

    /// Returns a test image of the result in view. A saved run has none.
    pub(crate) fn picture(self, index: Signal<usize>) -> Memo<Option<Picture>> {
        let inputs = memo(move || self.outcome.with(|outcome| Some(outcome.as_ref()?.asked()?.0.clone())));
        Effect::new(move || {
            if let Some(inputs) = inputs.get() {
                self.send(&ToWorker::Pictures(inputs.into(), vec![index.get()]), &[]);
            }
        });
        memo(move || {
            let (inputs, index) = (inputs.get()?, index.get());
            self.pictures.with(|held| {
                held.as_ref().filter(|held| held.0 == inputs)?.1.iter().find(|it| it.index == index).cloned()
            })
        })
    }
}
