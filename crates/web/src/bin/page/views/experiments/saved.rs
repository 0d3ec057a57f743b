//! What `quantize` and `clip` saved.

use leptos::prelude::*;

use super::Shown;
use crate::{figure::Figure, widgets::Table};

#[component]
pub(super) fn Saved(shown: Shown) -> impl IntoView {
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
