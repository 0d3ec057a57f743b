//! What `quantize` and `clip` saved.

use clipscope_web::experiments::OWN;
use leptos::prelude::*;

use super::Shown;
use crate::{app::app, views::Compare, widgets::Table};

#[component]
pub(super) fn Saved(shown: Shown) -> impl IntoView {
    let is_own = app().select(|state| state.focus.experiment == OWN);
    view! {
        <Show when=move || is_own.get()><Compare /></Show>
        <Show when=shown.holds(|overview| overview.clipped.len() > 1)>
            <section class="card results">
                <h2>"Clipped tensors"</h2>
                <Table label="Clipped tensors" rows=shown.part(|overview| Some(overview.clipped.clone())) />
            </section>
        </Show>
    }
    .into_any()
}
