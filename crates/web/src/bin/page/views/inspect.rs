//! One layer close up, with a clip to drag.

use clipscope_experiment::{CurvePoint, Inspection, Operand, QuantizeReport, words::*};
use clipscope_web::{
    figures::{
        error,
        histogram::OnGrid,
        layers::{self, Quantity},
    },
    prose,
};
use leptos::prelude::*;

use super::{
    CountScale,
    dragging::{End, Inspector, Place, set_by_hand},
    layer_names, measured,
    saved::Needs,
};
use crate::{
    app::app,
    figure::Figure,
    memo::memo,
    tooltip::{Term, meaning},
    widgets::{Button, Choices, Field, Menu, Segments},
};

#[component]
pub(crate) fn Inspect() -> impl IntoView {
    let is_saved = app().shows_saved();
    view! {
        <Needs has=|it| it.inspection.is_some() what="a close look at one tensor" flag="--inspect LAYER:input">
            {move || view! { <Close is_live=!is_saved.get() /> }}
        </Needs>
    }
}

#[component]
fn Close(is_live: bool) -> impl IntoView {
    let (app, log, subject) = (app(), app().select(|state| state.log), Inspector::new());
    let histogram = subject.chart(move |inspection, &CurvePoint { clip, low, .. }, ink| {
        let quantity = if inspection.operand == Operand::Weights { "weight" } else { "activation" };
        let (title, distribution, grid) =
            (inspected(inspection), &inspection.explanation.distribution, inspection.explanation.grid);
        Some(
            OnGrid { title, quantity, distribution, grid, clip, low, ink, draggable: is_live }
                .chart(250.0, log.get()),
        )
    });
    let curve = subject.chart(move |inspection, point, ink| {
        let title = format!("{} error against clip", inspected(inspection));
        Some(error::against_clip(title, &inspection.explanation, usize::MAX, point.clip, ink, is_live))
    });
    let lower_curve = subject.chart(move |inspection, point, ink| {
        let title = format!("{} error against the lower end", inspected(inspection));
        let mut chart =
            error::against_clip(title, &subject.lower.get()?, usize::MAX, point.low?.abs(), ink, is_live);
        chart.x.label = chart.x.label.replace("clip", "distance of the lower end from zero");
        Some(chart)
    });
    let has_lower_end = memo(move || subject.lower.with(Option::is_some));
    let output = move |nth: usize| {
        app.latest(move |report| {
            let inspection = report.analyses.inspection.as_ref()?;
            let output = inspection.outputs.get(nth)?;
            let title =
                format!("{} output{}", inspection.layer, if output.after_relu { " after ReLU" } else { "" });
            let (distribution, grid, clip, ink) =
                (&output.distribution, output.grid, output.clip, subject.ink.get());
            Some(
                OnGrid {
                    title,
                    quantity: "activation",
                    distribution,
                    grid,
                    clip,
                    low: output.low,
                    ink,
                    draggable: false,
                }
                .chart(140.0, log.get()),
            )
        })
    };
    let has_relu = memo(move || subject.with(|inspection, _| inspection.outputs.len() > 1).unwrap_or(true));
    let by_layer = move |quantity| {
        app.latest(move |report| {
            Some(layers::across_layers(report, report.analyses.inspection.as_ref()?.operand, quantity))
        })
    };
    let by_channel = move |quantity| app.latest(move |report| layers::across_channels(report, quantity));
    view! {
        <div class="intro">
            <div>
                <h2>"What a clip costs"</h2>
                <p>
                    {is_live.then_some("Drag the clip on a chart. The error follows at once, and the whole model is scored again when you let go.")}
                    {move || subject.with(|it, _| format!("This run looked at {}.", inspected(it))).filter(|_| !is_live)}
                </p>
            </div>
        </div>
        <section class="card">
            {if is_live { view! { <div class="toolbar"><TargetMenus has_operands=true /><CountScale /></div> }.into_any() } else { view! { <div class="toolbar"><CountScale /></div> }.into_any() }}
            <div class="pair">
                <Figure title="Values on the grid" chart=histogram on_drag=is_live.then(|| subject.on_drag(histogram, None))>
                    "Each value moves to the nearest level, and the shaded tails are cut back to the grid's ends."
                </Figure>
                <Figure title="Error against clip" chart=curve on_drag=is_live.then(|| subject.on_drag(curve, Some(End::Upper)))>
                    "Clipping error falls as rounding error grows; OCTAV walks to the bottom of its "
                    <Term word="model" meaning=meaning::MODELLED /> " of their sum. Marks that coincide are stacked."
                </Figure>
                <Show when=move || has_lower_end.get()>
                    <Figure title="Error against the lower end" chart=lower_curve on_drag=is_live.then(|| subject.on_drag(lower_curve, Some(End::Lower)))>
                        "With a " <Term word="zero point" meaning=meaning::ZERO_POINTS /> ", each end moves on its own. Each curve holds the other end where it is."
                    </Figure>
                </Show>
            </div>
            <Readout subject is_live />
        </section>
        <section class="card pair">
            <Figure title="The layer's output" chart=output(0)>"On the grid that it would need if it were quantized here, which it is not."</Figure>
            <Show when=move || has_relu.get()>
                <Figure title="After ReLU" chart=output(1)>
                    <Term word="ReLU" meaning=meaning::RELU /> " leaves no negative values; the grid is the one that the next layer reads them on."
                </Figure>
            </Show>
        </section>
        <section class="card pair">
            <Figure title="Clips across layers" chart=by_layer(Quantity::Clip)>"Each layer's clip for this kind of tensor, or the median of its channels."</Figure>
            <Figure title="Errors across layers" chart=by_layer(Quantity::Error)>"The mean squared error that those clips leave; lower is better."</Figure>
        </section>
        <section class="card pair">
            <Figure title="Weight clips across channels" chart=by_channel(Quantity::Clip)>"The more the channels differ, the more a clip for each is worth."</Figure>
            <Figure title="Weight errors across channels" chart=by_channel(Quantity::Error)>"On a channel with few weights, OCTAV's model is rough and can lose."</Figure>
        </section>
    }
}

