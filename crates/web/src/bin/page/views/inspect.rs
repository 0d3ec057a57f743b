//! One layer close up, with a clip to drag.

use clipscope_experiment::{CurvePoint, Inspection, Operand, QuantizeReport, words::*};
use clipscope_model::LayerSettings;
use clipscope_web::{
    chart::{Chart, Ink},
    figures::{
        error,
        histogram::OnGrid,
        layers::{self, Quantity},
    },
    prose,
};
use leptos::prelude::*;

use super::{CountScale, layer_names};
use crate::{
    app::{Latest, app},
    figure::{Drag, Figure},
    memo::memo,
    tooltip::{Term, meaning},
    widgets::{Button, Choices, Field, Menu, Segments},
};

/// The inspected tensor, and the clip that the user has put on it.
#[derive(Clone, Copy)]
struct Subject {
    inspection: Latest<Inspection>,
    ink: Memo<Ink>,
    /// A point of the curve, from when it is picked until the model has run with it.
    draft: RwSignal<Option<usize>>,
}

impl Subject {
    fn point(self, inspection: &Inspection) -> usize {
        let in_use = inspection.clip.unwrap_or(inspection.explanation.widest_clip());
        let draft = self.draft.get().filter(|&point| point < inspection.explanation.curve.len());
        draft.unwrap_or_else(|| error::nearest_point(&inspection.explanation, in_use.into()))
    }

    fn with<T>(self, read: impl FnOnce(&Inspection, usize) -> T) -> Option<T> {
        self.inspection
            .value
            .with(|inspection| inspection.as_ref().map(|inspection| read(inspection, self.point(inspection))))
    }

    fn chart(self, draw: impl Fn(&Inspection, f32, Ink) -> Chart + Send + Sync + 'static) -> Latest<Chart> {
        let value = memo(move || {
            self.with(|inspection, point| {
                draw(inspection, inspection.explanation.curve[point].clip, self.ink.get())
            })
        });
        Latest { value, stale: self.inspection.stale }
    }
}

