//! Every layer's histograms, under both methods' clips.

use clipscope_experiment::{Operand, words};
use clipscope_web::{
    describe::layer_rows,
    figures::{
        histogram,
        layers::{self, Quantity},
    },
    link::View,
};
use leptos::prelude::*;

use super::{CountScale, layer_names, saved::Needs};
use crate::{
    app::app,
    browser,
    figure::Figure,
    memo::memo,
    widgets::{Button, Link, Table},
};

/// A model with more layers than this shows only its first few until it is asked for all.
const MOST_LAYERS: usize = 12;
const FIRST_LAYERS: usize = 4;

#[component]
pub(crate) fn Clips() -> impl IntoView {
    let (app, is_saved) = (app(), app().shows_saved());
    let has_histograms =
        memo(move || !is_saved.get() || app.report().is_some_and(|it| it.analyses.histograms.is_some()));
    move || if has_histograms.get() { Histograms().into_any() } else { ClipsAlone().into_any() }
}

/// Every report has what this shows.
#[component]
fn ClipsAlone() -> impl IntoView {
    let app = app();
    let chart =
        |operand| app.latest(move |report| Some(layers::across_layers(report, operand, Quantity::Clip)));
    view! {
        <section class="card">
            <h2>"The clips of each layer"</h2>
            <div class="pair">
                <Figure title="Weight clips" chart=chart(Operand::Weights)>"The median over each layer's channels."</Figure>
                <Figure title="Input clips" chart=chart(Operand::Input)>"One for each layer."</Figure>
            </div>
            <Table label="The clips of each layer" rows=app.latest(|report| Some(layer_rows(report))) />
        </section>
        <Needs has=|it| it.histograms.is_some() what="histograms" flag="--histograms">""</Needs>
    }
}

#[component]
fn Histograms() -> impl IntoView {
    let is_saved = app().shows_saved();
    let (app, names, log) = (app(), layer_names(), app().select(|state| state.log));
    let layer = move |(nth, name): (usize, String)| {
        let chart =
            |operand| app.latest(move |report| histogram::with_both_clips(report, nth, operand, log.get()));
        let about = app.latest(move |report| {
            let layer = report.run.layers.get(nth)?;
            let grids = layer
                .weight_grid
                .zip(layer.input_grid)
                .map(|(weights, input)| (words::grid(weights), words::grid(input)));
            let grids = grids.map_or("left in float".into(), |(weights, input)| {
                format!("{weights} weights, {input} input")
            });
            Some(format!("{} · {grids}", words::shape(&layer.shape)))
        });
        let layer = Some(name.clone());
        let inspect = move |_| {
            app.change(|state| {
                (state.view, state.target.layer, state.target.channel) = (View::Inspect, layer.clone(), 0)
            });
            browser::focus_current_tab();
        };
        view! {
            <section class="card layer">
                <div class="heading">
                    <h3>{name.clone()}</h3>
                    <span class="hint">{about.value}</span>
                    <button type="button" class="button" hidden=is_saved aria-label=format!("Inspect {name}") on:click=inspect>"Inspect"</button>
                </div>
                <div class="pair">
                    <Figure title="Weights" chart=chart(Operand::Weights) />
                    <Figure title="Input activations" chart=chart(Operand::Input) />
                </div>
            </section>
        }
    };
    let (is_fixed, wants_all) = (app.is_fixed(), RwSignal::new(false));
    let is_cut = memo(move || !wants_all.get() && names.with(Vec::len) > MOST_LAYERS);
    let shown = move || {
        names.get().into_iter().enumerate().take(if is_cut.get() { FIRST_LAYERS } else { usize::MAX })
    };
    view! {
        <div class="intro">
            <div>
                <h2>{move || if is_fixed.get() { "Where the file clips" } else { "Where each method clips" }}</h2>
                <p>"The integers are spread evenly between the lines, so a tighter clip rounds more finely and cuts off more. \
                    Where each channel has its own clip, the ticks show them all and the line is their median."</p>
            </div>
            <CountScale />
        </div>
        <div class="layers"><For each=shown key=Clone::clone children=layer /></div>
        <Show when=move || is_cut.get()>
            <div class="together more">
                <p>{move || names.with(Vec::len) - FIRST_LAYERS} " more layers follow. " <Link name="Find your way on the map" to=|state| state.view = View::Map /> "."</p>
                <Button name="Show them all" press=move || wants_all.set(true) />
            </div>
        </Show>
    }
}
