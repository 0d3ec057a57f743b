//! Which layer loses most, settings for each, and widths for a size.

use clipscope_experiment::{Budget, OutputReport, QuantizeReport, Sensitivity, Widths, words::*};
use clipscope_model::Rounding;
use clipscope_web::{
    figures::{
        accuracy,
        layers::{self, Noise},
    },
    job_spec::JobSpec,
    prose,
    rows::{Rows, under},
};
use leptos::prelude::*;

use super::{layer_menus::layer_menus, layer_names, measured, of_images, saved::Needs};
use crate::{
    app::app,
    figure::Figure,
    memo::memo,
    tooltip::{Term, meaning},
    widgets::{Button, Field, Menu, NumberField, Table},
};

#[component]
pub(crate) fn Blame() -> impl IntoView {
    let (app, is_saved) = (app(), app().shows_saved());
    let culprit = app.latest(|report| {
        report
            .analyses
            .sensitivity
            .as_deref()
            .filter(|layers| layers.len() == report.run.layers.len())
            .map(prose::blame)
    });
    // A run that an earlier release saved has no such figures.
    let has_harm = app
        .latest(|report| Some(report.analyses.snr.as_ref()?.layers.iter().any(|it| it.output_db.is_some())));
    view! {
        <div class="intro">
            <div>
                <h2>"Which layer is to blame"</h2>
                <p>
                    "Each layer is quantized alone, then spared alone, with nearest rounding. "
                    <strong class:stale=culprit.stale>{culprit.value}</strong>
                </p>
            </div>
        </div>
        <Needs has=|it| it.sensitivity.is_some() what="each layer's sensitivity" flag="--sensitivity"><section class="card pair">
            <Figure title="Only this layer quantized" chart=app.latest(|report| accuracy::sensitivity(report, false))>
                "The further left, the more this layer costs on its own."
            </Figure>
            <Figure title="Only this layer spared" chart=app.latest(|report| accuracy::sensitivity(report, true))>
                "The further right, the more you win back by leaving it in float."
            </Figure>
        </section></Needs>
        <Needs has=|it| it.snr.is_some() what="each layer's noise" flag="--snr"><Show when=move || has_harm.value.get() != Some(false)><section class="card">
            <Figure title="Harm that each layer does" chart=app.latest(|report| layers::signal_to_noise(report, Noise::AtTheOutputs))>
                "The ratio at the model's outputs, with only this layer and the operators that it feeds quantized. The lowest are to blame."
            </Figure>
        </section></Show><section class="card pair">
            <Figure title="Noise that each layer adds" chart=app.latest(|report| layers::signal_to_noise(report, Noise::Own))>
                "The " <Term word="signal-to-noise ratio" meaning=meaning::SNR /> " of a layer quantized alone; higher is cleaner."
            </Figure>
            <Figure title="Noise so far" chart=app.latest(|report| layers::signal_to_noise(report, Noise::Accumulated))>
                "The same in the whole integer model, where a layer also inherits noise."
            </Figure>
        </section></Needs>
        {move || if is_saved.get() { SavedLayers().into_any() } else { LayerTable().into_any() }}
        <Needs has=|it| it.fit_size.is_some() what="a fit to a size" flag="--fit-size SIZE"><Fit /></Needs>
    }
}

#[component]
fn SavedLayers() -> impl IntoView {
    let rows = app().latest(|report| {
        let row = |layer: &Sensitivity| {
            let [only, spared] = [layer.only, layer.spared].map(|score| score.words());
            vec![
                layer.name.clone(),
                only,
                difference(layer.only.against_float),
                spared,
                difference(layer.recovered),
            ]
        };
        let header = [&of_images(report), "Quantized alone", "Against float", "Spared alone", "Recovered"];
        Some(under(&header, report.analyses.sensitivity.as_ref()?.iter().map(row)))
    });
    view! { <Show when=rows.is_there()><section class="card"><Table label="Each layer's sensitivity" rows /></section></Show> }
}

#[component]
fn LayerTable() -> impl IntoView {
    let (app, names) = (app(), layer_names());
    let scored =
        app.latest(|report| Some(format!("Each figure is the {}.", of_images(report).to_lowercase()))).value;
    let has_exceptions = app.select(|state| state.exceptions().next().is_some());
    view! {
        <section class="card">
            <div class="heading">
                <h3>"Settings for each layer"</h3>
                <span class="hint">"Widths apply to both methods; a method or a dragged clip, to the main one alone. " {scored}</span>
                <Button name="Reset all layers" unavailable=Signal::derive(move || !has_exceptions.get()) press=move || app.change(|state| state.settings.layers.clear()) />
            </div>
            <div class="scrolls" role="group" aria-label="Settings for each layer" tabindex="0">
                <table>
                    <thead>
                        <tr>
                            {["Layer", "Weights", "Quantized alone", "Spared alone", "Method", "Weight bits", "Activation bits"].map(|name| view! { <th scope="col">{name}</th> })}
                        </tr>
                    </thead>
                    <tbody><For each=move || names.get().into_iter().enumerate() key=Clone::clone children=|(nth, name)| layer_row(nth, name) /></tbody>
                </table>
            </div>
        </section>
    }
}

