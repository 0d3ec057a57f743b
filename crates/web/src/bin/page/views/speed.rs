//! The benchmark of the device in use.

use clipscope_experiment::Report;
use clipscope_web::prose;
use leptos::prelude::*;

use super::saved::Needs;
use crate::{
    app::{Latest, app},
    browser,
    memo::memo,
    widgets::{Button, Table},
};

#[component]
pub(crate) fn Speed() -> impl IntoView {
    let (app, is_saved) = (app(), app().shows_saved());
    let saved = move || {
        view! {
            <Needs has=|it| it.benchmark.is_some() what="a benchmark" flag="--benchmark">
                <section class="card stack speed">
                    <h2>"Benchmark"</h2>
                    <p>{move || prose::benchmark(app.report().as_deref()?)}</p>
                    <Table label="Benchmark" rows=app.latest(|report| Some(report.analyses.benchmark.as_ref()?.table())) />
                    <p class="hint">{move || app.report()?.analyses.benchmark.as_ref()?.browser.clone()}</p>
                </section>
            </Needs>
        }
    };
    move || if is_saved.get() { saved().into_any() } else { Benchmark().into_any() }
}

#[component]
fn Benchmark() -> impl IntoView {
    let app = app();
    let rows = memo(move || Some(app.report()?.analyses.benchmark.as_ref()?.table()));
    let verdict = move || prose::benchmark(app.report().as_deref()?);
    let is_running = app.watch(|session| session.is_timing());
    let export = move || {
        let Some(mut report) = untrack(|| app.report()).as_deref().cloned() else { return };
        if let Some(benchmark) = &mut report.analyses.benchmark {
            benchmark.browser = window().navigator().user_agent().ok();
        }
        browser::save_report("clipscope-benchmark.json", Report::Quantize(report.into()));
    };
    view! {
        <div class="intro">
            <div>
                <h2>"Benchmark this device"</h2>
                <p>"It times both clips on a large tensor, and this model in float and in integers, on the device in use. \
                    It takes a few seconds. Close other busy tabs first."</p>
            </div>
        </div>
        <section class="card stack speed">
            <p role="status">{verdict}</p>
            <Show when=move || rows.with(Option::is_some)>
                <Table label="Benchmark" rows=Latest { value: rows, stale: memo(move || !app.status.get().can_save) } />
            </Show>
            <div class="together">
                <Button name="Run the benchmark" unavailable=is_running press=move || app.act(|session| session.time()) />
                <Button name="Save the result" unavailable=memo(move || rows.with(Option::is_none) || !app.status.get().can_save) press=export />
            </div>
            <p class="hint">"The saved file names your adapter and browser, and holds this model's clips. Nothing is sent anywhere."</p>
        </section>
    }
    .into_any()
}
