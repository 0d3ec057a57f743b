//! The result in a sentence and three figures.

use std::sync::Arc;

use clipscope_experiment::{OutputReport, QuantizeReport, Run, words::*};
use clipscope_model::{Note, Rounding};
use clipscope_quant::Method;
use clipscope_web::{
    chart::Ink,
    figures::ink_of,
    inputs::BUILT_IN_MODELS,
    link::{EXAMPLES, PathStep, State, View},
    prose,
};
use leptos::prelude::*;

use super::{command::Command, device_line};
use crate::{
    app::app,
    library::library,
    memo::memo,
    tooltip::{Term, meaning},
    widgets::{Link, notes},
};

#[component]
pub(crate) fn Headline(
    /// This offers the model's file. The command that is shown then saves it too.
    #[prop(optional)]
    children: Option<Children>,
) -> impl IntoView {
    let (app, saves) = (app(), children.is_some());
    let scored =
        app.keep(app.outcome, |outcome| (outcome.report.run.score.samples > 0).then(|| outcome.clone()));
    let report = memo(move || scored.value.get().map(|outcome| outcome.report.clone()));
    let text =
        move |words: fn(&QuantizeReport) -> String| memo(move || report.get().map(|report| words(&report)));
    let command = memo(move || {
        scored.value.get().and_then(|it| if saves { it.saving_command() } else { it.command() })
    });
    let library = library();
    let save_report = move |_| {
        if let Some(outcome) = app.outcome.get_untracked() {
            library.with_rest(move |rest| (rest.save_html)(&outcome));
        }
    };
    let absence = app.watch(|session| match session.failure() {
        Some(failure) if failure.awaits_files => "Waiting for your files.",
        Some(_) if session.has_stopped() => "The computing has stopped.",
        Some(_) => "These settings give no result.",
        None => "Quantizing a network in your browser…",
    });
    let has_baseline =
        memo(move || report.with(|report| report.as_ref().is_none_or(|it| it.baseline.is_some())));
    let is_fixed = app.is_fixed();
    let headline = text(prose::headline);
    let gain =
        text(|report| report.baseline.as_ref().map(|baseline| interval(baseline.gain)).unwrap_or_default());
    let subject = text(|report| {
        let (model, data) = (&report.model, &report.data);
        let samples = |number| plural(number, report.sample_noun());
        let work = match model.is_quantized {
            true => format!("runs with its own codes on {}", samples(data.scored_samples)),
            false => format!(
                "is calibrated on {}, then runs in integers on {} others",
                samples(data.calibration_samples),
                count(data.scored_samples)
            ),
        };
        format!(" Here {} ({} weights) {work} from {}.", model.name, count(model.weights), data.name)
    });
    let correction = text(|report| report.bias_correction.as_ref().map(bias_effect).unwrap_or_default());
    let outputs = text(|report| {
        let outputs = OutputReport::listed(&report.run.outputs).filter(|_| report.gives_classes());
        outputs.map(|outputs| format!("under {}: {outputs}", prose::run_name(report))).unwrap_or_default()
    });
    let remarks = memo(move || Some(report.get()?.notes.clone()));
    let method =
        |method: Method, word: &'static str| view! { <Term word meaning=prose::method_meaning(method) /> };
    view! {
        <h1 class:stale=scored.stale>{move || headline.get().unwrap_or(absence.get().into())}</h1>
        <p class="lede">
            "Quantization swaps a network's floats for small integers, and each tensor needs a "
            <Term word="clip" meaning=meaning::CLIP /> "."
            <span hidden=move || saves || is_fixed.get()>
                " " {method(Method::Max, "Max-scaling")} " reaches for the largest value; " {method(Method::Octav, "OCTAV")}
                " gives up a few outliers to round the rest more finely."
            </span>
            {subject}
        </p>
        <div class="cards" class:stale=scored.stale>
            <Card report run=|_| None />
            <Show when=move || has_baseline.get()>
                <Card report run=|report| report.baseline.as_ref().map(|baseline| &baseline.run) />
            </Show>
            <Card report run=|report| Some(&report.run) />
        </div>
        {children.map(|children| children())}
        <Show when=move || has_baseline.get()>
            <p class="verdict" class:stale=scored.stale class:invisible=move || gain.with(Option::is_none)>
                {text(prose::verdict)} " (" <Term word="95% interval" meaning=meaning::INTERVAL /> " " {gain} ")."
            </p>
        </Show>
        {move || report.get().and_then(|report| prose::steps_taken(&report)).map(|steps| view! {
            <p class="verdict" id="steps" class:stale=scored.stale>{steps}</p>
        })}
        <KeptCodes />
        {move || correction.get().filter(|effect| !effect.is_empty()).map(|effect| view! {
            <p class="verdict" class:stale=scored.stale><Term word="Bias correction" meaning=meaning::BIAS /> ": " {effect} "."</p>
        })}
        {move || outputs.get().filter(|outputs| !outputs.is_empty()).map(|outputs| view! {
            <p class="verdict" id="outputs" class:stale=scored.stale>"Signal to noise in each output " {outputs} "."</p>
        })}
        {move || report.get().and_then(|report| Some(report.coverage.as_ref()?.words())).map(|shares| view! {
            <p class="verdict" id="coverage" class:stale=scored.stale>
                {shares} ". "
                <button type="button" class="link" on:click=move |_| app.change(|state| state.view = View::Outputs)>"See what stayed in float"</button>
            </p>
        })}
        <div class="origin" class:stale=scored.stale class:invisible=move || report.with(Option::is_none)>
            <p class="hint" id="device">{move || report.get().map(|report| device_line(&report.device))}</p>
            <button type="button" class="link hint" disabled=move || !app.status.get().can_save on:click=save_report>"Save a report"</button>
            <Command line=command starts_open=saves />
        </div>
        <Advice />
        {move || remarks.get().map(|remarks| notes(&remarks))}
        <Examples />
    }
}

