//! What really happens in integer inference, for one image.

use clipscope_experiment::{LayerTrace, Trace, words::*};
use leptos::prelude::*;

use super::images::{Thumbnail, answer_text, class_name};
use crate::{
    app::app,
    widgets::{Field, NumberField},
};

/// Pairs of codes shown before the rest are asked for.
const FIRST_CODES: usize = 25;

#[component]
pub(super) fn Arithmetic(classes: Memo<Vec<String>>) -> impl IntoView {
    let (app, image) = (app(), app().select(|state| state.image));
    let trace = app.latest(|report| report.analyses.trace.clone());
    let images = app.latest(|report| Some(report.data.test_samples)).value;
    let choose = move |text: &str| {
        let image = text.parse().ok().filter(|&image| Some(image) < images.get_untracked());
        image.map(|image| app.change(|state| state.image = image)).is_some()
    };
    let expected =
        Signal::derive(move || format!("a whole number below {}", count(images.get().unwrap_or(1))));
    let outcome = move |trace: Trace| {
        let (float, quantized) = (answer_text(classes, trace.float), answer_text(classes, trace.quantized));
        view! { <strong>{class_name(classes, trace.label)}</strong> <span>"float: " {float}</span> <span>"integer: " {quantized}</span> }
    };
    view! {
        <section class="card">
            <div class="heading">
                <h3>"One image, in integers"</h3>
                <span class="hint">
                    "For each layer's largest output: multiply the codes and add them up, add the bias, then rescale with one multiply and one shift."
                </span>
            </div>
            <div class="toolbar subject">
                <Thumbnail image=image.into() />
                <p class:stale=trace.stale>{move || trace.value.get().map(outcome)}</p>
                <Field label="Image number"><NumberField label="Image number" expected value=Signal::derive(move || image.get().to_string()) accept=choose /></Field>
            </div>
            <ol class="trace" class:stale=trace.stale>{move || trace.value.get().map(|trace| trace.layers.into_iter().map(layer).collect_view())}</ol>
        </section>
    }
}

fn signed(value: impl Into<i64>) -> String {
    let value = value.into();
    format!("{}{}", if value < 0 { "−" } else { "" }, count(value.unsigned_abs() as usize))
}

fn layer(layer: LayerTrace) -> impl IntoView {
    let term = |sign: &'static str, name: &'static str, value: String| {
        view! { <div><dt>{name}</dt><dd data-sign=sign>{value}</dd></div> }
    };
    let sum = || signed(layer.sum);
    let adding = vec![
        term("", "products", signed(layer.products)),
        term("+", "bias", signed(layer.bias)),
        term("=", "sum", sum()),
    ];
    let rescaling = layer.rescale.map(|rescale| {
        let mut terms = vec![term("", "sum", sum()), term("×", "multiplier", signed(rescale.multiplier))];
        terms.push(term(">>", "shift", rescale.shift.to_string()));
        terms.extend(
            (rescale.rounded != i64::from(rescale.code))
                .then(|| term("≈", "unclipped", signed(rescale.rounded))),
        );
        terms.push(term("→", "next code", signed(rescale.code)));
        view! { <dl class="equation">{terms}</dl> }
    });
    let [channel, row, column] = layer.position;
    let about = format!(
        "channel {channel}, row {row}, column {column} · the sum stands for {}, where float has {}",
        number(layer.value),
        number(layer.float_value)
    );
    let (total, all) = (layer.input_codes.len(), RwSignal::new(false));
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
        <li>
            <div class="heading"><h4>{layer.name}</h4><span class="hint">{about}</span></div>
            <div class="codes">
                <span class="legend">"input\nweight"</span>
                {pairs}
                {(total > FIRST_CODES).then(|| view! { <button type="button" class="button" on:click=move |_| all.update(|all| *all = !*all)>{more}</button> })}
            </div>
            <div class="equations"><dl class="equation">{adding}</dl>{rescaling}</div>
        </li>
    }
}
