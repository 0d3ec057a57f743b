//! The images whose answer changed, and the confusion matrix.

use clipscope_experiment::{Answer, Change, ChangedAnswer, words::count};
use clipscope_web::{figures::accuracy, protocol::ToWorker};
use leptos::prelude::*;

use super::trace::Arithmetic;
use crate::{
    app::app,
    figure::Figure,
    memo::memo,
    picture::Painted,
    widgets::{Button, Choices, Segments},
};

const PAGE: usize = 12;

#[component]
pub(crate) fn Images() -> impl IntoView {
    let app = app();
    let (change, chosen) = (app.select(|state| state.change), app.select(|state| state.image));
    let changed = app.latest(|report| Some(report.analyses.answers.as_ref()?.changed.clone()));
    let of_kind = move |kind: Change| {
        changed.value.get().into_iter().flatten().filter(move |answer| answer.change == kind)
    };
    let kinds = move || {
        let named =
            [(Change::Broken, "Now wrong"), (Change::Fixed, "Now right"), (Change::Other, "Still wrong")];
        let tally =
            |kind| changed.value.with(Option::is_some).then(|| format!(" {}", count(of_kind(kind).count())));
        named.map(|(kind, name)| (kind, format!("{name}{}", tally(kind).unwrap_or_default()))).to_vec()
    };
    let kinds =
        Choices::live(kinds, move || change.get(), move |kind| app.change(|state| state.change = kind));

    let listed = memo(move || of_kind(change.get()).collect::<Vec<_>>());
    let start = RwSignal::new(0);
    Effect::new(move || listed.with(|_| start.set(0)));
    let page = memo(move || listed.get().into_iter().skip(start.get()).take(PAGE).collect::<Vec<_>>());
    let data = app.latest(|report| Some(report.data.clone()));
    Effect::new(move || {
        data.value.track();
        app.send(
            &ToWorker::Pictures(page.get().iter().map(|answer| answer.image).chain([chosen.get()]).collect()),
            &[],
        );
    });

    let classes = memo(move || data.value.get().map(|data| data.class_names).unwrap_or_default());
    let tile = move |answer: ChangedAnswer| {
        let ChangedAnswer { image, label, float, quantized, .. } = answer;
        view! {
            <li>
                <button type="button" aria-pressed=move || (chosen.get() == image).to_string() on:click=move |_| app.change(|state| state.image = image)>
                    <Thumbnail image=Signal::stored(image) />
                    <span>
                        <strong>{class_name(classes, label)}</strong>
                        <span>"float: " {answer_text(classes, float)}</span>
                        <span>"integer: " {answer_text(classes, quantized)}</span>
                    </span>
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
                <p>"Each shows its true class, then both models' answers and how sure they were. Pick one to follow its arithmetic below."</p>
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
        <Arithmetic classes />
        <section class="card matrix">
            <Figure title="Confusion matrix" chart=app.latest(accuracy::confusion)>
                "Each row is a true class; the stronger a square's colour, the more often the integer model makes that mistake."
            </Figure>
        </section>
    }
}

pub(super) fn class_name(classes: Memo<Vec<String>>, class: u32) -> String {
    let name =
        classes.with(|classes| classes.get(class as usize).cloned()).unwrap_or_else(|| class.to_string());
    // A bare number would read as a part of the confidence after it.
    if name.parse::<u32>().is_ok() { format!("class {name}") } else { name }
}

pub(super) fn answer_text(classes: Memo<Vec<String>>, answer: Answer) -> String {
    format!("{} {:.0}%", class_name(classes, answer.class), 100.0 * answer.confidence)
}

#[component]
pub(super) fn Thumbnail(image: Signal<usize>) -> impl IntoView {
    let pictures = app().pictures;
    let picture = memo(move || {
        pictures.with(|pictures| pictures.iter().find(|picture| picture.index == image.get()).cloned())
    });
    view! { <Painted picture label=Signal::derive(move || format!("Image {}", image.get())) /> }
}
