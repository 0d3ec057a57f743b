//! Training runs and other saved experiments, beside the paper's tables.

mod calibration;
mod runs;
mod scaling;
mod what_if;

use std::sync::Arc;

use clipscope_web::experiments::{BUNDLED, Focus, OWN, Offered, Overview, Training, published::TABLES};
use leptos::prelude::*;

use self::{calibration::Calibration, runs::Runs, scaling::Timings};
use crate::{
    app::{Latest, app},
    figure::Figure,
    library::library,
    memo::memo,
    tooltip::{Term, meaning},
    widgets::{Button, Choices, Field, FileButton, Menu, Segments, Table, notes},
};

const WORKERS_LEDE: &str = "In data-parallel training each worker has a copy of the network and its own share of every batch. An all-reduce averages their gradients at each step, so the copies stay the same.";

const SCORING_LEDE: &str = "The model points at the answer within a passage, and F1 counts the words that it shares with the right one. Its linear layers and both products of its attention are rounded, and nothing is trained.";
const CALIBRATION_LEDE: &str = "Calibration fixes each tensor's clip before training. A transformer's activations have a few values far beyond the rest, so the method matters.";

/// `None` for training.
fn lede(overview: &Overview) -> Option<&'static str> {
    match overview {
        Overview { is_of_workers: true, .. } => Some(WORKERS_LEDE),
        Overview { training: None, results: Some(_), .. } => Some(SCORING_LEDE),
        Overview { training: None, calibrated: Some(_), .. } => Some(CALIBRATION_LEDE),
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
                    .flat_map(|offered| offered.0)
                    .map(|name| (name.clone(), name))
                    .collect()
            },
            move || offered.get().unwrap_or_default().1,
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
    let headline = move || match shown.0.get().headline.as_str() {
        "" if library.is_reading() => "Reading…".to_owned(),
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

#[component]
fn Sources(shown: Shown) -> impl IntoView {
    let (app, library) = (app(), library());
    let (name, own_files) = (
        app.select(|state| state.focus.experiment.clone()),
        memo(move || library.get(OWN).map(|own| own.files)),
    );
    let offered = move || {
        let own = own_files.get().map(|files| {
            (OWN.to_owned(), if files == 1 { "Your file".into() } else { format!("Your {files} files") })
        });
        BUNDLED.iter().map(|bundle| (bundle.key.to_owned(), bundle.name.to_owned())).chain(own).collect()
    };
    let choose = move |experiment| {
        app.change(|state| state.focus = Focus { experiment, table: state.focus.table, ..Focus::default() })
    };
    let experiments = Choices::live(offered, move || name.get(), choose);
    let models =
        shown.choices(|it| Some(&it.results.as_ref()?.models), |focus, model| focus.model = Some(model));
    let widths =
        shown.choices(|it| Some(&it.training.as_ref()?.widths), |focus, bits| focus.bits = Some(bits));
    let layers =
        shown.choices(|it| Some(&it.training.as_ref()?.layers), |focus, layer| focus.layer = Some(layer));
    let timings = shown.choices(
        |it| Some(&it.scaling.as_ref()?.names),
        |focus, name| (focus.timing, focus.timeline, focus.levers) = (Some(name), None, Default::default()),
    );
    let width_count = shown.of_training(|training| Some(training.widths.0.len())).value;
    view! {
        <div class="group sources">
            <Field label="Experiment"><Menu label="Experiment" choices=experiments /></Field>
            <div class="together">
                <p class="hint">"Or drop files here. Nothing is uploaded."</p>
                <FileButton label="Open experiment files (JSON)" multiple=true picked=Callback::new(move |files| library.open(files)) />
            </div>
            <Show when=move || own_files.with(Option::is_some)>
                <div class="together">
                    <p class="hint">"Files that you add join those open."</p>
                    <Button name="Close them" press=move || library.close_own() />
                </div>
            </Show>
        </div>
        <Show when=shown.holds(|overview| overview.scaling.iter().any(|scaling| scaling.names.0.len() > 1))>
            <div class="group timings"><Field label="Timing in the charts"><Menu label="Timing in the charts" choices=timings /></Field></div>
        </Show>
        <Show when=shown.holds(|overview| overview.results.iter().any(|it| overview.training.is_some() && !overview.is_of_workers || it.models.0.len() > 1))>
            <div class="group">
                <Show when=shown.holds(|overview| overview.results.iter().any(|results| results.models.0.len() > 1))>
                    <Field label="Model in the charts"><Menu label="Model in the charts" choices=models /></Field>
                </Show>
                {move || match width_count.get() {
                    Some(2..=4) => view! { <Segments label="Width in the charts" choices=widths /> }.into_any(),
                    Some(5..) => view! { <Field label="Width in the charts"><Menu label="Width in the charts" choices=widths /></Field> }.into_any(),
                    _ => ().into_any(),
                }}
                <Show when=shown.holds(|overview| overview.training.is_some())>
                    <Field label="Layer"><Menu label="Layer" choices=layers /></Field>
                </Show>
            </div>
        </Show>
    }
    .into_any()
}

/// What `quantize` and `clip` saved.
#[component]
fn Saved(shown: Shown) -> impl IntoView {
    let benchmark = move |nth: usize| {
        let summary = shown.part(move |overview| Some(overview.benchmarks.get(nth)?.0.clone()));
        view! {
            <section class="card results">
                <h2>"Benchmark"</h2>
                <p>{summary.value}</p>
                <Table label="Benchmark" rows=shown.part(move |overview| Some(overview.benchmarks.get(nth)?.1.clone())) />
            </section>
        }
    };
    view! {
        <For each=move || 0..shown.0.get().benchmarks.len() key=|nth| *nth children=benchmark />
        <Show when=shown.holds(|overview| overview.quantized_clips.is_some())>
            <section class="card results">
                <h2>"Quantized models"</h2>
                <Table label="Quantized models" rows=shown.part(|overview| Some(overview.quantized.clone())) />
                <div class="pair">
                    <Figure title="Weight clips" chart=shown.part(|overview| Some(overview.quantized_clips.as_ref()?[0].clone()))>
                        "Of the last model in the table: the median over each layer's channels."
                    </Figure>
                    <Figure title="Input clips" chart=shown.part(|overview| Some(overview.quantized_clips.as_ref()?[1].clone()))>
                        "Of the last model in the table."
                    </Figure>
                </div>
            </section>
        </Show>
        <Show when=shown.holds(|overview| overview.clipped.len() > 1)>
            <section class="card results">
                <h2>"Clipped tensors"</h2>
                <Table label="Clipped tensors" rows=shown.part(|overview| Some(overview.clipped.clone())) />
            </section>
        </Show>
    }
    .into_any()
}

#[component]
fn Published(shown: Shown) -> impl IntoView {
    let (app, asked) = (app(), app().select(|state| state.focus.table));
    let table = memo(move || asked.get().or(shown.0.get().table).unwrap_or(1) - 1);
    let tables = Choices::live(
        || (0..TABLES.len()).map(|nth| (nth, (nth + 1).to_string())).collect(),
        move || table.get(),
        move |table| app.change(|state| state.focus.table = Some(table + 1)),
    );
    let rows = Latest { value: memo(move || Some(TABLES[table.get()].rows())), stale: memo(|| false) };
    view! {
        <section class="card published">
            <div class="intro">
                <div>
                    <h2>"Published: " {move || TABLES[table.get()].title}</h2>
                    <p>{move || TABLES[table.get()].measure} ", as Sakr et al. report it. None of these figures was measured here."</p>
                </div>
                <Segments label="The paper's table" choices=tables compact=true />
            </div>
            <Table label="Published accuracies" rows />
        </section>
    }
    .into_any()
}
