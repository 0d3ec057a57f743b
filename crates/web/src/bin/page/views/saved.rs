//! What only a saved run has: its settings in place of the controls, and the others to compare it with.

use clipscope_experiment::{Analyses, words::plural};
use clipscope_web::{
    comparison::Comparison,
    describe::facts,
    inputs::{FileRef, Kind},
    link::View,
};
use leptos::prelude::*;

use crate::{
    app::{Latest, app},
    figure::Figure,
    memo::memo,
    sources::KeptFiles,
    widgets::{Button, OpenButton, Table},
};

#[component]
pub(crate) fn SavedRun() -> impl IntoView {
    let app = app();
    let name = app.select(|state| state.saved.clone().map(|file| file.name));
    let fact =
        |(heading, words): (&'static str, String)| view! { <div><dt>{heading}</dt><dd>{words}</dd></div> };
    view! {
        <div class="group sources">
            <div class="together exceptions">
                <p class="hint">"A saved run, read-only: " <strong>{name}</strong></p>
                <Button name="Leave" press=move || app.change(|state| state.saved = None) />
            </div>
            <div class="together">
                <p class="hint">"Drop another to compare them."</p>
                <OpenButton label="Open more saved runs" kind=Kind::Document />
            </div>
            <KeptFiles />
        </div>
        <dl class="group facts">{move || app.report().map(|report| facts(&report).into_iter().map(fact).collect_view())}</dl>
    }
    .into_any()
}

/// Shows its children, unless the run in view was saved without what they draw.
#[component]
pub(super) fn Needs(
    has: fn(&Analyses) -> bool,
    what: &'static str,
    flag: &'static str,
    children: ChildrenFn,
) -> impl IntoView {
    let (app, is_saved) = (app(), app().shows_saved());
    let is_there =
        memo(
            move || {
                if is_saved.get() { app.report().map(|report| has(&report.analyses)) } else { Some(true) }
            },
        );
    let lack = move || view! { <p class="card hint lacking"><span>"This run was saved without " {what} ". " <code>{flag}</code> " adds that."</span></p> };
    move || {
        is_there
            .get()
            .map(|is_there| if is_there { untrack(|| children()).into_any() } else { lack().into_any() })
    }
}

#[component]
pub(crate) fn CompareHeadline() -> impl IntoView {
    let runs = app().watch(|session| session.documents().runs.len());
    view! {
        <h1>{move || format!("{}, side by side.", plural(runs.get(), "saved run"))}</h1>
        <p class="lede">"Each is named by what sets it apart from the others. The other tabs show the one in bold."</p>
    }
}

#[component]
pub(crate) fn Compare() -> impl IntoView {
    let app = app();
    // Runs are only added, or all closed.
    let files =
        app.watch(|session| session.documents().runs.iter().map(|run| run.files()).collect::<Vec<_>>());
    let comparison = memo(move || {
        files.with(|_| ());
        app.peek(|session| {
            Comparison::new(&session.documents().runs.iter().map(|run| &**run).collect::<Vec<_>>())
        })
    });
    let chart = Latest { value: memo(move || comparison.get().map(|it| it.chart)), stale: memo(|| false) };
    let in_view = app.select(|state| state.saved.clone().filter(|_| state.view != View::Experiments));
    let rows = Latest { value: memo(move || comparison.get().map(|it| it.table)), stale: chart.stale };
    let chosen = memo(move || {
        let file = in_view.get()?;
        comparison.with(|it| it.as_ref()?.files.iter().position(|own| *own == file))
    });
    let heading = Callback::new(move |(nth, name): (usize, String)| {
        let file = comparison.with(|it| it.as_ref()?.files.get(nth).cloned());
        let link = |file: FileRef| {
            let title = format!("Open {}", file.name);
            let open = move |_| app.act(|session| session.show_run(file.clone()));
            view! { <button type="button" class="link" title=title on:click=open>{name}</button> }
        };
        file.map(link).into_any()
    });
    view! {
        <Show when=chart.is_there()>
            <section class="card">
                <div class="heading">
                    <h2>"Quantized models"</h2>
                    <p class="hint">{move || comparison.get().map(|it| it.summary)} " A name opens its run."</p>
                </div>
                <Table label="Quantized models" rows heading chosen />
                <Figure title="What quantizing costs each" chart>"Each against its own float model, with the 95% interval."</Figure>
            </section>
        </Show>
    }
    .into_any()
}
