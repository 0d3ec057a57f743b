//! Size against accuracy, and the search for a model that keeps a budget.

use clipscope_experiment::{Goal, words::*};
use clipscope_quant::SettingError;
use clipscope_web::figures::accuracy;
use leptos::prelude::*;

use super::saved::Needs;
use crate::{
    app::app,
    figure::Figure,
    memo::memo,
    widgets::{Field, NumberField, Table},
};

#[component]
pub(crate) fn Size() -> impl IntoView {
    let (app, is_saved) = (app(), app().shows_saved());
    let candidates = app.latest(|report| Some(report.analyses.search.as_ref()?.candidates.clone()));
    let take = Callback::new(move |nth: usize| {
        let can_take = !is_saved.get_untracked() && !candidates.stale.get_untracked();
        if let Some(candidate) =
            candidates.value.get_untracked().and_then(|all| all.into_iter().nth(nth)).filter(|_| can_take)
        {
            app.change(|state| state.take_candidate(candidate.settings));
        }
    });
    let heading = Callback::new(move |(nth, text): (usize, String)| {
        view! { <button type="button" class="link" disabled=is_saved on:click=move |_| take.run(nth)>{text}</button> }.into_any()
    });
    let verdict = app.latest(|report| {
        let (search, size) = (report.analyses.search.as_ref()?, bytes(report.run.file_bytes?));
        Some(match report.missed_goal() {
            _ if search.goal.is_empty() => String::new(),
            Some(miss) => format!("{}.", capitalized(&miss)),
            None => format!("The model above keeps the budget on the scored samples, in {size}."),
        })
    });
    view! {
        <div class="intro">
            <div>
                <h2>"How small can it be"</h2>
                <p>
                    "Each layer gets the width that suits it, chosen on the calibration samples alone. \
                     A size finds the best model within it, and a bound on the loss finds the smallest."
                </p>
            </div>
        </div>
        <Needs has=|it| it.search.is_some() what="a search over widths" flag="--max-size SIZE"><section class="card">
            <Bounds />
            <p class="verdict" id="budget" class:stale=verdict.stale>{verdict.value}</p>
            <Figure title="Size against closeness to float" chart=app.latest(accuracy::search) on_pick=Some(take)>
                "Click a point to take that model. Up and to the left is better."
            </Figure>
            <Table label="The models that were tried" rows=app.latest(|report| report.search_table()) heading />
        </section></Needs>
    }
}

#[component]
pub(super) fn Bounds() -> impl IntoView {
    let (app, is_saved) = (app(), app().shows_saved());
    let gives_classes = memo(move || app.report().is_none_or(|report| report.gives_classes()));
    view! {
        <div class="toolbar" hidden=is_saved>
            <Bound label="Largest file" unit="kB" get=|goal| goal.max_size.map(|bytes| bytes as f64 / 1e3)
                set=|goal, text| text.map(|text| Goal::parse_size(&format!("{text}kB"))).transpose().map(|size| goal.max_size = size) />
            <Show when=move || gives_classes.get()>
                <Bound label="Largest drop" unit="points" get=|goal| goal.max_drop
                    set=|goal, text| text.map(Goal::parse_drop).transpose().map(|drop| goal.max_drop = drop) />
            </Show>
            <Bound label="Least signal to noise" unit="dB" get=|goal| goal.min_snr
                set=|goal, text| text.map(Goal::parse_snr).transpose().map(|ratio| goal.min_snr = ratio) />
        </div>
    }
}

/// One bound of the goal. An empty field stands for none.
#[component]
fn Bound(
    label: &'static str,
    unit: &'static str,
    get: fn(&Goal) -> Option<f64>,
    set: fn(&mut Goal, Option<&str>) -> Result<(), SettingError>,
) -> impl IntoView {
    let app = app();
    let value =
        app.select(move |state| get(&state.goal).map(|figure| figure.to_string()).unwrap_or_default());
    let accept = move |text: &str| {
        let mut goal = app.present_state().goal;
        set(&mut goal, Some(text).filter(|text| !text.is_empty()))
            .map(|()| app.change(|state| state.goal = goal))
            .is_ok()
    };
    view! {
        <Field label>
            <NumberField label expected=format!("a number of {unit}, or nothing").into() value placeholder="any" accept />
            {unit}
        </Field>
    }
}
