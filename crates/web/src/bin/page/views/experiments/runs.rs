//! Training runs.

use clipscope_web::{experiments::Moment, link::State};
use leptos::prelude::*;

use super::{Shown, scaling::Step};
use crate::{
    figure::Figure,
    tooltip::{Term, meaning},
    widgets::{Choices, Segments, Table},
};

#[component]
pub(super) fn Runs(shown: Shown) -> impl IntoView {
    let by_width = shown.part(|overview| overview.results.as_ref()?.by_width.clone());
    let hint = move || match shown.0.get().results.iter().any(|results| results.is_of_questions) {
        true => "By the rules of SQuAD v1.1. With several seeds, their mean ± their standard deviation.",
        false => {
            "The mean of the seeds that finished, ± their standard deviation. In integers, the clips are frozen and batch norm is folded."
        }
    };
    let has_training = || shown.holds(|overview| overview.training.is_some());
    view! {
        <Show when=by_width.is_there()>
            <section class="card">
                <Figure title="F1 by width" chart=by_width>"Dynamic clips are found anew for each batch, and static ones on other articles beforehand."</Figure>
            </section>
        </Show>
        <Show when=has_training()><Learning shown /></Show>
        <section class="card results">
            <div class="heading">
                <h2>"Every setting"</h2>
                <p class="hint">{hint}</p>
            </div>
            <Table label="Results by model, bits and method" rows=shown.part(|overview| Some(overview.results.as_ref()?.table.clone())) />
        </section>
        <Show when=has_training()><Probes shown /></Show>
    }
    .into_any()
}

#[component]
fn Learning(shown: Shown) -> impl IntoView {
    let width = shown.of_training(|it| Some(it.widths.chosen.clone())).value;
    let is_of_questions = shown.part(|overview| Some(overview.results.as_ref()?.is_of_questions)).value;
    let accuracy = shown.of_training(|it| it.accuracy.clone());
    let has_accuracy = accuracy.is_there();
    let at_width = move || width.get().filter(|width| !width.is_empty()).map(|width| format!(" at {width}"));
    view! {
        <section class="card">
            <h2>"Learning" {at_width}</h2>
            <div class:pair=has_accuracy>
                {move || has_accuracy().then(|| {
                    let title = if is_of_questions.get() == Some(true) { "Test F1" } else { "Test accuracy" };
                    view! {
                        <Figure title chart=accuracy>
                            "A bold line is the mean of a setting's seeds, and each faint one a seed."
                        </Figure>
                    }
                })}
                <Figure title="Training loss" chart=shown.of_training(|it| Some(it.loss.clone()))>"The mean cross-entropy since the point before."</Figure>
            </div>
        </section>
    }
    .into_any()
}

#[component]
fn Probes(shown: Shown) -> impl IntoView {
    let layer = shown.of_training(|it| Some(it.layers.chosen.clone())).value;
    view! {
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
        <Show when=shown.holds(|overview| overview.training.iter().any(|training| training.step.is_some()))>
            <section class="card">
                <h2>"One step, on the first worker"</h2>
                <Step step=shown.of_training(|it| it.step.clone()) />
            </section>
        </Show>
        <Show when=shown.holds(|overview| !overview.is_of_workers)><Gradients shown /></Show>
    }
    .into_any()
}

#[component]
fn Gradients(shown: Shown) -> impl IntoView {
    let moments = Choices::of(
        [(Moment::Start, "Start"), (Moment::Middle, "Middle"), (Moment::End, "End")],
        |state: &State| state.focus.moment,
        |state, moment| state.focus.moment = moment,
    );
    let (layer, reference) = (
        shown.of_training(|it| Some(it.layers.chosen.clone())).value,
        shown.of_training(|it| Some(it.variance_ratio.as_ref()?.0.clone())).value,
    );
    view! {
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
