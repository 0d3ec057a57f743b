//! What each step of the path shows.

use clipscope_experiment::words::*;
use clipscope_web::{describe, link::View, prose};
use leptos::prelude::*;

use crate::{
    app::app,
    browser,
    controls::{DeviceControl, LimitControl, TargetControl},
    hub::HubForm,
    picture::Painted,
    sources::{DataField, FolderButton, KeptFiles, LabelsControl, ModelField, Preprocessing},
    views::{Headline, size::Bounds},
    widgets::{Button, notes},
};

#[component]
pub(super) fn Open() -> impl IntoView {
    let waiting = app().watch(|session| session.unpaired());
    view! {
        <h1>"Open a model, and some of its data."</h1>
        <p class="lede">"Drop both anywhere on this page, or choose them here. They stay in your browser."</p>
        <div class="pair">
            <section class="card">
                <ModelField />
                <p class="hint">"Any ONNX file, or the safetensors or PyTorch weights of a LeNet, ResNet or MobileNet."</p>
                <div class="field"><span class="label">"Or by its name on Hugging Face"</span><HubForm /></div>
            </section>
            <section class="card">
                <DataField />
                <p class="hint">
                    "A few hundred samples like those that the model will meet: images, a zip, NumPy arrays or a CSV file. \
                     With labels, such as a folder for each class, you get an accuracy."
                </p>
                <div class="together"><FolderButton /></div>
            </section>
        </div>
        {move || waiting.get().map(|text| view! { <p class="advice" id="waiting" role="status">{text}</p> })}
        <KeptFiles />
    }
}

#[component]
pub(super) fn Check() -> impl IntoView {
    let app = app();
    let input = app.latest(|report| {
        let (model, data) = (&report.model, &report.data);
        Some(format!("{} gets {} as {}: {}.", model.name, data.name, model.input, preprocessing(data)))
    });
    let verdict = app.latest(|report| report.is_scored().then(|| prose::float_check(report)));
    let (remarks, has_rows) =
        (app.latest(|it| Some(it.notes.clone())), app.latest(|it| Some(it.has_rows())).value);
    view! {
        <h1>"Does the model get its data as it did in training?"</h1>
        <p class="lede">"A wrong size, mean or colour order can cost more accuracy than quantizing does."</p>
        <div class="pair">
            <section class="card">
                <div class="sample" class:stale=input.stale hidden=move || has_rows.get() == Some(true)>
                    <Painted picture=app.picture(0.into()) label="The first image, preprocessed" />
                </div>
                <p id="input" class:stale=input.stale>{input.value}</p>
                <p id="float" class:stale=verdict.stale><strong>{move || verdict.value.get().unwrap_or("Scoring the float model…".into())}</strong></p>
                {move || remarks.value.get().map(|remarks| notes(&remarks))}
            </section>
            <section class="card">
                <p class="hint">"Grey values are from your files, or else guessed. Type over any that is wrong."</p>
                <div class="group"><Preprocessing /><LabelsControl /></div>
            </section>
        </div>
    }
}

/// Says what the file costs and keeps, but never of settings before those that have failed.
#[component]
fn Verdict() -> impl IntoView {
    let has_failed = app().watch(|session| session.failure().is_some());
    let about = app().latest(|report| report.is_scored().then(|| prose::deployed(report)));
    let text = move || match has_failed.get() {
        true => "These settings give no file. The message above says why.".into(),
        false => about.value.get().unwrap_or("Quantizing…".into()),
    };
    view! { <p id="budget" class:stale=move || about.stale.get() && !has_failed.get()><strong>{text}</strong></p> }
}

#[component]
pub(super) fn Budget() -> impl IntoView {
    let app = app();
    let kept = app.select(|state| widths(&state.settings));
    view! {
        <h1>"Where will it run, and what may it lose?"</h1>
        <p class="lede">"The model is quantized by that runtime's rules, so the score that you see is the file's."</p>
        <div class="pair">
            <section class="card">
                <TargetControl />
                <details>
                    <summary>"If this takes too long"</summary>
                    <div class="group"><LimitControl /><DeviceControl /></div>
                </details>
            </section>
            <section class="card">
                <Bounds />
                <p class="hint">"A bound starts a search for each layer's width. Without one, the model keeps " {kept} "."</p>
            </section>
        </div>
        <Verdict />
    }
}

#[component]
pub(super) fn Download() -> impl IntoView {
    let app = app();
    let is_unready = Signal::derive(move || !(app.status.get().can_export && app.status.get().is_current));
    let file =
        app.latest(|report| report.is_scored().then(|| (describe::file_name(report), report.missed_goal())));
    let label = move || match file.value.get() {
        Some((name, None)) => format!("Download {name}"),
        Some((name, Some(_))) => format!("Download {name} anyway"),
        None => "Download".into(),
    };
    // The analyses have no budget, so they take the widths that it has led to.
    let analyse = move |(name, view): (&'static str, View)| {
        let press = move || {
            let found = untrack(|| app.report())
                .filter(|it| it.analyses.search.is_some() && !is_unready.get_untracked());
            app.change(|state| {
                found.into_iter().for_each(|report| state.take_candidate(report.settings.clone()));
                state.view = view;
            });
            browser::focus_current_tab();
        };
        view! { <Button name press /> }
    };
    let gives_classes = app.latest(|report| Some(report.gives_classes())).value;
    let samples = move || match gives_classes.get() {
        Some(false) => analyse(("The worst samples", View::Outputs)),
        _ => analyse(("The answers that changed", View::Images)),
    };
    view! {
        <section class="lead" aria-label="Result"><Headline>
            <div class="card">
                <Verdict />
                <div class="openers">
                    <button type="button" class="button primary" disabled=is_unready on:click=move |_| app.act(|session| session.export())>{label}</button>
                    {analyse(("The map of its layers", View::Map))}
                    {samples}
                </div>
            </div>
        </Headline></section>
    }
}