fn layer_row(nth: usize, name: String) -> impl IntoView {
    let app = app();
    let menu = |(label, choices)| view! { <td><Menu label=format!("{label} of {name}") choices /></td> };
    let menus = layer_menus(&name).map(menu);
    let weights = app.latest(move |report| Some(count(report.run.layers.get(nth)?.shape.iter().product())));
    let scores = app.latest(move |report| {
        report.analyses.sensitivity.as_ref()?.get(nth).map(|layer| [layer.only, layer.spared])
    });
    let score = move |which: usize| {
        let score = move || scores.value.get().map(|scores| scores[which]);
        view! { <td class:stale=scores.stale>{move || score().map(|score| score.words())}</td> }
    };
    view! {
        <tr>
            <th scope="row">{name.clone()}</th>
            <td>{weights.value}</td>
            {score(0)}
            {score(1)}
            {menus}
        </tr>
    }
}

#[component]
fn Fit() -> impl IntoView {
    let (app, is_saved) = (app(), app().shows_saved());
    let fit = app.latest(|report| report.analyses.fit_size.clone());
    let (budget, weights) =
        (app.select(|state| state.budget), app.latest(|report| Some(report.model.weights)).value);
    let kilobytes = memo(move || {
        weights
            .get()
            .map(|weights| (budget.get().bytes(weights) as f64 / 1e3).to_string())
            .unwrap_or_default()
    });
    let set_budget = move |text: &str| {
        format!("{text}kB").parse::<Budget>().map(|budget| app.change(|state| state.budget = budget)).is_ok()
    };
    // A press may come before the fit that it is for, as it does straight after a budget has been typed.
    let (adopting, job) = (RwSignal::new(None::<JobSpec>), app.select(|state| state.job(false)));
    Effect::new(move || {
        let Some(meant) = adopting.get() else { return };
        let status = app.status.get();
        if job.get() != Some(meant) || !status.is_coming {
            let fitted = untrack(|| app.report()).and_then(|report| report.fitted_settings());
            let is_meant = status.is_current && job.get() == adopting.get();
            adopting.set(None);
            fitted
                .into_iter()
                .filter(|_| is_meant)
                .for_each(|settings| app.change(|state| state.settings = settings));
        }
    });
    let adopt = move || adopting.set(app.present_state().job(false));
    let verdict = move || {
        fit.value.get().map(|fit| match fit.gain {
            Some(gain) => format!(
                "Fitted minus the widest uniform model within the budget: {} points, {}.",
                difference(gain),
                prose::chance(gain)
            ),
            None => format!(
                "Nothing fits: with 2-bit weights and these edge bits the model takes {} bytes.",
                count(fit.least_bytes)
            ),
        })
    };
    let cannot_adopt = move || {
        adopting.with(Option::is_some)
            || !fit.stale.get() && fit.value.with(|fit| fit.as_ref().is_none_or(|fit| fit.fitted.is_none()))
    };
    view! {
        <section class="card">
            <div class="heading">
                <h3>"Fit a size"</h3>
                <span class="hint">"Chooses each layer's weight bits on the calibration samples alone, then scores the choice."</span>
            </div>
            <div class="pair">
                <div class="stack">
                    <div class="toolbar" hidden=is_saved>
                        <Field label="Budget for the weights">
                            <NumberField label="Budget in kB" expected="a size above 0".into() value=kilobytes accept=set_budget />
                            "kB"
                        </Field>
                        <Button name="Use these widths" unavailable=Signal::derive(cannot_adopt) press=adopt />
                    </div>
                    <Table label="Fitted and uniform widths" rows=app.latest(fit_rows) />
                    <p class="verdict" id="fit" class:stale=fit.stale>{verdict}</p>
                    {move || fit.value.with(|fit| OutputReport::listed(&fit.as_ref()?.fitted.as_ref()?.outputs)).map(|outputs| view! {
                        <p class="verdict" class:stale=fit.stale>"Signal to noise in each output of the fitted model: " {outputs} "."</p>
                    })}
                </div>
                <Figure title=measured(|measure| format!("{} against size", capitalized(measure))) chart=app.latest(accuracy::fit_size)>
                    "A fit above the line beats one width for all layers."
                </Figure>
            </div>
        </section>
    }
}

/// Lists the fit between its two uniform neighbours.
fn fit_rows(report: &QuantizeReport) -> Option<Rows> {
    let fit = report.analyses.fit_size.as_ref()?;
    let row = |name: &str, widths: &Widths| {
        vec![
            if widths.rounding == Rounding::Compensated {
                format!("{name}, compensated")
            } else {
                name.into()
            },
            layer_widths(&widths.weight_bits),
            bytes(widths.weight_bytes),
            widths.file_bytes.map_or("–".into(), bytes),
            widths.score.words(),
        ]
    };
    let (within, over) =
        fit.uniform.split_at(fit.uniform.partition_point(|widths| widths.weight_bytes <= fit.budget_bytes));
    let rows = [
        within.last().map(|widths| row("Uniform", widths)),
        fit.fitted.as_ref().map(|widths| row("Fitted", widths)),
        over.first().map(|widths| row("Next uniform", widths)),
    ];
    Some(under(
        &[
            &format!("Within {}", bytes(fit.budget_bytes)),
            "Weight bits",
            "Size",
            "File",
            &capitalized(report.measure()),
        ],
        rows.into_iter().flatten(),
    ))
}
