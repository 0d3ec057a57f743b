//! From a model to a file for its device, one step at a time.

mod steps;

use clipscope_web::link::PathStep;
use leptos::prelude::*;

use crate::{app::app, browser, widgets::Link};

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
    let body = move || match step.get() {
        PathStep::Open => steps::Open().into_any(),
        PathStep::Check => steps::Check().into_any(),
        PathStep::Budget => steps::Budget().into_any(),
        PathStep::Download => steps::Download().into_any(),
    };
    let next = move || {
        let next = *PathStep::ALL.iter().skip_while(|&&own| own != step.get()).nth(1)?;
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
            {body}
            {next}
        </div>
    }
}
