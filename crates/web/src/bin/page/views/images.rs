//! The images whose answer changed, and the confusion matrix.

use clipscope_experiment::{Change, ChangedAnswer, words::count};
use clipscope_web::figures::accuracy;
use leptos::prelude::*;

use super::{
    saved::Needs,
    test_image::{Outcomes, Thumbnail},
    trace::Arithmetic,
};
use crate::{
    app::app,
    figure::Figure,
    memo::memo,
    widgets::{Button, Choices, Segments},
};

const PAGE: usize = 12;

#[component]
pub(crate) fn Images() -> impl IntoView {
    let (app, is_saved, is_labelled) = (app(), app().shows_saved(), is_labelled());
    let reading = move || match is_labelled.get() {
        true => {
            "Each row is a true class; the stronger a square's colour, the more often the integer model makes that mistake."
        }
        false => {
            "Each row is an answer of the float model; the stronger a square's colour, the more often the integer model gives that other one."
        }
    };
    let has_answers =
        memo(move || !is_saved.get() || app.report().is_some_and(|it| it.analyses.answers.is_some()));
    let gives_classes = memo(move || app.report().is_none_or(|report| report.gives_classes()));
    let none = || view! { <section class="card"><p class="hint">"This model gives no classes. The Outputs tab shows what quantizing does to it."</p></section> };
    view! {<Show when=move || gives_classes.get() fallback=none>
        <Needs has=|it| it.answers.is_some() what="the answers that changed" flag="--answers"><Gallery /></Needs>
        <Needs has=|it| it.trace.is_some() what="an image's arithmetic" flag="--trace IMAGE"><Arithmetic /></Needs>
        <Show when=move || has_answers.get()>
            <section class="card matrix"><Figure title="Confusion matrix" chart=app.latest(accuracy::confusion)>{reading}</Figure></section>
        </Show>
    </Show>}
}

fn is_labelled() -> Memo<bool> {
    let app = app();
    memo(move || app.report().is_none_or(|report| report.data.labelled))
}

#[component]
fn Gallery() -> impl IntoView {
    let (app, is_saved, is_labelled) = (app(), app().shows_saved(), is_labelled());
    let (asked, chosen) = (app.select(|state| state.change), app.select(|state| state.image));
    // Without labels the float model's answers stand in for them, so every change is of this kind.
    let change = memo(move || if is_labelled.get() { asked.get() } else { Change::Broken });
    let changed = app.latest(|report| Some(report.analyses.answers.as_ref()?.changed.clone()));
    let of_kind = move |kind: Change| {
        changed.value.get().into_iter().flatten().filter(move |answer| answer.change == kind)
    };
    let kinds = move || {
        let named =
            [(Change::Broken, "Now wrong"), (Change::Fixed, "Now right"), (Change::Other, "Still wrong")];
        let tally =
            |kind| changed.value.with(Option::is_some).then(|| format!(" {}", count(of_kind(kind).count())));
        let named = if is_labelled.get() { &named[..] } else { &[(Change::Broken, "Changed")] };
        named
            .iter()
            .map(|&(kind, name)| (kind, format!("{name}{}", tally(kind).unwrap_or_default())))
            .collect()
    };
    let kinds =
        Choices::live(kinds, move || change.get(), move |kind| app.change(|state| state.change = kind));

    let listed = memo(move || of_kind(change.get()).collect::<Vec<_>>());
    let start = RwSignal::new(0);
    Effect::new(move || listed.with(|_| start.set(0)));
    let page = memo(move || listed.get().into_iter().skip(start.get()).take(PAGE).collect::<Vec<_>>());
    let tile = move |answer: ChangedAnswer| {
        let ChangedAnswer { image, label, float, quantized, .. } = answer;
        let pick = move |_| {
            if !is_saved.get_untracked() {
                app.change(|state| state.image = image);
            }
        };
        view! {
            <li>
                <button type="button" class:inert=is_saved aria-pressed=move || (chosen.get() == image && !is_saved.get()).to_string() on:click=pick>
                    <Thumbnail image=Signal::stored(image) />
                    <span><Outcomes image label float quantized /></span>
                </button>
            </li>
        }
    };
    let on_last_page = move || listed.with(Vec::len) <= start.get() + PAGE;
    let position = move || match listed.with(Vec::len) {
        0 => "None".to_owned(),
        total => format!("{} to {} of {}", start.get() + 1, (start.get() + PAGE).min(total), count(total)),
    };
    view! {
        <div class="intro">
            <div>
                <h2>"Answers that changed"</h2>
                <p>
                    "Each shows " {move || is_labelled.get().then_some("its true class, then ")} "both models' answers and how sure they were. "
                    {move || if is_saved.get() { "A saved run holds no images." } else { "Pick one to follow its arithmetic below." }}
                </p>
            </div>
        </div>
        <section class="card">
            <div class="toolbar">
                <Segments label="Changed answers" choices=kinds />
                <div class="together pager">
                    <span class="hint">{position}</span>
                    <Button name="Previous" unavailable=Signal::derive(move || start.get() == 0) press=move || start.update(|start| *start -= PAGE) />
                    <Button name="Next" unavailable=Signal::derive(on_last_page) press=move || start.update(|start| *start += PAGE) />
                </div>
            </div>
            <ul class="gallery" class:stale=changed.stale>{move || page.get().into_iter().map(tile).collect_view()}</ul>
        </section>
    }
}
