//! What the page fetches when it is needed: the rest of its code, and the bundled experiments, which stand beside the user's.

use std::{collections::HashMap, pin::Pin, sync::Arc};

use clipscope_experiment::{CalibratedTensor, Document, DocumentError, QuantizeReport, Report};
use clipscope_web::{
    experiments::{BUNDLED, Bundle, Collection, OWN},
    fetch::download,
    link::View,
    outcome::Outcome,
};
use leptos::prelude::*;
use wasm_bindgen_futures::spawn_local;

use crate::app::App;

/// What the first screen does not show.
#[derive(Clone, Copy)]
pub(crate) enum Part {
    View(View),
    CompareHeadline,
    SavedRun,
}

/// The code beyond the first screen.
pub(crate) struct Rest {
    pub(crate) draw: fn(Part) -> AnyView,
    pub(crate) read_document: fn(&str) -> Result<Document, DocumentError>,
    pub(crate) save_report: fn(&str, Report),
    pub(crate) save_html: fn(&Outcome<QuantizeReport>),
}

type Fetching = Pin<Box<dyn Future<Output = Option<&'static Rest>>>>;

#[derive(Clone, Copy)]
pub(crate) struct Library {
    fetch_rest: fn() -> Fetching,
    /// This is absent until it has been fetched.
    rest: RwSignal<Option<&'static Rest>>,
    /// Whether the last try to fetch it failed.
    pub(crate) is_unfetched: RwSignal<bool>,
    in_focus: Memo<String>,
    /// Bundles are kept by the name that a link gives them. One that could not be fetched is empty.
    bundled: RwSignal<HashMap<String, Arc<Collection>>>,
    own: Memo<Same>,
    /// How many bundles are on their way, and how many dropped folders are being listed.
    readings: RwSignal<usize>,
}

/// A collection is compared by its address, since comparing a hundred runs at every message would hold up the
/// page.
#[derive(Clone)]
struct Same(Arc<Collection>);

impl PartialEq for Same {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

pub(crate) fn library() -> Library {
    expect_context()
}

impl Library {
    pub(crate) fn start(app: App, fetch_rest: fn() -> Fetching) -> Self {
        let in_focus = app.select(|state| state.focus.experiment.clone());
        let own = app.watch(|session| Same(session.documents().collection.clone()));
        let library = Self {
            fetch_rest,
            rest: RwSignal::default(),
            is_unfetched: RwSignal::default(),
            in_focus,
            bundled: RwSignal::default(),
            own,
            readings: RwSignal::default(),
        };
        let wanted = app.select(|state| {
            let is_needed =
                state.view == View::Experiments || state.view == View::Lab && state.lab.recorded.is_some();
            is_needed.then(|| state.focus.experiment.clone())
        });
        Effect::new(move || {
            let bundle = BUNDLED.iter().find(|bundle| wanted.get().as_deref() == Some(bundle.key));
            let is_missing = |bundle: &&Bundle| {
                untrack(|| library.get(bundle.key)).is_none_or(|it| *it == Collection::default())
            };
            // A view that wants a bundle fetches the code that reads it.
            if let Some((bundle, rest)) = bundle.filter(is_missing).zip(library.rest.get()) {
                library.read(async move {
                    let collection =
                        fetch(bundle, rest).await.map_err(|cause| app.act(|session| session.say(cause)));
                    library.bundled.update(|all| {
                        drop(all.insert(bundle.key.into(), collection.unwrap_or_default().into()))
                    });
                });
            }
        });
        Effect::new(move || {
            let histogram =
                |tensor: &CalibratedTensor| Some((tensor.name.clone(), tensor.histogram.clone()?));
            let name = in_focus.get();
            let recorded =
                library.get(&name).map(|it| it.calibrated().iter().filter_map(histogram).collect());
            let is_coming = BUNDLED.iter().any(|bundle| bundle.key == name);
            app.act(|session| session.set_recorded(recorded.or((!is_coming).then(Vec::new))));
        });
        provide_context(library);
        library
    }

    pub(crate) fn get(self, name: &str) -> Option<Arc<Collection>> {
        if name == OWN {
            Some(self.own.get().0)
        } else {
            self.bundled.with(|bundled| bundled.get(name).cloned())
        }
    }

    /// Returns the tensors of the experiment in focus that the Tensor lab can open.
    pub(crate) fn recorded(self) -> Vec<CalibratedTensor> {
        let collection = self.get(&self.in_focus.get()).unwrap_or_default();
        collection.calibrated().iter().filter(|tensor| tensor.histogram.is_some()).cloned().collect()
    }

    pub(crate) fn calibrated(self, name: &str) -> Option<CalibratedTensor> {
        untrack(|| self.recorded()).into_iter().find(|tensor| tensor.name == name)
    }

    pub(crate) fn is_reading(self) -> bool {
        self.readings.get() > 0
    }

    /// The work is dropped if that code cannot be fetched.
    pub(crate) fn with_rest(self, work: impl FnOnce(&Rest) + 'static) {
        self.read(async move {
            let rest = (self.fetch_rest)().await;
            self.is_unfetched.set(rest.is_none());
            if let Some(rest) = rest {
                self.rest.maybe_update(|held| held.replace(rest).is_none());
                work(rest);
            }
        });
    }

    /// Draws a part as soon as its code is there.
    pub(crate) fn draw(self, part: Part) -> AnyView {
        if self.rest.get_untracked().is_none() {
            self.with_rest(|_| {});
        }
        (move || self.rest.get().map(|rest| untrack(|| (rest.draw)(part)))).into_any()
    }

    /// The page is busy until this has ended.
    pub(crate) fn read(self, work: impl Future<Output = ()> + 'static) {
        self.readings.update(|count| *count += 1);
        spawn_local(async move {
            work.await;
            self.readings.update(|count| *count -= 1);
        });
    }
}

async fn fetch(bundle: &Bundle, rest: &Rest) -> Result<Collection, String> {
    let mut collection = Collection::default();
    for stem in bundle.files {
        let path = format!("experiments/{stem}.json");
        let bytes = download(&path, window().fetch_with_str(&path)).await?;
        collection.add(
            (rest.read_document)(&String::from_utf8_lossy(&bytes))
                .map_err(|error| format!("{path}: {error}"))?,
        );
    }
    Ok(collection)
}
