//! The controls that choose an experiment, and its part in the charts.

use clipscope_web::{
    experiments::{BUNDLED, Focus, OWN},
    inputs::Kind,
};
use leptos::prelude::*;

use super::Shown;
use crate::{
    app::app,
    sources::KeptFiles,
    widgets::{Button, Choices, Field, Menu, NumberField, OpenButton, Segments},
};

#[component]
pub(super) fn Sources(shown: Shown) -> impl IntoView {
    let app = app();
    let (name, own_files) = (
        app.select(|state| state.focus.experiment.clone()),
        app.watch(|session| Some(session.documents().count()).filter(|&count| count > 0)),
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
        |it| Some(&it.scaling.as_ref()?.timings),
        |focus, name| {
            (focus.timing, focus.timeline, focus.levers) = (Some(name), None, Default::default());
            (focus.samples, focus.gradient_bytes) = (None, None);
        },
    );
    let is_imported = shown.of_scaling(|scaling| scaling.is_reported.then_some(())).is_there();
    let width_count = shown.of_training(|training| Some(training.widths.names.len())).value;
    view! {
        <div class="group sources">
            <Field label="Experiment"><Menu label="Experiment" choices=experiments /></Field>
            <div class="together">
                <p class="hint">"Or drop files here. Nothing is uploaded."</p>
                <OpenButton label="Open experiment files (JSON), or timings (CSV)" kind=Kind::Document />
            </div>
            <Show when=move || own_files.with(Option::is_some)>
                <div class="together">
                    <p class="hint">"Files that you add join those open."</p>
                    <Button name="Close them" press=move || app.act(|session| session.forget(Some(Kind::Document))) />
                </div>
            </Show>
            <KeptFiles />
        </div>
        <Show when=shown.holds(|overview| overview.scaling.iter().any(|scaling| scaling.timings.names.len() > 1))>
            <div class="group"><Field label="Timing in the charts"><Menu label="Timing in the charts" choices=timings /></Field></div>
        </Show>
        <Show when=move || name.get() == OWN && is_imported()>
            <div class="group">
                <Size shown nth=0 label="Samples in an epoch" size=|focus| &mut focus.samples />
                <Size shown nth=1 label="Bytes of gradients" size=|focus| &mut focus.gradient_bytes />
                <p class="hint">"The bandwidth and the prediction need both. Gradients take 4 bytes for each parameter."</p>
            </div>
        </Show>
        <Show when=shown.holds(|overview| overview.results.iter().any(|it| overview.training.is_some() && !overview.is_of_workers || it.models.names.len() > 1))>
            <div class="group">
                <Show when=shown.holds(|overview| overview.results.iter().any(|results| results.models.names.len() > 1))>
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

/// Asks for a size that a table of timings does not give.
#[component]
fn Size(
    shown: Shown,
    nth: usize,
    label: &'static str,
    size: fn(&mut Focus) -> &mut Option<usize>,
) -> impl IntoView {
    let (app, in_use) = (app(), shown.of_scaling(move |scaling| scaling.sizes[nth]).value);
    let accept = move |text: &str| {
        let typed = text.parse::<f64>().ok().filter(|typed| (1.0..=u32::MAX.into()).contains(typed));
        app.change(|state| {
            *size(&mut state.focus) =
                typed.map(|typed| typed as usize).or(*size(&mut state.focus)).filter(|_| !text.is_empty())
        });
        typed.is_some() || text.is_empty()
    };
    let value = Signal::derive(move || in_use.get().map(|size| size.to_string()).unwrap_or_default());
    view! { <Field label><NumberField label expected="a whole number from 1 to 4 billion".into() value accept /></Field> }
}
