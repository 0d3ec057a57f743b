//! What really happens in integer inference, for one image.

use clipscope_experiment::{LayerTrace, Trace, TracedOutput, words::*};
use clipscope_web::arithmetic::{self, Term, signed};
use leptos::prelude::*;

use super::test_image::{Outcomes, Thumbnail};
use crate::{
    app::{Latest, app},
    memo::memo,
    widgets::{Button, Field, NumberField},
};

/// This many pairs of codes are shown before the rest are asked for.
const FIRST_CODES: usize = 25;

#[component]
pub(super) fn Arithmetic() -> impl IntoView {
    let (app, is_saved) = (app(), app().shows_saved());
    let (trace, asked) =
        (app.latest(|report| report.analyses.trace.clone()), app.select(|state| state.image));
    let image =
        memo(move || trace.value.with(|trace| trace.as_ref().map_or(asked.get(), |trace| trace.image)));
    let images = app.latest(|report| Some(report.data.test_samples)).value;
    let choose = move |text: &str| {
        let image = text.parse().ok().filter(|&image| Some(image) < images.get_untracked());
        image.map(|image| app.change(|state| state.image = image)).is_some()
    };
    let expected =
        Signal::derive(move || format!("a whole number below {}", count(images.get().unwrap_or(1))));
    let outcome = move |Trace { label, float, quantized, .. }| view! { <Outcomes image=image.get_untracked() label float quantized /> };
    let names = move || trace.value.get().into_iter().flat_map(|trace| trace.layers).map(|layer| layer.name);
    view! {
        <section class="card">
            <div class="heading">
                <h3>"One image, in integers"</h3>
                <span class="hint">
                    "For one output of each layer: multiply the codes and add them up, add the bias, then rescale. \
                     That is one exact multiplication, and a shift that rounds to the nearest whole number, with ties to even."
                </span>
            </div>
            <div class="toolbar subject" class:stale=trace.stale>
                <Thumbnail image=image.into() />
                <p>{move || trace.value.get().map(outcome)}</p>
                <Show when=move || !is_saved.get()>
                    <Field label="Image number"><NumberField label="Image number" expected value=Signal::derive(move || asked.get().to_string()) accept=choose /></Field>
                </Show>
            </div>
            <ol class="trace"><For each=names key=Clone::clone children=move |name| layer(name, trace) /></ol>
        </section>
    }
}

fn layer(name: String, trace: Latest<Trace>) -> impl IntoView {
    let (app, is_saved, key) = (app(), app().shows_saved(), StoredValue::new(name.clone()));
    let layer = memo(move || {
        trace.value.with(|trace| trace.as_ref()?.layers.iter().find(|it| it.name == key.get_value()).cloned())
    });
    let asked = app.select(move |state| {
        state.traced.iter().find(|it| it.layer == key.get_value()).map(|it| it.position)
    });
    let position = move || asked.get().or(layer.get().map(|layer| layer.position)).unwrap_or_default();
    let sides = memo(move || layer.with(|layer| layer.as_ref()?.sides).unwrap_or([1; 3]));
    let index = move |(nth, label): (usize, &'static str)| {
        let accept = move |text: &str| {
            let Some(index) = text.parse().ok().filter(|&index| index < sides.get_untracked()[nth]) else {
                return false;
            };
            let mut position = untrack(position);
            position[nth] = index;
            app.change(|state| state.trace(TracedOutput { layer: key.get_value(), position }));
            true
        };
        let expected = Signal::derive(move || format!("a whole number below {}", count(sides.get()[nth])));
        let value = Signal::derive(move || position()[nth].to_string());
        let full_label = format!("{label} of {}", key.get_value());
        (sides.get()[nth] > 1).then(|| view! { <span class="together"><span class="label">{label}</span><NumberField label=full_label expected value accept /></span> })
    };
    let all = RwSignal::new(false);
    view! {
        <li>
            <div class="heading">
                <h4>{name}</h4>
                <span class="hint" class:stale=trace.stale>{move || layer.get().as_ref().map(about)}</span>
            </div>
            <Show when=move || !is_saved.get()>
                <div class="toolbar place">
                    {move || ["Channel", "Row", "Column"].into_iter().enumerate().map(index).collect_view()}
                    <Button name="The largest" unavailable=memo(move || asked.with(Option::is_none))
                        press=move || app.change(|state| state.traced.retain(|it| it.layer != key.get_value())) />
                </div>
            </Show>
            <div class="stack" class:stale=trace.stale>{move || layer.get().map(|layer| figures(layer, all))}</div>
        </li>
    }
}

fn about(layer: &LayerTrace) -> String {
    let ([channel, row, column], value, float) =
        (layer.position, number(layer.value), number(layer.float_value));
    let fate = match layer.rescale {
        None => " · it goes on as a sum",
        Some(rescale) if rescale.pooled_away => " · max pooling keeps a larger neighbour in its place",
        Some(_) => "",
    };
    format!(
        "channel {channel}, row {row}, column {column} · the sum stands for {value}, where float has {float}{fate}"
    )
}

fn figures(layer: LayerTrace, all: RwSignal<bool>) -> impl IntoView {
    let term =
        |(sign, name, value): Term| view! { <div><dt>{name}</dt><dd data-sign=sign>{value}</dd></div> };
    let line =
        |terms: Vec<Term>| view! { <dl class="equation">{terms.into_iter().map(term).collect_view()}</dl> };
    let (lines, total) =
        (arithmetic::lines(&layer).into_iter().map(line).collect_view(), layer.input_codes.len());
    let pairs = move || {
        let pairs = layer.input_codes.iter().zip(&layer.weight_codes).take(if all.get() {
            total
        } else {
            FIRST_CODES
        });
        let pair = |(&input, &weight): (&i16, &i8)| {
            view! { <span class:zero=input == 0 || weight == 0>{format!("{}\n{}", signed(input), signed(weight))}</span> }
        };
        pairs.map(pair).collect_view()
    };
    let more = move || if all.get() { "Fewer".to_owned() } else { format!("All {}", count(total)) };
    view! {
        <div class="codes">
            <span class="legend">"input\nweight"</span>
            {pairs}
            {(total > FIRST_CODES).then(|| view! { <button type="button" class="button" on:click=move |_| all.update(|all| *all = !*all)>{more}</button> })}
        </div>
        <div class="equations">{lines}</div>
    }
}
