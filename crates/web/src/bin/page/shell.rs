//! What surrounds every view: the bar, the navigation and the credits.

use std::time::Duration;

use clipscope_experiment::Report;
use clipscope_model::Runtime;
use clipscope_web::{describe, link::View, protocol::Source};
use leptos::{ev, prelude::*};

use crate::{
    app::{App, app},
    browser,
    controls::ModelControls,
    hub::{Downloading, Hub},
    library::{Library, Part, library},
    messages::Messages,
    picking,
    rest::fetch_rest,
    tooltip::TooltipLayer,
    views,
    widgets::Link,
};

const TABS: [(View, &str); 10] = [
    (View::Clips, "Clips"),
    (View::Map, "Map"),
    (View::Inspect, "Inspect"),
    (View::Steps, "Steps"),
    (View::Bits, "Bits"),
    (View::Blame, "Blame"),
    (View::Size, "Size"),
    (View::Images, "Images"),
    (View::Outputs, "Outputs"),
    (View::Speed, "Speed"),
];

#[component]
pub(crate) fn Shell() -> impl IntoView {
    let app = App::start();
    let library = Library::start(app, || Box::pin(async { fetch_rest().await.ok() }));
    Hub::start();
    let (view, section) = (app.select(|state| state.view), app.select(|state| section_of(state.view)));
    window_event_listener(ev::dragover, |event| event.prevent_default());
    window_event_listener(ev::drop, move |event| {
        event.prevent_default();
        let Some(dropped) = event.data_transfer().map(|transfer| picking::dropped(&transfer)) else { return };
        let source = Source::Dropped(view.get_untracked());
        library.read(async move {
            match dropped.await {
                Ok(files) if files.is_empty() => {}
                Ok(files) => app.open(source, files),
                Err(cause) => app.act(|session| session.say(cause)),
            }
        });
    });
    let (is_saved, is_busy) = (app.shows_saved(), app.watch(|session| session.progress().is_some()));
    let can_compare = app.watch(|session| {
        session.state().saved.is_some()
            && (session.documents().runs.len() > 1 || session.state().view == View::Compare)
    });
    let panel = move || match view.get() {
        View::Clips | View::Path | View::Lab | View::Experiments => views::Clips().into_any(),
        other => library.draw(Part::View(other)),
    };
    let quantize = move || {
        let link = move |(tab, name)| view! { <ViewLink view=tab name current=Signal::derive(move || view.get() == tab) /> };
        let has = app
            .latest(|report| {
                Some([
                    report.gives_classes(),
                    report.coverage.is_some() || !report.gives_classes() || report.run.outputs.len() > 1,
                    !report.model.is_quantized,
                ])
                .filter(|_| report.is_scored())
            })
            .value;
        let tab = move |(tab, name)| {
            let suits = move || match (tab, has.get().unwrap_or([true, false, true])) {
                (View::Images, [suits, ..])
                | (View::Outputs, [_, suits, _])
                | (View::Steps | View::Bits | View::Blame | View::Size, [.., suits]) => {
                    suits || view.get() == tab
                }
                _ => true,
            };
            view! { <Show when=suits>{link((tab, name))}</Show> }
        };
        let tabs =
            view! { {TABS.map(tab)} {move || can_compare.get().then(|| link((View::Compare, "Compare")))} };
        let is_comparing = app.select(|state| state.view == View::Compare);
        let lead = move || {
            if is_comparing.get() {
                library.draw(Part::CompareHeadline)
            } else {
                view! { <views::Headline /> }.into_any()
            }
        };
        let controls =
            move || if is_saved.get() { library.draw(Part::SavedRun) } else { ModelControls().into_any() };
        view! {
            <section class="lead" aria-label="Result"><Later>{lead}</Later></section>
            <section class="controls" aria-label="Settings"><Later>{controls}</Later></section>
            <div class="panel"><nav class="tabs" aria-label="Analyses">{tabs}</nav>{panel}</div>
        }
    };
    view! {
        <Bar section />
        <main aria-busy=move || (is_busy.get() || library.is_reading()).to_string()>
            {move || match section.get() {
                other @ (View::Path | View::Lab | View::Experiments) => library.draw(Part::View(other)),
                _ => quantize().into_any(),
            }}
        </main>
        <footer>
            "OCTAV is from Sakr et al., “Optimal Clipping and Magnitude-aware Differentiation for Improved \
             Quantization-aware Training”, ICML 2022. Fashion-MNIST is by Xiao, Rasul and Vollgraf, Zalando Research ("
            <a href="data/fashion-mnist/LICENSE.txt">"MIT licence"</a>
            "). " {move || match section.get() {
                View::Experiments => "Our bundled runs were made with the clipscope command, on a JPEG copy of CIFAR-10 (Krizhevsky, Nair and Hinton) and on questions of SQuAD (Rajpurkar et al.) from XQuAD (Artetxe, Ruder and Yogatama).",
                View::Clips if is_saved.get() => "Every figure here is from your saved run.",
                _ => "Every figure here is computed in your browser.",
            }}
        </footer>
        <TooltipLayer />
        <span id="probe" hidden></span>
    }
}