/// Leads on from the built-in models.
#[component]
fn Examples() -> impl IntoView {
    let is_shown = app().select(|state| {
        state.inputs.model.is_built_in() && state.saved.is_none() && state.view != View::Path
    });
    let [first, second] = EXAMPLES.map(|(name, query)| {
        view! { <Link name to=move |state| *state = State { device: state.device, ..State::from_query(query).0 } /> }
    });
    view! {
        <p class="verdict" id="examples" hidden=move || !is_shown.get()>
            "Next, see " {first} " or " {second} ", or "
            <Link name="bring a model of your own" to=|state| (state.view, state.step) = (View::Path, PathStep::Open) /> "."
        </p>
    }
}

/// Offers to redo the rounding after a drag, which leaves it as it was.
#[component]
fn KeptCodes() -> impl IntoView {
    let app = app();
    let has_kept = app.select(|state| {
        let has_late_clips = state.settings.layers.values().any(|layer| layer.keep_codes);
        has_late_clips && state.settings.rounding == Rounding::Compensated && state.saved.is_none()
    });
    view! {
        <Show when=move || has_kept.get()>
            <p class="verdict">
                "The other weights keep the codes that they had before your clip. "
                <button type="button" class="link" on:click=move |_| app.change(State::redo_rounding)>"Redo the rounding"</button>
            </p>
        </Show>
    }
}