#[component]
pub(crate) fn Inspect() -> impl IntoView {
    let (app, log) = (app(), app().select(|state| state.log));
    let subject = Subject {
        inspection: app.latest(|report| report.analyses.inspection.clone()),
        ink: memo(move || app.report.get().map_or(Ink::Text, |report| Ink::Method(report.run.method))),
        draft: RwSignal::new(None),
    };
    Effect::new(move || subject.inspection.value.with(|_| subject.draft.set(None)));
    let set_clip = move |clip: Option<f32>| {
        let Some(inspection) = subject.inspection.value.get_untracked() else { return };
        app.nudge(|state| set_by_hand(state.settings.layer_mut(&inspection.layer), &inspection, clip));
    };
    let commit = move || match untrack(|| {
        subject.with(|inspection, point| (inspection.explanation.curve[point].clip, inspection.clip))
    }) {
        Some((picked, Some(in_use))) if picked != in_use => set_clip(Some(picked)),
        _ => subject.draft.set(None),
    };
    let on_drag = Callback::new(move |drag| match drag {
        Drag::Moved(x) => subject.draft.set(untrack(|| {
            subject.with(|inspection, _| error::nearest_point(&inspection.explanation, x.abs()))
        })),
        Drag::Released => commit(),
        Drag::Cancelled => subject.draft.set(None),
    });
    let histogram = subject.chart(move |inspection, clip, ink| {
        let quantity = if inspection.operand == Operand::Weights { "weight" } else { "activation" };
        let (distribution, grid) = (&inspection.explanation.distribution, inspection.explanation.grid);
        OnGrid { title: inspected(inspection), quantity, distribution, grid, clip, ink, draggable: true }
            .chart(250.0, log.get())
    });
    let curve = subject.chart(|inspection, clip, ink| {
        error::against_clip(
            format!("{} error against clip", inspected(inspection)),
            &inspection.explanation,
            usize::MAX,
            clip,
            ink,
            true,
        )
    });
    let output = move |nth: usize| {
        app.latest(move |report| {
            let inspection = report.analyses.inspection.as_ref()?;
            let output = inspection.outputs.get(nth)?;
            let title =
                format!("{} output{}", inspection.layer, if output.after_relu { " after ReLU" } else { "" });
            let (distribution, grid, clip, ink) =
                (&output.distribution, output.grid, output.clip, subject.ink.get());
            Some(
                OnGrid { title, quantity: "activation", distribution, grid, clip, ink, draggable: false }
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
                <p>"Drag the clip on either chart. The error follows at once, and the whole model is scored again when you let go."</p>
            </div>
        </div>
        <section class="card">
            <TargetControls subject />
            <div class="pair">
                <Figure title="Values on the grid" chart=histogram on_drag>
                    "Each value moves to the nearest level, and the shaded tails are cut back to the grid's ends."
                </Figure>
                <Figure title="Error against clip" chart=curve on_drag>
                    "Clipping error falls as rounding error grows; OCTAV walks to the bottom of its "
                    <Term word="model" meaning=meaning::MODELLED /> " of their sum. Marks that coincide are stacked."
                </Figure>
            </div>
            <Readout subject commit=Callback::new(move |()| commit()) reset=Callback::new(move |()| set_clip(None)) />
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

/// Sets or clears the inspected tensor's own clip.
fn set_by_hand(layer: &mut LayerSettings, inspection: &Inspection, clip: Option<f32>) {
    match (inspection.operand, inspection.channel, clip) {
        (Operand::Input, ..) => layer.input_clip = clip,
        (_, None, _) => layer.weight_clips = clip.map(|clip| vec![clip]),
        (_, Some(channel), Some(clip)) => layer.set_channel_clip(channel, clip),
        (_, Some(channel), None) => layer.channel_clips.retain(|set| set.0 != channel),
    }
}

#[component]
fn TargetControls(subject: Subject) -> impl IntoView {
    let (app, names, target) = (app(), layer_names(), app().select(|state| state.target.clone()));
    let layers = Choices::live(
        move || names.get().into_iter().map(|name| (Some(name.clone()), name)).collect(),
        move || target.get().layer.or_else(|| subject.with(|inspection, _| inspection.layer.clone())),
        move |layer| app.change(|state| (state.target.layer, state.target.channel) = (layer, 0)),
    );
    let operands = [(Operand::Weights, "Weights"), (Operand::Input, "Input")];
    let operands =
        Choices::of(operands, |state| state.target.operand, |state, operand| state.target.operand = operand);
    let rows = memo(move || {
        subject
            .with(|inspection, _| inspection.channel.and(inspection.channel_mse.first().map(Vec::len)))
            .flatten()
    });
    let channels = Choices::live(
        move || (0..rows.get().unwrap_or(0)).map(|channel| (channel, channel.to_string())).collect(),
        move || target.get().channel,
        move |channel| app.change(|state| state.target.channel = channel),
    );
    view! {
        <div class="toolbar">
            <Field label="Layer"><Menu label="Layer" choices=layers /></Field>
            <Segments label="Tensor" choices=operands />
            <Show when=move || rows.with(Option::is_some)><Field label="Channel"><Menu label="Channel" choices=channels /></Field></Show>
            <CountScale />
        </div>
    }
}

#[component]
fn Readout(subject: Subject, commit: Callback<()>, reset: Callback<()>) -> impl IntoView {
    let app = app();
    let figure = move |read: fn(&CurvePoint) -> String| {
        move || subject.with(|it, point| read(&it.explanation.curve[point]))
    };
    let layers = app.select(|state| state.settings.layers.clone());
    let is_by_hand = move || {
        let differs = |inspection: &Inspection, _| {
            let before = layers.get().remove(&inspection.layer).unwrap_or_default();
            let mut after = before.clone();
            set_by_hand(&mut after, inspection, None);
            before != after
        };
        subject.with(differs).unwrap_or(false)
    };
    let accuracy = app.latest(|report: &QuantizeReport| {
        let (score, baseline) = (report.run.score, report.baseline.as_ref()?);
        let against = format!(
            "of {}; {} against {}",
            count(score.samples),
            difference(baseline.gain),
            prose::method_name(baseline.run.method)
        );
        (score.samples == report.data.scored_samples).then(|| (percent(score.figure()), against))
    });
    view! {
        <div class="slider">
            <input
                type="range"
                aria-label="Clip"
                min="0"
                max=move || subject.with(|inspection, _| inspection.explanation.curve.len() - 1)
                prop:value=move || subject.with(|_, point| point)
                aria-valuetext=figure(|point| number(point.clip))
                on:input=move |event| subject.draft.set(event_target_value(&event).parse().ok())
                on:change=move |_| commit.run(())
            />
            <Button name="Reset the clip" unavailable=Signal::derive(move || !is_by_hand()) press=reset />
        </div>
        <dl class="readout">
            <div><dt>"Clip"</dt><dd id="clip">{figure(|point| number(point.clip))}</dd></div>
            <div><dt>"Beyond it"</dt><dd>{figure(|point| percent(point.clipped_share))}</dd></div>
            <div>
                <dt>"Squared error"</dt>
                <dd>
                    <span id="error">{figure(|point| number(point.measured()))}</span>
                    <small>{figure(|point| format!("{} rounding + {} clipping", number(point.measured_rounding), number(point.measured_clipping)))}</small>
                </dd>
            </div>
            <div class:stale=move || accuracy.stale.get() || subject.draft.with(Option::is_some)>
                <dt>"Integer model's accuracy"</dt>
                <dd>{move || accuracy.value.get().map(|(accuracy, against)| view! { <span id="accuracy">{accuracy}</span> <small>{against}</small> })}</dd>
            </div>
        </dl>
        <Show when=move || subject.with(|inspection, _| inspection.clip.is_none()) == Some(true)>
            <p class="hint">"This layer is left in float, so its clip has no effect on the model."</p>
        </Show>
    }
}
