//! What surrounds every view: the bar, the messages, the navigation and the credits.

use std::time::Duration;

use clipscope_experiment::Report;
use clipscope_model::Question;
use clipscope_web::{
    link::{State, View},
    protocol::{Names, Refusal, Source},
};
use leptos::{ev, prelude::*};
use web_sys::MouseEvent;

use crate::{
    app::{App, app},
    browser,
    controls::ModelControls,
    library::{self, Library},
    memo::memo,
    picking::{self, Picked},
    question,
    tooltip::TooltipLayer,
    views,
};

const TABS: [(View, &str); 6] = [
    (View::Clips, "Clips"),
    (View::Inspect, "Inspect"),
    (View::Bits, "Bits"),
    (View::Blame, "Blame"),
    (View::Images, "Images"),
    (View::Speed, "Speed"),
];

#[component]
pub(crate) fn Shell() -> impl IntoView {
    let app = App::start();
    let library = Library::start(app);
    let (view, section) = (app.select(|state| state.view), app.select(|state| section_of(state.view)));
    window_event_listener(ev::dragover, |event| event.prevent_default());
    window_event_listener(ev::drop, move |event| {
        event.prevent_default();
        let Some(dropped) = event.data_transfer().map(|transfer| picking::dropped(&transfer)) else { return };
        wasm_bindgen_futures::spawn_local(async move {
            match dropped.await {
                Ok(files) if files.is_empty() => {}
                Ok(files) => receive(app, library, section.get_untracked(), files).await,
                Err(message) => app.refusal.set(Some(message.into())),
            }
        });
    });
    let panel = move || match view.get() {
        View::Clips | View::Lab | View::Experiments => views::Clips().into_any(),
        View::Inspect => views::Inspect().into_any(),
        View::Bits => views::Widths().into_any(),
        View::Blame => views::Blame().into_any(),
        View::Images => views::Images().into_any(),
        View::Speed => views::Speed().into_any(),
    };
    let quantize = move || {
        let tabs = TABS.map(|(tab, name)| view! { <ViewLink view=tab name current=Signal::derive(move || view.get() == tab) /> });
        view! {
            <section class="lead" aria-label="Result"><Later><views::Headline /></Later></section>
            <section class="controls" aria-label="Settings"><Later><ModelControls /></Later></section>
            <div class="panel"><nav class="tabs" aria-label="Analyses">{tabs}</nav>{panel}</div>
        }
    };
    view! {
        <Bar section />
        <main aria-busy=move || (app.progress.with(Option::is_some) || library.is_reading()).to_string()>
            {move || match section.get() {
                View::Lab => views::Lab().into_any(),
                View::Experiments => views::Experiments().into_any(),
                _ => quantize().into_any(),
            }}
        </main>
        <footer>
            "OCTAV is from Sakr et al., “Optimal Clipping and Magnitude-aware Differentiation for Improved \
             Quantization-aware Training”, ICML 2022. Fashion-MNIST is by Xiao, Rasul and Vollgraf, Zalando Research ("
            <a href="data/fashion-mnist/LICENSE.txt">"MIT licence"</a>
            "). " {move || match section.get() {
                View::Experiments => "Our bundled runs were made with the clipscope command, on a JPEG copy of CIFAR-10 (Krizhevsky, Nair and Hinton) and on questions of SQuAD (Rajpurkar et al.) from XQuAD (Artetxe, Ruder and Yogatama).",
                _ => "Every figure here is computed in your browser.",
            }}
        </footer>
        <TooltipLayer />
        <span id="probe" hidden></span>
    }
}

/// The view that stands for a view's part of the page.
fn section_of(view: View) -> View {
    if TABS.iter().any(|tab| tab.0 == view) { View::Clips } else { view }
}

