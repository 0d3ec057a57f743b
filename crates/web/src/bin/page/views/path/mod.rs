//! From a model to a file for its device, one step at a time.

mod steps;

use clipscope_web::link::{PathStep, View};
use leptos::prelude::*;

use crate::{
    app::app,
    browser,
    memo::memo,
    widgets::{Button, Link},
};

fn name(step: PathStep) -> &'static str {
    match step {
        PathStep::Open => "Open",
        PathStep::Check => "Check",
        PathStep::Budget => "Target",
        PathStep::Download => "Download",
    }
}

#[component]
pub(crate) fn ModelPath() -> impl IntoView {
    let (app, step) = (app(), app().select(|state| state.step));
    let link = move |&own: &PathStep| {
        view! { <Link name=name(own) to=move |state| state.step = own current=Signal::derive(move || step.get() == own) /> }
    };
    let (unpaired, is_fixed) = (app.watch(|session| session.unpaired()), app.is_fixed());
    let is_unpaired = memo(move || unpaired.with(Option::is_some));
    let body = move || match step.get() {
        PathStep::Open => steps::Open().into_any(),
        _ if is_unpaired.get() => view! { <Unpaired why=unpaired /> }.into_any(),
        PathStep::Budget | PathStep::Download if is_fixed.get() => Quantized().into_any(),
        PathStep::Check => steps::Check().into_any(),
        PathStep::Budget => steps::Budget().into_any(),
        PathStep::Download => steps::Download().into_any(),
    };
    let next = move || {
        let next = *PathStep::ALL
            .iter()
            .skip_while(|&&own| own != step.get())
            .nth(1)
            .filter(|_| !is_unpaired.get())?;
        let go = move |_| {
            app.change(|state| state.step = next);
            browser::focus_current_tab();
        };
        Some(
            view! { <button type="button" class="button primary next" on:click=go>"Next: " {name(next)}</button> },
        )
    };
    view! {
        <div class="path">
            <nav class="tabs numbered" aria-label="Steps">{PathStep::ALL.iter().map(link).collect_view()}</nav>
            <Show when=move || step.get() != PathStep::Open && !is_unpaired.get()><BuiltIn /></Show>
            {body}
            {next}
        </div>
    }
}

/// Stands in for a step, since the result in view is not of the files that the user means.
#[component]
fn Unpaired(why: Memo<Option<String>>) -> impl IntoView {
    let (app, model) = (app(), app().select(|state| state.inputs.model.name.clone()));
    view! {
        <h1>{why}</h1>
        <div class="openers">
            <Button name="Back to Open" press=move || app.change(|state| state.step = PathStep::Open) />
            <button type="button" class="button" on:click=move |_| app.act(|session| session.stop_waiting())>"Go on with " {model}</button>
        </div>
    }
}

#[component]
fn Quantized() -> impl IntoView {
    view! {
        <h1>"This model is already quantized."</h1>
        <p class="lede">
            <Link name="See its score and its map" to=|state| state.view = View::Map />
            ", or open its float original to quantize that for your device."
        </p>
    }
}

/// Says so while a built-in file stands where the user's own belongs.
#[component]
fn BuiltIn() -> impl IntoView {
    let part = app().select(|state| {
        let parts = [("model", &state.inputs.model), ("data", &state.inputs.data)];
        parts.into_iter().find(|part| part.1.is_built_in()).map(|(kind, file)| (kind, file.name.clone()))
    });
    move || {
        let (kind, name) = part.get()?;
        Some(view! {
            <p class="advice">
                "This is the built-in " {name} ", and no " {kind} " of yours. "
                <Link name="Open your own" to=|state| state.step = PathStep::Open /> "."
            </p>
        })
    }
}
