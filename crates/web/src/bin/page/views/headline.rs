//! The result in a sentence and three figures.

use std::sync::Arc;

use clipscope_experiment::{QuantizeReport, Run, words::*};
use clipscope_quant::Method;
use clipscope_web::{chart::Ink, figures::ink_of, prose};
use leptos::prelude::*;

use crate::{
    app::app,
    memo::memo,
    tooltip::{Term, meaning},
    widgets::notes,
};

#[component]
pub(crate) fn Headline() -> impl IntoView {
    let app = app();
    let scored = app.keep(move || app.report.get().filter(|report| report.run.score.samples > 0));
    let text = move |words: fn(&QuantizeReport) -> String| {
        memo(move || scored.value.get().map(|report| words(&report)))
    };
    let headline = text(prose::headline);
    let gain =
        text(|report| report.baseline.as_ref().map(|baseline| interval(baseline.gain)).unwrap_or_default());
    let subject = text(|report| {
        let (model, data) = (&report.model, &report.data);
        format!(
            " Here {} ({} weights) is calibrated on {} images, then runs in integers on {} others from {}.",
            model.name,
            count(model.weights),
            count(data.calibration),
            count(data.scored),
            data.name
        )
    });
    let method =
        |method: Method, word: &'static str| view! { <Term word meaning=prose::method_meaning(method) /> };
    view! {
        <h1 class:stale=scored.stale>{move || headline.get().unwrap_or("Quantizing a network in your browser…".into())}</h1>
        <p class="lede">
            "Quantization swaps a network's floats for small integers, and each tensor needs a "
            <Term word="clip" meaning=meaning::CLIP /> ". " {method(Method::Max, "Max-scaling")}
            " reaches for the largest value; " {method(Method::Octav, "OCTAV")}
            " gives up a few outliers to round the rest more finely." {subject}
        </p>
        <div class="cards" class:stale=scored.stale>
            <Card report=scored.value run=|_| None />
            <Card report=scored.value run=|report| report.baseline.as_ref().map(|baseline| &baseline.run) />
            <Card report=scored.value run=|report| Some(&report.run) />
        </div>
        <p class="verdict" class:stale=scored.stale class:invisible=move || gain.with(Option::is_none)>
            {text(prose::verdict)} " (" <Term word="95% interval" meaning=meaning::INTERVAL /> " " {gain} ")."
        </p>
        {move || app.report.get().map(|report| notes(&report.notes))}
    }
}

/// A run's figures, or the float model's where `run` finds none.
#[component]
fn Card(
    report: Memo<Option<Arc<QuantizeReport>>>,
    run: fn(&QuantizeReport) -> Option<&Run>,
) -> impl IntoView {
    let text = move |words: fn(&QuantizeReport, Option<&Run>) -> String| {
        memo(move || report.get().map_or("–".into(), |report| words(&report, run(&report))))
    };
    let name = text(|report, run| match run {
        Some(run) if std::ptr::eq(run, &report.run) => prose::run_name(report),
        Some(run) => prose::method_name(run.method),
        None => "Float".into(),
    });
    let method = memo(move || report.get().map(|report| run(&report).map(|run| run.method)));
    let meaning = move || method.get().flatten().map_or(meaning::FLOAT, prose::method_meaning);
    let ink = move || {
        let ink = report.get().and_then(|report| Some(ink_of(&report, run(&report)?)));
        format!("--ink:var({})", ink.unwrap_or(Ink::Bars).variable())
    };
    let change = text(|_, run| run.map(|run| points(run.score.against_float.estimate)).unwrap_or_default());
    let range = text(|_, run| run.map(|run| interval(run.score.against_float)).unwrap_or_default());
    let agreement = text(|_, run| run.map(|run| percent(run.score.agreement)).unwrap_or_default());
    let absent = move || method.get().flatten().is_none();
    view! {
        <div class="card score" style=ink>
            <h2>{move || view! { <Term word=name.get() meaning=meaning() /> }}</h2>
            <p class="accuracy">{text(|report, run| percent(run.map_or(report.float_accuracy, |run| run.score.accuracy)))}</p>
            <p class="samples">{text(|report, _| format!("correct, of {} images", count(report.run.score.samples)))}</p>
            <dl>
                <div><dt>"Weights"</dt><dd>{text(|report, run| bytes(run.map_or(4 * report.model.weights, |run| run.weight_bytes)))}</dd></div>
                <div class:invisible=absent><dt><Term word="Agreement" meaning=meaning::AGREEMENT /></dt><dd>{agreement}</dd></div>
                <div class:invisible=absent>
                    <dt><Term word="Against float" meaning=meaning::POINTS /></dt>
                    <dd>{change} " " <small>"(" {range} ")"</small></dd>
                </div>
            </dl>
        </div>
    }
    .into_any()
}
