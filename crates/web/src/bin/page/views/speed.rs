//! The benchmark of the device in use.

use clipscope_experiment::Report;
use clipscope_web::prose;
use leptos::prelude::*;

use crate::{
    app::{Latest, app},
    browser,
    memo::memo,
    widgets::{Button, Table},
};

#[component]
pub(crate) fn Speed() -> impl IntoView {
    let app = app();
    let rows = memo(move || Some(app.report.get()?.analyses.benchmark.as_ref()?.table()));
    let verdict = move || prose::benchmark(app.report.get().as_deref()?);
    let is_running = memo(move || app.timings.get() > 0 && app.progress.with(Option::is_some));
    let export = move || {
        let Some(mut report) = app.report.get_untracked().as_deref().cloned() else { return };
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
                <Table label="Benchmark" rows=Latest { value: rows, stale: memo(move || !app.complete.get()) } />
            </Show>
            <div class="together">
                <Button name="Run the benchmark" unavailable=is_running press=move || app.timings.update(|timings| *timings += 1) />
                <Button name="Save the result" unavailable=memo(move || rows.with(Option::is_none)) press=export />
            </div>
            <p class="hint">"The saved file names your adapter and browser, and holds this model's clips. Nothing is sent anywhere."</p>
        </section>
    }
    .into_any()
}