/// Gives advice only on the user's own model. The built-in ones are there to be pushed until they break.
#[component]
fn Advice() -> impl IntoView {
    let app = app();
    let advice = app.keep(app.outcome, |outcome| {
        let is_own = match outcome.asked() {
            Some((inputs, _)) => !inputs.model.is_built_in(),
            None => !BUILT_IN_MODELS.contains(&outcome.report.model.name.as_str()),
        };
        outcome.report.is_scored().then(|| if is_own { outcome.report.advice.clone() } else { Vec::new() })
    });
    let command = app.keep(app.outcome, |outcome| {
        let (report, setup) =
            (&outcome.report, outcome.asked().map(|(inputs, _)| inputs.setup.training_flags()));
        let files = [("init", report.model.name.clone()), ("data", report.data.name.clone())];
        report.is_scored().then(|| {
            report.distilling_command(&Vec::from_iter(files.into_iter().chain(setup.into_iter().flatten())))
        })
    });
    let is_saved = app.shows_saved();
    let item = move |Note { text, remedy, .. }: Note| {
        // The analyses that have no value to set are those of the Blame view.
        let (name, view) = match remedy.iter().all(|change| change.value.is_some()) {
            true => ("Try it", None),
            false => ("See the Blame view", Some(View::Blame)),
        };
        let has_remedy = !remedy.is_empty() && !is_saved.get();
        let press = move |_| {
            view.map_or_else(|| app.answer(&remedy, None), |view| app.change(|state| state.view = view))
        };
        view! { <li>{text} ". " {has_remedy.then(|| view! { <button type="button" class="link" disabled=advice.stale on:click=press>{name}</button> })}</li> }
    };
    move || {
        let items = advice.value.get().filter(|advice: &Vec<Note>| !advice.is_empty())?.into_iter().map(item);
        Some(
            view! { <aside class="advice" class:stale=advice.stale><h2>"What to try next"</h2><ul>{items.collect_view()}</ul>{command.value.get().flatten().map(|command| view! { <code>{command}</code> })}</aside> },
        )
    }
}

/// Shows a run's figures, or the float model's where `run` finds none.
#[component]
fn Card(
    report: Memo<Option<Arc<QuantizeReport>>>,
    run: fn(&QuantizeReport) -> Option<&Run>,
) -> impl IntoView {
    let text = move |words: fn(&QuantizeReport, Option<&Run>) -> String| {
        memo(move || report.get().map_or("–".into(), |report| words(&report, run(&report))))
    };
    let name = text(|report, run| run.map_or("Float".into(), |run| prose::name_of(report, run)));
    let method = memo(move || report.get().map(|report| run(&report).map(|run| run.method)));
    let meaning = move || method.get().flatten().map_or(meaning::FLOAT, prose::method_meaning);
    let ink = move || {
        let ink = report.get().and_then(|report| Some(ink_of(&report, run(&report)?)));
        format!("--ink:var({})", ink.unwrap_or(Ink::Bars).variable())
    };
    let change = text(|_, run| run.map(|run| estimate(run.score.against_float)).unwrap_or_default());
    let range = text(|_, run| run.map(|run| score_interval(run.score.against_float)).unwrap_or_default());
    let agreement = text(|_, run| run.and_then(|run| run.score.agreement).map(percent).unwrap_or_default());
    let samples = text(|report, run| {
        match (report.data.labelled, run, plural(report.run.score.samples, report.sample_noun())) {
            (true, _, samples) => format!("correct, of {samples}"),
            (false, Some(_), samples) if !report.gives_classes() => format!("signal to noise, on {samples}"),
            (false, Some(_), samples) => format!("agreement, on {samples}"),
            (false, None, samples) => format!("the reference, on {samples}"),
        }
    });
    let is_repeated = move || report.get().is_some_and(|report| !report.data.labelled);
    let is_ratio = move || report.get().is_some_and(|report| !report.gives_classes());
    let absent = move || method.get().flatten().is_none();
    view! {
        <div class="card score" style=ink>
            <h2>{move || view! { <Term word=name.get() meaning=meaning() /> }}</h2>
            <p class="accuracy">{text(|report, run| run.map_or(report.float_figure().map_or("Exact".into(), percent), |run| run.score.words()))}</p>
            <p class="samples">{samples}</p>
            <dl>
                <div><dt>"Weights"</dt><dd>{text(|report, run| bytes(run.map_or(4 * report.model.weights, |run| run.weight_bytes)))}</dd></div>
                <div class:invisible=absent hidden=is_repeated><dt><Term word="Agreement" meaning=meaning::AGREEMENT /></dt><dd>{agreement}</dd></div>
                <div class:invisible=absent hidden=is_ratio>
                    <dt><Term word="Against float" meaning=meaning::POINTS /></dt>
                    <dd>{change} " " <small>"(" {range} ")"</small></dd>
                </div>
                <Show when=is_ratio>
                    <div class:invisible=absent><dt><Term word="95% interval" meaning=meaning::INTERVAL /></dt><dd>{range}</dd></div>
                </Show>
            </dl>
        </div>
    }
    .into_any()
}
