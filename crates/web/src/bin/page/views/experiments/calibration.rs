//! A transformer's calibration: each method's clips, their cost, and where they part.

use clipscope_experiment::TensorRole;
use clipscope_web::{experiments::Calibrated, link::State};
use leptos::prelude::*;

use super::Shown;
use crate::{
    app::{Latest, app},
    figure::Figure,
    library::library,
    widgets::{Choices, Segments, Table},
};

fn part<T: PartialEq + Send + Sync + 'static>(shown: Shown, part: fn(&Calibrated) -> T) -> Latest<T> {
    shown.part(move |overview| overview.calibrated.as_ref().map(part))
}

#[component]
pub(super) fn Calibration(shown: Shown) -> impl IntoView {
    let (app, library) = (app(), library());
    let roles = Choices::of(
        [
            (TensorRole::Input, "Linear inputs"),
            (TensorRole::Attention, "Attention"),
            (TensorRole::Weights, "Weights"),
        ],
        |state: &State| state.focus.role,
        |state, role| state.focus.role = role,
    );
    let recorded = part(shown, |it| it.recorded.clone()).value;
    let opener = move |name: String| {
        let (label, chosen) = (format!("Open {name} in the Tensor lab"), name.clone());
        let open = move |_| {
            let grid = library.calibrated(&chosen).map(|tensor| tensor.grid);
            grid.into_iter().for_each(|grid| app.change(|state| state.open_recorded(&chosen, grid)));
        };
        view! { <button type="button" class="button" aria-label=label on:click=open>{name}</button> }
    };
    view! {
        <section class="card">
            <div class="intro">
                <h2>"Each method, tensor by tensor"</h2>
                <Segments label="Tensors" choices=roles compact=true />
            </div>
            <div class="pair">
                <Figure title="Clip" chart=part(shown, |it| it.clips.clone())>
                    "The paper's Figure 5(a). For weights, the mean over the output features."
                </Figure>
                <Figure title="Squared error" chart=part(shown, |it| it.errors.clone())>
                    "Less is not always better: a clip that keeps the outliers rounds the other values to zero."
                </Figure>
            </div>
        </section>
        <Show when=shown.holds(|overview| overview.calibrated.iter().any(|it| it.disagreements.len() > 1))>
            <section class="card">
                <div class="heading">
                    <h2>"Where the sweep disagrees"</h2>
                    <p class="hint">"Its clip is more than 1.5 times OCTAV's. Open a tensor's histogram in the Tensor lab to see why."</p>
                </div>
                <div class="openers">{move || recorded.get().into_iter().flatten().map(opener).collect_view()}</div>
                <Table label="Where the sweep disagrees" rows=part(shown, |it| it.disagreements.clone()) />
            </section>
        </Show>
        <section class="card">
            <h2>"OCTAV against the 100-point sweep"</h2>
            <div class="pair">
                <Figure title="Time" chart=part(shown, |it| it.time.clone())>"Of all tensors and batches, with both methods vectorized."</Figure>
                <div class="stack">
                    <Table label="Calibration times" rows=part(shown, |it| it.times.clone()) />
                    <p class="hint">"Published, for plain NumPy: 10.2× on weights and 6.3× on activations (the paper's Table 6)."</p>
                </div>
            </div>
        </section>
    }
    .into_any()
}
