//! Every layer's histograms, under both methods' clips.

use clipscope_experiment::{Operand, words};
use clipscope_web::{figures::histogram, link::View};
use leptos::prelude::*;

use super::{CountScale, layer_names};
use crate::{app::app, browser, figure::Figure};

#[component]
pub(crate) fn Clips() -> impl IntoView {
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
                    <button type="button" class="button" aria-label=format!("Inspect {name}") on:click=inspect>"Inspect"</button>
                </div>
                <div class="pair">
                    <Figure title="Weights" chart=chart(Operand::Weights) />
                    <Figure title="Input activations" chart=chart(Operand::Input) />
                </div>
            </section>
        }
    };
    view! {
        <div class="intro">
            <div>
                <h2>"Where each method clips"</h2>
                <p>"The integers are spread evenly between the lines, so a tighter clip rounds more finely and cuts off more. \
                    Where each channel has its own clip, the ticks show them all and the line is their median."</p>
            </div>
            <CountScale />
        </div>
        <div class="layers"><For each=move || names.get().into_iter().enumerate() key=Clone::clone children=layer /></div>
    }
}