/// Experiments open wherever they are dropped. A run's folder is a model too, except in the Experiments view.
async fn receive(app: App, library: Library, section: View, mut files: Vec<Picked>) {
    let mut runs = Vec::new();
    for picked in files.iter().filter(|picked| picked.file.name() == "experiment.json") {
        runs.extend(library::is_experiment(picked).await.then(|| picked.clone()));
    }
    if section == View::Experiments && files.iter().any(library::is_json) {
        files.retain(library::is_json);
        library.open(files);
    } else if files.iter().all(library::is_json) && library::is_experiment(&files[0]).await {
        library.open(files);
    } else if runs.len() > 1 {
        library.open(runs);
    } else {
        if !runs.is_empty() {
            library.open_behind(runs);
        }
        app.open(if section == View::Lab { Source::TensorFile } else { Source::DroppedFiles }, &files);
    }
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
    let export = move |_| match (
        section.get_untracked(),
        app.lab_report.get_untracked(),
        app.report.get_untracked(),
    ) {
        (View::Lab, Some(report), _) => {
            browser::save_report("clipscope-clip.json", Report::Clip(Box::new((*report).clone())))
        }
        (View::Clips, _, Some(report)) => {
            browser::save_report("clipscope-quantize.json", Report::Quantize(Box::new((*report).clone())))
        }
        _ => {}
    };
    let stage = move || app.progress.get().map(|progress| format!("{}…", progress.stage));
    let share = move || {
        app.progress.get().map_or(0.0, |progress| progress.done as f64 / progress.total.max(1) as f64)
    };
    view! {
        <header>
            <div class="bar">
                <span class="brand"><img src="icon.svg" alt="" width="24" height="24" /><span>"Clipscope"</span></span>
                <nav aria-label="Views">
                    <ViewLink view=View::Clips name="Quantize" current=is_in(View::Clips) />
                    <ViewLink view=View::Lab name="Tensor lab" current=is_in(View::Lab) />
                    <ViewLink view=View::Experiments name="Experiments" current=is_in(View::Experiments) />
                </nav>
                <span class="stage">{stage}</span>
                <Show when=move || section.get() != View::Experiments>
                    <button type="button" class="button" on:click=export disabled=move || !app.complete.get()>
                        <span><span class="roomy">"Export "</span>"JSON"</span>
                    </button>
                </Show>
                <Show when=move || section.get() == View::Clips>
                    <button type="button" class="button primary" on:click=move |_| app.export() disabled=move || !app.complete.get()>
                        <span><span class="roomy">"Download "</span>"ONNX"</span>
                    </button>
                </Show>
                <button type="button" class="button theme" aria-label="Switch between light and dark" on:click=|_| browser::toggle_theme()></button>
            </div>
            <div class="progress" style:scale=move || format!("{} 1", share())></div>
            <Messages />
        </header>
    }
}

#[component]
fn Messages() -> impl IntoView {
    let app = app();
    let kept = move || if app.device().is_some() { " The last result is still shown." } else { "" };
    let reset = move |_| {
        let in_view = app
            .report
            .get_untracked()
            .map(|report| Names { model: report.model.name.clone(), data: report.data.name.clone() });
        app.change(|state| {
            let State { view, device, limit, .. } = *state;
            *state = State { view, device, limit, ..State::default() };
            state.switch_to(in_view.unwrap_or_default(), app.working_setup.get_value());
        });
        browser::focus_current_tab();
    };
    let refusal = move |Refusal { question, is_pending, export_lines }| {
        view! {
            <div class="refusal">
                <p class="message">{question.cause} <button type="button" class="button" on:click=move |_| app.refusal.set(None)>"Dismiss"</button></p>
                {question::answers(question.answers, is_pending)}
                {export_lines.map(|lines| view! { <pre tabindex="0" role="group" aria-label="Python that exports the model">{lines}</pre> })}
            </div>
        }
    };
    let failure = move |Question { cause, answers, .. }| {
        view! {
            <div class="refusal">
                <p class="message">{cause} {kept} <button type="button" class="button" on:click=reset>"Reset the settings"</button></p>
                {question::answers(answers, false)}
            </div>
        }
    };
    let lost = memo(move || app.device()?.failure);
    view! {
        <div role="alert">
            {move || app.refusal.get().map(refusal)}
            {move || app.failure.get().map(failure)}
            {move || app.complaint.get().map(|complaint| view! { <p class="message">{complaint}</p> })}
            {move || lost.get().map(|cause| view! { <p class="message">{format!("The CPU has taken over, because {cause}.")}</p> })}
        </div>
    }
}

/// A real link, so that it also opens in a new tab.
#[component]
fn ViewLink(view: View, name: &'static str, current: Signal<bool>) -> impl IntoView {
    let app = app();
    let href = app.select(move |state| format!("./{}", State { view, ..state.clone() }.to_query()));
    let follow = move |event: MouseEvent| {
        if !(event.ctrl_key() || event.meta_key() || event.shift_key()) {
            event.prevent_default();
            app.change(|state| state.view = view);
        }
    };
    view! { <a href=href aria-current=move || current.get().then_some("page") on:click=follow>{name}</a> }
}
