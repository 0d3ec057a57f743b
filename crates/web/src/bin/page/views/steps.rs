//! What each step beyond the textbook wins, and how compensated rounding works.

use clipscope_experiment::{Steps as Taken, tables, words::capitalized};
use clipscope_web::figures::steps;
use leptos::prelude::*;

use super::{inspect::TargetMenus, measured, saved::Needs};
use crate::{
    app::app,
    figure::Figure,
    tooltip::{Term, meaning},
    widgets::{Button, Table},
};

#[component]
pub(crate) fn Steps() -> impl IntoView {
    let (app, is_saved) = (app(), app().shows_saved());
    let has_all = app.select(|state| Taken::asked_by(&state.settings) == Taken::all());
    let is_nearest = app.latest(|report| Some(report.analyses.inspection.as_ref()?.compensation.is_empty()));
    let has_none = move || is_nearest.value.get() == Some(true);
    let has_divergence =
        app.latest(|report| Some(report.analyses.stages.as_ref()?.first()?.kl_divergence.is_some()));
    let picture = app.latest(|report| steps::compensation(report.analyses.inspection.as_ref()?));
    view! {
        <div class="intro">
            <div>
                <h2>"What each step wins"</h2>
                <p>
                    "Three steps go beyond choosing a clip: " <Term word="zero points" meaning=meaning::ZERO_POINTS /> ", "
                    <Term word="equalization" meaning=meaning::EQUALIZATION /> " and "
                    <Term word="compensated rounding" meaning=meaning::ROUNDING /> ". None needs labels, and the result is still an ordinary integer model."
                </p>
            </div>
            <Show when=move || !is_saved.get()>
                <Button name="Switch all three on" unavailable=has_all press=move || app.change(|state| state.take_steps(Taken::all())) />
            </Show>
        </div>
        <Needs has=|it| it.stages.is_some() what="what each step wins" flag="--stages"><section class="card">
            <div class="pair">
                <Figure title=measured(capitalized) chart=app.latest(|report| steps::stages(report, false))>
                    "Each row keeps the steps above it. Further right is better."
                </Figure>
                <Show when=move || has_divergence.value.get() != Some(false)><Figure title="Distance from float" chart=app.latest(|report| steps::stages(report, true))>
                    "The " <Term word="KL divergence" meaning=meaning::DIVERGENCE /> " shows gains that are too small to change an answer. Further left is better."
                </Figure></Show>
            </div>
            <Table label="Step by step" rows=app.latest(|report| report.analyses.stages.is_some().then(|| tables::stages(report))) />
        </section></Needs>
        <Needs has=|it| it.inspection.is_some() what="a close look at one channel" flag="--inspect LAYER:CHANNEL"><section class="card">
            <Show when=move || !is_saved.get()><div class="toolbar"><TargetMenus has_operands=false /></div></Show>
            <Show
                when=move || !has_none()
                fallback=|| view! { <p class="hint">"These weights have their nearest codes. With compensated rounding, a picture here shows each one's error being passed on."</p> }
            >
                <Figure title="An error passes from weight to weight" chart=picture>
                    "Each weight is pushed to make up for the errors before it, and then rounded. Past a dotted line it gets another code than its nearest."
                </Figure>
            </Show>
        </section></Needs>
    }
}