/// Returns the view that stands for a view's part of the page.
fn section_of(view: View) -> View {
    if view.is_of_a_model() && view != View::Path { View::Clips } else { view }
}

/// Builds its children in a task of their own. WASM is compiled as it first runs, which makes a first view slow.
#[component]
fn Later(children: ChildrenFn) -> impl IntoView {
    let ready = RwSignal::new(false);
    set_timeout(move || _ = ready.try_set(true), Duration::ZERO);
    move || ready.get().then(|| untrack(|| children()))
}

#[component]
fn Bar(section: Memo<View>) -> impl IntoView {
    let app = app();
    let is_in = move |view: View| Signal::derive(move || section.get() == view);
    let library = library();
    let save_as =
        move |name: String, report| library.with_rest(move |rest| (rest.save_report)(&name, report));
    let save = move |_| match (
        section.get_untracked(),
        app.lab_outcome.get_untracked(),
        app.outcome.get_untracked(),
    ) {
        (View::Lab, Some(outcome), _) => {
            save_as("clipscope-clip.json".into(), Report::Clip(Box::new((*outcome.report).clone())))
        }
        (View::Clips | View::Path, _, Some(outcome)) => {
            let name = describe::file_stem(&outcome.report) + ".json";
            save_as(name, Report::Quantize(Box::new((*outcome.report).clone())))
        }
        _ => {}
    };
    let (progress, is_saved) = (app.watch(|session| session.progress()), app.shows_saved());
    let format = app.select(|state| match state.settings.target {
        Runtime::Litert => "LiteRT",
        Runtime::C => "C",
        _ => "ONNX",
    });
    let stage = move || {
        progress
            .get()
            .map(|it| it.stage)
            .or(library.is_reading().then(|| "Reading".into()))
            .map(|stage| stage + "…")
    };
    let share =
        move || progress.get().map_or(0.0, |progress| progress.done as f64 / progress.total.max(1) as f64);
    view! {
        <header>
            <div class="bar">
                <span class="brand"><img src="icon.svg" alt="" width="24" height="24" /><span>"Clipscope"</span></span>
                <nav aria-label="Views">
                    <ViewLink view=View::Clips name="Quantize" current=is_in(View::Clips) />
                    <ViewLink view=View::Path name="Your model" current=is_in(View::Path) />
                    <ViewLink view=View::Lab name="Tensor lab" current=is_in(View::Lab) />
                    <ViewLink view=View::Experiments name="Experiments" current=is_in(View::Experiments) />
                </nav>
                <span class="stage">{stage}</span>
                <Show when=move || section.get() != View::Experiments>
                    <button type="button" class="button" on:click=save disabled=move || !app.status.get().can_save>
                        <span><span class="roomy">"Export "</span>"JSON"</span>
                    </button>
                </Show>
                <Show when=move || section.get() == View::Clips && !is_saved.get()>
                    <button type="button" class="button primary" on:click=move |_| app.act(|session| session.export()) disabled=move || !app.status.get().can_export>
                        <span><span class="roomy">"Download "</span>{format}</span>
                    </button>
                </Show>
                <button type="button" class="button theme" aria-label="Switch between light and dark" on:click=|_| browser::toggle_theme()></button>
            </div>
            <div class="progress" style:scale=move || format!("{} 1", share())></div>
            <Downloading />
            <Messages />
        </header>
    }
}

#[component]
fn ViewLink(view: View, name: &'static str, current: Signal<bool>) -> impl IntoView {
    view! { <Link name to=move |state| state.go_to(view) current /> }
}
