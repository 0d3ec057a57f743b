//! Training runs and other saved experiments, beside the paper's tables.

use std::sync::Arc;

use clipscope_web::{
    experiments::{BUNDLED, Focus, Moment, OWN, Overview, Training, published::TABLES},
    link::State,
};
use leptos::prelude::*;

use crate::{
    app::{Latest, app},
    figure::Figure,
    library::library,
    memo::memo,
    tooltip::{Term, meaning},
    widgets::{Button, Choices, Field, FileButton, Menu, Segments, Table, notes},
};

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

    fn choices(self, part: fn(&Training) -> &(Vec<String>, String), set: fn(&mut Focus, String)) -> Choices {
        let (app, offered) =
            (app(), self.part(move |overview| Some(part(overview.training.as_ref()?).clone())).value);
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
                "In quantization-aware training a network runs on its rounded values at every step, and learns to work with them. "
                "Rounding has no useful gradient, so an " <Term word="estimator" meaning=meaning::ESTIMATOR /> " stands in for it."
            </p>
            {about}
            {move || notes(&shown.0.get().notes)}
        </section>
        <section class="controls" aria-label="Settings"><Sources shown /></section>
        <div class="panel">
            <Show when=shown.holds(|overview| overview.training.is_some())><Runs shown /></Show>
            <Saved shown />
            <Published />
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
        BUNDLED.iter().map(|&(stem, name)| (stem.to_owned(), name.to_owned())).chain(own).collect()
    };
    let choose = move |experiment| {
        app.change(|state| state.focus = Focus { experiment, table: state.focus.table, ..Focus::default() })
    };
    let experiments = Choices::live(offered, move || name.get(), choose);
    let models = shown.choices(|training| &training.models, |focus, model| focus.model = Some(model));
    let widths = shown.choices(|training| &training.widths, |focus, bits| focus.bits = Some(bits));
    let layers = shown.choices(|training| &training.layers, |focus, layer| focus.layer = Some(layer));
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
        <Show when=shown.holds(|overview| overview.training.is_some())>
            <div class="group">
                <Show when=shown.holds(|overview| overview.training.iter().any(|training| training.models.0.len() > 1))>
                    <Field label="Model in the charts"><Menu label="Model in the charts" choices=models /></Field>
                </Show>
                {move || match width_count.get() {
                    Some(2..=4) => view! { <Segments label="Width in the charts" choices=widths /> }.into_any(),
                    Some(5..) => view! { <Field label="Width in the charts"><Menu label="Width in the charts" choices=widths /></Field> }.into_any(),
                    _ => ().into_any(),
                }}
                <Field label="Layer"><Menu label="Layer" choices=layers /></Field>
            </div>
        </Show>
    }
    .into_any()
}

#[component]
fn Runs(shown: Shown) -> impl IntoView {
    let moments = Choices::of(
        [(Moment::Start, "Start"), (Moment::Middle, "Middle"), (Moment::End, "End")],
        |state: &State| state.focus.moment,
        |state, moment| state.focus.moment = moment,
    );
    let (layer, width) = (
        shown.of_training(|it| Some(it.layers.1.clone())).value,
        shown.of_training(|it| Some(it.widths.1.clone())).value,
    );
    let reference = shown.of_training(|it| Some(it.variance_ratio.as_ref()?.0.clone())).value;
    let at_width = move || width.get().filter(|width| !width.is_empty()).map(|width| format!(" at {width}"));
    view! {
        <section class="card">
            <h2>"Learning" {at_width}</h2>
            <div class="pair">
                <Figure title="Test accuracy" chart=shown.of_training(|it| Some(it.accuracy.clone()))>
                    "A bold line is the mean of a setting's seeds, and each faint one a seed."
                </Figure>
                <Figure title="Training loss" chart=shown.of_training(|it| Some(it.loss.clone()))>"The mean cross-entropy over each epoch."</Figure>
            </div>
        </section>
        <section class="card results">
            <div class="heading">
                <h2>"Every setting"</h2>
                <p class="hint">"The mean of the seeds that finished, ± their standard deviation. In integers, the clips are frozen and batch norm is folded."</p>
            </div>
            <Table label="Results by model, bits and method" rows=shown.of_training(|it| Some(it.results.clone())) />
        </section>
        <Show when=shown.holds(|overview| overview.training.iter().any(|training| training.clips.is_some()))>
            <section class="card">
                <h2>"The clips of " {layer} " over time"</h2>
                <div class="pair">
                    <Figure title="Weights" chart=shown.of_training(|it| Some(it.clips.as_ref()?[0].clone()))>
                        "The mean over the output channels. A static clip stays where it began."
                    </Figure>
                    <Figure title="Input" chart=shown.of_training(|it| Some(it.clips.as_ref()?[1].clone()))>
                        "A dynamic clip is found anew for each batch."
                    </Figure>
                </div>
            </section>
        </Show>
        <section class="card gradients">
            <div class="intro">
                <h2>"What the estimator does to the gradient"</h2>
                <Segments label="Variance at the" choices=moments compact=true />
            </div>
            <div class="pair">
                <Figure title="Gradient variance by layer" chart=shown.of_training(|it| Some(it.gradient_variance.clone()))>
                    "Of each sample's loss, at a layer's output. The gradient flows from right to left."
                </Figure>
                <Show when=shown.holds(|overview| overview.training.iter().any(|training| training.variance_ratio.is_some()))>
                    <Figure title="The same, as a ratio" chart=shown.of_training(|it| Some(it.variance_ratio.as_ref()?.1.clone()))>
                        "To that of " {reference} ". From equal weights, " <Term word="STE" meaning=meaning::STE />
                        " gains variance at each layer that it passes (Proposition 4.1)."
                    </Figure>
                </Show>
                <Figure title="Weights with zero gradient" chart=shown.of_training(|it| Some(it.zero_gradients.clone()))>
                    "In " {layer} ". " <Term word="PWL" meaning=meaning::PWL /> " stalls every clipped weight (Proposition 4.2) and "
                    <Term word="MAD" meaning=meaning::MAD /> " none. Inputs that are all zero stall the rest."
                </Figure>
            </div>
        </section>
    }
    .into_any()
}

/// What `quantize` and `clip` saved.
#[component]
fn Saved(shown: Shown) -> impl IntoView {
    view! {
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
fn Published() -> impl IntoView {
    let table = app().select(|state| state.focus.table - 1);
    let tables = Choices::of(
        (1..=TABLES.len()).map(|nth| (nth, nth)),
        |state| state.focus.table,
        |state, table| state.focus.table = table,
    );
    let rows = Latest { value: memo(move || Some(TABLES[table.get()].rows())), stale: memo(|| false) };
    view! {
        <section class="card published">
            <div class="intro">
                <div>
                    <h2>"Published: " {move || TABLES[table.get()].title}</h2>
                    <p>"Top-1 accuracy on ImageNet, as Sakr et al. report it. None of these figures was measured here."</p>
                </div>
                <Segments label="The paper's table" choices=tables compact=true />
            </div>
            <Table label="Published accuracies" rows />
        </section>
    }
    .into_any()
}
