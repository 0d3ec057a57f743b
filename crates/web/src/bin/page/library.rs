//! The experiments that are open: the bundled ones that have been fetched, and the user's files.

use std::{collections::HashMap, sync::Arc};

use clipscope_experiment::{CalibratedTensor, Document};
use clipscope_web::{
    experiments::{BUNDLED, Bundle, Collection, Focus, OWN},
    fetch::download,
    link::View,
};
use js_sys::Promise;
use leptos::prelude::*;
use wasm_bindgen_futures::{JsFuture, spawn_local};
use web_sys::{Blob, FileReader};

use crate::{app::App, picking::Picked};

const LARGEST_FILE: f64 = (64 << 20) as f64;
/// Enough to hold the key that names our format, in any encoding.
const HEAD_BYTES: i32 = 256;

#[derive(Clone, Copy)]
pub(crate) struct Library {
    app: App,
    in_focus: Memo<String>,
    /// By the name that a link gives them.
    collections: RwSignal<HashMap<String, Arc<Collection>>>,
    /// How many readings are under way.
    readings: RwSignal<usize>,
}

pub(crate) fn library() -> Library {
    expect_context()
}

impl Library {
    pub(crate) fn start(app: App) -> Self {
        let in_focus = app.select(|state| state.focus.experiment.clone());
        let library = Self { app, in_focus, collections: RwSignal::default(), readings: RwSignal::default() };
        let wanted = app.select(|state| {
            let is_needed =
                state.view == View::Experiments || state.view == View::Lab && state.lab.recorded.is_some();
            is_needed.then(|| state.focus.experiment.clone())
        });
        Effect::new(move || {
            let bundle = BUNDLED.iter().find(|bundle| wanted.get().as_deref() == Some(bundle.key));
            if let Some(bundle) = bundle.filter(|bundle| untrack(|| library.get(bundle.key)).is_none()) {
                library.read(async move { library.fetch(bundle).await.err().into_iter().collect() });
            }
        });
        Effect::new(move || {
            let histogram =
                |tensor: &CalibratedTensor| Some((tensor.name.clone(), tensor.histogram.clone()?));
            let name = in_focus.get();
            let is_coming =
                BUNDLED.iter().any(|bundle| bundle.key == name) && app.refusal.with(Option::is_none);
            let recorded =
                library.get(&name).map(|it| it.calibrated().iter().filter_map(histogram).collect());
            app.recorded.set(recorded.or((!is_coming).then(Vec::new)));
        });
        provide_context(library);
        library
    }

    pub(crate) fn get(self, name: &str) -> Option<Arc<Collection>> {
        self.collections.with(|collections| collections.get(name).cloned())
    }

    /// Of the experiment in focus.
    pub(crate) fn calibrated(self, name: &str) -> Option<CalibratedTensor> {
        let collection = untrack(|| self.get(&self.in_focus.get()))?;
        collection.calibrated().iter().find(|tensor| tensor.name == name).cloned()
    }

    pub(crate) fn is_reading(self) -> bool {
        self.readings.get() > 0
    }

    /// Adds the files to the user's own, and shows those. One that is refused does not cost the others.
    pub(crate) fn open(self, files: Vec<Picked>) {
        self.open_in(Some(View::Experiments), files);
    }

    /// The same, but they wait in the Experiments view.
    pub(crate) fn open_behind(self, files: Vec<Picked>) {
        self.open_in(None, files);
    }

    fn open_in(self, view: Option<View>, files: Vec<Picked>) {
        self.app.refusal.set(None);
        self.read(async move {
            let (mut documents, mut refusals) = (Vec::new(), Vec::new());
            for Picked { path, file } in files {
                let read = async {
                    if file.size() > LARGEST_FILE {
                        return Err("it is larger than the limit of 64 MiB. Open its runs' own files, a part at a time".into());
                    }
                    if path.to_lowercase().ends_with(".csv") {
                        return Err("this is a table. Turn it into an experiment with `clipscope scale --import`".into());
                    }
                    let text = text_of(&file).await.ok_or("the browser could not read it. Open it again")?;
                    Document::from_json(&text).map_err(|error| error.to_string())
                };
                match read.await {
                    Ok(document) => documents.push(document),
                    Err(cause) => refusals.push(format!("{path}: {cause}.")),
                }
            }
            if !documents.is_empty() {
                self.add(OWN.into(), documents);
                self.app.change(|state| {
                    state.view = view.unwrap_or(state.view);
                    if state.focus.experiment != OWN {
                        state.focus = Focus { experiment: OWN.into(), ..Focus::default() };
                    }
                });
            }
            refusals
        });
    }

    pub(crate) fn close_own(self) {
        self.app.change(|state| state.focus = Focus::default());
        self.collections.update(|collections| drop(collections.remove(OWN)));
    }

    async fn fetch(self, bundle: &Bundle) -> Result<(), String> {
        let mut documents = Vec::new();
        for stem in bundle.files {
            let path = format!("experiments/{stem}.json");
            let bytes =
                download(&path, window().fetch_with_str(&path)).await.map_err(|message| message + ".")?;
            documents.push(
                Document::from_json(&String::from_utf8_lossy(&bytes))
                    .map_err(|error| format!("{path}: {error}."))?,
            );
        }
        self.add(bundle.key.into(), documents);
        Ok(())
    }

    fn add(self, name: String, documents: Vec<Document>) {
        self.collections.update(|collections| {
            let collection = Arc::make_mut(collections.entry(name).or_default());
            documents.into_iter().for_each(|document| collection.add(document));
        });
    }

    /// The work returns a message for each file that it refused.
    fn read(self, work: impl Future<Output = Vec<String>> + 'static) {
        self.readings.update(|count| *count += 1);
        spawn_local(async move {
            let mut refusals = work.await;
            if refusals.len() > 3 {
                let more = format!("{} more files were refused too.", refusals.len() - 2);
                refusals.splice(2.., [more]);
            }
            if !refusals.is_empty() {
                self.app.refusal.set(Some(refusals.join(" ").into()));
            }
            self.readings.update(|count| *count -= 1);
        });
    }
}

pub(crate) fn is_json(picked: &Picked) -> bool {
    picked.path.to_lowercase().ends_with(".json")
}

/// Tells an experiment from other JSON, such as a list of classes.
pub(crate) async fn is_experiment(picked: &Picked) -> bool {
    let Ok(head) = picked.file.slice_with_i32_and_i32(0, HEAD_BYTES) else { return false };
    text_of(&head).await.is_some_and(|head| head.contains(Document::FORMAT))
}

/// The browser's reader knows UTF-16, which PowerShell writes.
async fn text_of(blob: &Blob) -> Option<String> {
    let reader = FileReader::new().ok()?;
    let ended = Promise::new(&mut |resolve, _| reader.set_onloadend(Some(&resolve)));
    reader.read_as_text(blob).ok()?;
    JsFuture::from(ended).await.ok()?;
    reader.result().ok()?.as_string()
}
