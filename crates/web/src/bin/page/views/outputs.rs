//! Each output's measures, one sample close up, and what stayed in float.

use clipscope_experiment::{OutputReport, SampleSnr, words::*};
use clipscope_web::figures::close_up;
use leptos::prelude::*;

use super::{saved::Needs, test_image::Thumbnail};
use crate::{
    app::app,
    figure::Figure,
    memo::memo,
    picture::Painted,
    tooltip::{Term, meaning},
    widgets::{Choices, Field, Menu, Table},
};

/// A menu of more channels than this would be of no use.
const MOST_LISTED: usize = 2048;

/// The names of all outputs, the chosen one, its number of channels, and the chosen channel.
type Shown = (Vec<String>, String, usize, Option<usize>);

#[component]
pub(crate) fn Outputs() -> impl IntoView {
    let app = app();
    let measures = app.latest(|report| {
        report.is_scored().then(|| OutputReport::table(&report.run.outputs)).filter(|rows| rows.len() > 1)
    });
    let parts = app.latest(|report| Some(report.coverage.as_ref()?.table()));
    let has_parts = memo(move || app.report().is_some_and(|report| report.coverage.is_some()));
    view! {
        <div class="intro">
            <div>
                <h2>"What quantizing does to each output"</h2>
                <p>"The " <Term word="signal-to-noise ratio" meaning=meaning::SNR /> " is against the float model. Its worst channel shows what large values would hide."</p>
            </div>
        </div>
        <Needs has=|it| it.close_up.is_some() what="a sample close up" flag="--close-up"><CloseUp /></Needs>
        <section class="card"><Table label="Each output against float" rows=measures /></section>
        <Show when=move || has_parts.get()><section class="card parts"><Table label="What stayed in float" rows=parts /></section></Show>
    }
}

#[component]
fn CloseUp() -> impl IntoView {
    let (app, is_saved, look) = (app(), app().shows_saved(), app().select(|state| state.look.clone()));
    let shown = app
        .latest(|report| {
            let it = report.analyses.close_up.as_ref()?;
            let names = Vec::from_iter(report.run.outputs.iter().map(|output| output.name.clone()));
            Some((names, it.output.clone(), it.channels, it.channel))
        })
        .value;
    let outputs = Choices::live(
        move || shown.get().into_iter().flat_map(|it| it.0).map(|name| (Some(name.clone()), name)).collect(),
        move || shown.get().map(|it| it.1),
        move |output| app.change(|state| (state.look.output, state.look.channel) = (output, None)),
    );
    let channels = move || {
        let (_, _, count, channel) = shown.get().unwrap_or_default();
        let usual = match channel.filter(|_| look.get().channel.is_none()) {
            Some(worst) => format!("Worst ({worst})"),
            None => if channel.is_some() { "Worst" } else { "All" }.into(),
        };
        [(None, usual)]
            .into_iter()
            .chain((0..count.min(MOST_LISTED)).map(|nth| (Some(nth), nth.to_string())))
            .collect()
    };
    let channels = Choices::live(
        channels,
        move || look.get().channel,
        move |channel| app.change(|state| state.look.channel = channel),
    );
    let worst = app.latest(|report| {
        report.analyses.close_up.as_ref().map(|it| (it.worst.clone(), it.sample, report.has_rows()))
    });
    let tile = move |SampleSnr { sample, snr_db }: SampleSnr, is_chosen: bool, has_rows: bool| {
        let pick = move |_| {
            if !is_saved.get_untracked() {
                app.change(|state| state.look.sample = Some(sample));
            }
        };
        view! {
            <li>
                <button type="button" class:inert=is_saved aria-pressed=is_chosen.to_string() on:click=pick>
                    {(!has_rows).then(|| view! { <Thumbnail image=Signal::stored(sample) /> })}
                    <span><strong>"Sample " {sample}</strong> <span>{decibels(snr_db)}</span></span>
                </button>
            </li>
        }
    };
    let tiles = move || {
        let (all, chosen, has_rows) = worst.value.get()?;
        Some(all.into_iter().map(|it| tile(it, it.sample == chosen, has_rows)).collect_view())
    };
    let panels = app.latest(|report| report.analyses.close_up.is_some().then(|| close_up::panels(report)));
    let panel = move |(nth, name): (usize, &'static str)| {
        let own = memo(move || Some(panels.value.get()??[nth].clone()));
        view! {
            <figure>
                <h3>{name}</h3>
                <Painted picture=memo(move || Some(own.get()?.picture)) label=name />
                <figcaption>{move || own.get().map(|panel| capitalized(&panel.scale) + ".")}</figcaption>
            </figure>
        }
    };
    let lines = move || {
        view! {
            <div class="pair">
                <Figure title="Float and integer" chart=app.latest(|report| close_up::lines(report, false))>"Where the two lines part, quantizing has changed the output."</Figure>
                <Figure title="Their difference" chart=app.latest(|report| close_up::lines(report, true))>"The integer model's value less the float model's."</Figure>
            </div>
        }
    };
    let has_choice = move |count: fn(&Shown) -> usize| {
        !is_saved.get() && shown.with(|it| it.as_ref().is_some_and(|it| count(it) > 1))
    };
    view! {
        <section class="card">
            <div class="toolbar">
                <Show when=move || has_choice(|it| it.0.len())><Field label="Output"><Menu label="Output" choices=outputs /></Field></Show>
                <Show when=move || has_choice(|it| it.2)><Field label="Channel"><Menu label="Channel" choices=channels /></Field></Show>
                <span class="hint">"The samples with the most noise come first."</span>
            </div>
            <ul class="gallery samples" class:stale=worst.stale>{tiles}</ul>
            <Show when=move || panels.value.with(|it| matches!(it, Some(Some(_)))) fallback=lines>
                <div class="panels" class:stale=panels.stale>{[(0, "Float"), (1, "Integer"), (2, "Difference")].map(panel)}</div>
            </Show>
        </section>
    }
    .into_any()
}
