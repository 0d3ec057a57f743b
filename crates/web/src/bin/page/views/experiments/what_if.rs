//! The prediction, and its sliders.

use clipscope_experiment::words::{count, duration, number};
use clipscope_web::experiments::{self, Levers};
use leptos::prelude::*;

use crate::{
    app::{Latest, app},
    figure::Figure,
    memo::memo,
    widgets::Button,
};

struct Lever {
    label: &'static str,
    /// The slider can stand at these values.
    stops: &'static [f64],
    words: fn(f64) -> String,
    value: fn(&mut Levers) -> &mut Option<f64>,
}

/// The levers are in the order of [`experiments::WhatIf::levers`].
static LEVERS: [Lever; 4] = [
    Lever {
        label: "Link speed",
        stops: &[
            0.0125, 0.025, 0.05, 0.125, 0.25, 0.5, 1.25, 2.5, 5.0, 12.5, 25.0, 50.0, 100.0, 200.0, 450.0,
            900.0,
        ],
        words: |speed| format!("{} GB/s", number(speed)),
        value: |levers| &mut levers.gb_per_second,
    },
    Lever {
        label: "Latency of a hop",
        stops: &[0.1, 0.2, 0.5, 1.0, 2.0, 5.0, 10.0, 20.0, 50.0, 100.0, 200.0, 500.0, 1000.0, 2000.0, 5000.0],
        words: |microseconds| duration(microseconds / 1e6),
        value: |levers| &mut levers.latency_microseconds,
    },
    Lever {
        label: "Batch of each worker",
        stops: &[4.0, 8.0, 16.0, 32.0, 64.0, 128.0, 256.0, 512.0, 1024.0, 2048.0, 4096.0, 8192.0],
        words: |batch| count(batch as usize),
        value: |levers| &mut levers.batch,
    },
    Lever {
        label: "Gradient width",
        stops: &[2.0, 4.0, 8.0, 16.0, 32.0],
        words: |bits| format!("{bits} bits"),
        value: |levers| &mut levers.gradient_bits,
    },
];

#[component]
pub(super) fn WhatIf(what_if: Latest<experiments::WhatIf>) -> impl IntoView {
    let (app, Latest { value, stale }) = (app(), what_if);
    let slider = move |(nth, lever): (usize, &'static Lever)| {
        let figure =
            memo(move || value.with(|what_if| what_if.as_ref().map_or(1.0, |what_if| what_if.levers[nth])));
        let distance = move |stop: &usize| (lever.stops[*stop] / figure.get().max(1e-9)).ln().abs();
        let nearest = move || (0..lever.stops.len()).min_by(|a, b| distance(a).total_cmp(&distance(b)));
        let on_input = move |event| {
            let stop = event_target_value(&event).parse().ok().and_then(|stop: usize| lever.stops.get(stop));
            app.nudge(|state| *(lever.value)(&mut state.focus.levers) = stop.copied());
        };
        let words = move || (lever.words)(figure.get());
        view! {
            <div class="lever">
                <span class="label">{lever.label}</span>
                <strong>{words}</strong>
                <input type="range" aria-label=lever.label min="0" max=lever.stops.len() - 1 prop:value=nearest aria-valuetext=words on:input=on_input />
            </div>
        }
    };
    let chart = |nth: usize| Latest {
        value: memo(move || value.with(|it| Some(it.as_ref()?.charts[nth].clone()))),
        stale,
    };
    let is_untouched = app.select(|state| state.focus.levers == Levers::default());
    view! {
        <section class="card published">
            <div class="intro">
                <div>
                    <h2>"Predicted: what if there were more workers?"</h2>
                    <p>{move || value.with(|what_if| Some(what_if.as_ref()?.method))}</p>
                </div>
                <Button name="Back to the fit" unavailable=is_untouched press=move || app.change(|state| state.focus.levers = Levers::default()) />
            </div>
            <div class="levers">{LEVERS.iter().enumerate().map(slider).collect_view()}</div>
            <div class="pair">
                <Figure title="Predicted speedup" chart=chart(0)>
                    {move || value.with(|what_if| Some(what_if.as_ref()?.summary.clone()))}
                </Figure>
                <Figure title="Predicted efficiency" chart=chart(1)>"The speedup over the workers. Latency makes it fall, as each worker adds two hops."</Figure>
            </div>
        </section>
    }
    .into_any()
}