/// Chooses the layer and the channel that are inspected, and maybe the tensor.
#[component]
pub(super) fn TargetMenus(has_operands: bool) -> impl IntoView {
    let (app, names, target) = (app(), layer_names(), app().select(|state| state.target.clone()));
    let shown = app.latest(|report| {
        let it = report.analyses.inspection.as_ref()?;
        Some((it.layer.clone(), it.channel.and(it.channel_mse.first().map(Vec::len))))
    });
    let layers = Choices::live(
        move || names.get().into_iter().map(|name| (Some(name.clone()), name)).collect(),
        move || target.get().layer.or_else(|| Some(shown.value.get()?.0)),
        move |layer| app.change(|state| (state.target.layer, state.target.channel) = (layer, 0)),
    );
    let operands = [(Operand::Weights, "Weights"), (Operand::Input, "Input")];
    let operands =
        Choices::of(operands, |state| state.target.operand, |state, operand| state.target.operand = operand);
    let rows = memo(move || shown.value.get()?.1);
    let channels = Choices::live(
        move || (0..rows.get().unwrap_or(0)).map(|channel| (channel, channel.to_string())).collect(),
        move || target.get().channel,
        move |channel| app.change(|state| state.target.channel = channel),
    );
    view! {
        <Field label="Layer"><Menu label="Layer" choices=layers /></Field>
        {has_operands.then(|| view! { <Segments label="Tensor" choices=operands /> })}
        <Show when=move || rows.with(Option::is_some)><Field label="Channel"><Menu label="Channel" choices=channels /></Field></Show>
    }
}

#[component]
fn Readout(subject: Inspector, is_live: bool) -> impl IntoView {
    let app = app();
    let figure = move |read: fn(&CurvePoint) -> String| move || subject.with(|_, point| read(point));
    let layers = app.select(|state| state.settings.layers.clone());
    let is_by_hand = move || {
        let differs = |inspection: &Inspection, _: &_| {
            let before = layers.get().remove(&inspection.layer).unwrap_or_default();
            let mut after = before.clone();
            set_by_hand(&mut after, inspection, None);
            before != after
        };
        subject.with(differs).unwrap_or(false)
    };
    let accuracy = app.latest(|report: &QuantizeReport| {
        let score = report.run.score;
        let (gap, other) = match &report.baseline {
            Some(baseline) => (baseline.gain, prose::method_name(baseline.run.method)),
            None => (score.against_float, "float".into()),
        };
        let against = format!(
            "{} {}; {} against {other}",
            if gap.in_decibels { "on" } else { "of" },
            count(score.samples),
            difference(gap)
        );
        report.is_scored().then(|| (score.words(), against))
    });
    let slider = move |end: End, label: &'static str| {
        let len = move |it: &Inspection, _: &_| {
            if end == End::Lower { it.explanation.low_curve.len() } else { it.explanation.curve.len() }
        };
        let value = move |_: &_, point: &CurvePoint| {
            number(point.low.filter(|_| end == End::Lower).unwrap_or(point.clip))
        };
        view! {
            <input
                type="range"
                aria-label=label
                dir=if end == End::Lower { "rtl" } else { "ltr" }
                min="0"
                max=move || subject.with(len).map(|len| len.saturating_sub(1))
                prop:value=move || subject.marked(end)
                aria-valuetext=move || subject.with(value)
                on:input=move |event| event_target_value(&event).parse().into_iter().for_each(|point| subject.point_at(Place::Point(point, end)))
                on:change=move |_| subject.let_go()
            />
        }
    };
    view! {
        <div class="slider" hidden=!is_live>
            <Show when=move || subject.lower.with(Option::is_some)>{slider(End::Lower, "Lower end")}</Show>
            {slider(End::Upper, "Clip")}
            <Button name="Reset the clip" unavailable=Signal::derive(move || !is_by_hand()) press=move || subject.set_clip(None) />
        </div>
        <dl class="readout">
            <div><dt>"Clip"</dt><dd id="clip">{figure(|point| ends(point.low, point.clip))}</dd></div>
            <div><dt>"Beyond it"</dt><dd>{figure(|point| percent(point.clipped_share))}</dd></div>
            <div>
                <dt>"Squared error"</dt>
                <dd>
                    <span id="error">{figure(|point| number(point.measured()))}</span>
                    <small>{figure(|point| format!("{} rounding + {} clipping", number(point.measured_rounding), number(point.measured_clipping)))}</small>
                </dd>
            </div>
            <div class:stale=move || accuracy.stale.get() || subject.has_draft()>
                <dt>{measured(|measure| format!("Integer model's {measure}"))}</dt>
                <dd>{move || accuracy.value.get().map(|(accuracy, against)| view! { <span id="accuracy">{accuracy}</span> <small>{against}</small> })}</dd>
            </div>
        </dl>
        <Show when=move || subject.with(|inspection, _| inspection.clip.is_none()) == Some(true)>
            <p class="hint">"This layer is left in float, so its clip has no effect on the model."</p>
        </Show>
    }
}
