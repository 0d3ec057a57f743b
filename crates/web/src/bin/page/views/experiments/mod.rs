//! Training runs and other saved experiments, beside the paper's tables.

mod calibration;
mod published;
mod runs;
mod saved;
mod scaling;
mod sources;
mod what_if;

use std::sync::Arc;

use clipscope_experiment::words::plural;
use clipscope_web::experiments::{Focus, OWN, Offered, Overview, Training};
use leptos::prelude::*;

use self::{
    calibration::Calibration, published::Published, runs::Runs, saved::Saved, scaling::Timings,
    sources::Sources,
};
use crate::{
    app::{Latest, app},
    library::library,
    memo::memo,
    tooltip::{Term, meaning},
    widgets::{Choices, notes},
};

const WORKERS_LEDE: &str = "In data-parallel training each worker has a copy of the network and its own share of every batch. An all-reduce averages their gradients at each step, so the copies stay the same.";
const SCORING_LEDE: &str = "The model points at the answer within a passage, and F1 counts the words that it shares with the right one. Its linear layers and both products of its attention are rounded, and nothing is trained.";
const CALIBRATION_LEDE: &str = "Calibration fixes each tensor's clip before training. A transformer's activations have a few values far beyond the rest, so the method matters.";

/// Returns the introduction to an experiment, or `None` for one of training.
fn lede(overview: &Overview) -> Option<&'static str> {
    match overview {
        Overview { is_of_workers: true, .. } => Some(WORKERS_LEDE),
        Overview { training: None, results: Some(_), .. } => Some(SCORING_LEDE),
        Overview { training: None, calibrated: Some(_), .. } => Some(CALIBRATION_LEDE),
        Overview { training: None, .. } => Some(""),
        _ => None,
    }
}

#[derive(Clone, Copy)]
struct Shown(Memo<Arc<Overview>>);

impl Shown {
    fn part<T: PartialEq + Send + Sync + 'static>(
        self,
        part: impl Fn(&Overview) -> Option<T> + Send + Sync + 'static,
    ) -> Latest<T> {
        let library = library();
        Latest { value: memo(move || part(&self.0.get())), stale: memo(move || library.is_reading()) }
    }

    fn of_training<T: PartialEq + Send + Sync + 'static>(
        self,
        part: fn(&Training) -> Option<T>,
    ) -> Latest<T> {
        self.part(move |overview| part(overview.training.as_ref()?))
    }

    fn holds(self, test: fn(&Overview) -> bool) -> impl Fn() -> bool + Send + Sync + 'static {
        let holds = memo(move || test(&self.0.get()));
        move || holds.get()
    }

    fn choices(self, part: fn(&Overview) -> Option<&Offered>, set: fn(&mut Focus, String)) -> Choices {
        let (app, offered) = (app(), self.part(move |overview| part(overview).cloned()).value);
        Choices::live(
            move || {
                offered
                    .get()
                    .into_iter()
                    .flat_map(|offered| offered.names)
                    .map(|name| (name.clone(), name))
                    .collect()
            },
            move || offered.get().unwrap_or_default().chosen,
            move |name| app.change(|state| set(&mut state.focus, name)),
        )
    }
}

#[component]
pub(crate) fn Experiments() -> impl IntoView {
    let (library, focus) = (library(), app().select(|state| state.focus.clone()));
    let shown = Shown(memo(move || {
        let focus = focus.get();
        Arc::new(
            library
                .get(&focus.experiment)
                .map(|collection| Overview::new(&collection, &focus))
                .unwrap_or_default(),
        )
    }));
    let is_busy = app().watch(|session| session.progress().is_some());
    let runs = app().watch(|session| {
        session.documents().runs.len() * usize::from(session.state().focus.experiment == OWN)
    });
    let headline = move || match shown.0.get().headline.as_str() {
        "" if runs.get() > 0 => format!("{} of quantizing.", plural(runs.get(), "saved run")),
        "" if library.is_reading() || is_busy.get() => "Reading…".to_owned(),
        "" => "Drop experiment files here, or choose a bundled one.".to_owned(),
        headline => headline.to_owned(),
    };
    let about = move || {
        shown
            .0
            .get()
            .about
            .iter()
            .map(|line| view! { <p class="hint about">{line.clone()}</p> })
            .collect_view()
    };
    view! {
        <section class="lead" aria-label="Result">
            <h1>{headline}</h1>
            <p class="lede">
                <Show when=shown.holds(|overview| lede(overview).is_none()) fallback=move || move || lede(&shown.0.get())>
                    "In quantization-aware training a network runs on its rounded values at every step, and learns to work with them. "
                    "Rounding has no useful gradient, so an " <Term word="estimator" meaning=meaning::ESTIMATOR /> " stands in for it."
                </Show>
            </p>
            {about}
            {move || notes(&shown.0.get().notes)}
        </section>
        <section class="controls" aria-label="Settings"><Sources shown /></section>
        <div class="panel">
            <Show when=shown.holds(|overview| overview.results.is_some())><Runs shown /></Show>
            <Show when=shown.holds(|overview| overview.calibrated.is_some())><Calibration shown /></Show>
            <Show when=shown.holds(|overview| overview.scaling.is_some())><Timings shown /></Show>
            <Saved shown />
            <Show when=shown.holds(|overview| !overview.is_of_workers)><Published shown /></Show>
        </div>
    }
    .into_any()
}
