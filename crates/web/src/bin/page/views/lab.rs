//! One tensor and no model: the recursion step by step.

use clipscope_experiment::{Choice, Explanation, Sample, TensorReport, words::*};
use clipscope_quant::{Method, parse_clip};
use clipscope_web::{
    chart::{Chart, Ink},
    figures::{error, histogram::OnGrid},
    prose,
    protocol::{LabTensor, Source},
    rows::{Rows, under},
};
use leptos::prelude::*;

use super::CountScale;
use crate::{
    app::{Latest, app},
    controls::{DeviceControl, GridControl},
    figure::Figure,
    library::library,
    memo::memo,
    tooltip::{Term, meaning},
    widgets::{Button, Choices, Field, Menu, NumberField, OpenButton, Segments, Table, notes},
};

const INK: Ink = Ink::Method(Method::Octav);

fn latest<T: Clone + PartialEq + Send + Sync + 'static>(
    part: impl Fn(&TensorReport, &Explanation) -> Option<T> + Send + Sync + 'static,
) -> Latest<T> {
    let app = app();
    app.keep(move || {
        let report = app.lab_report.get()?;
        report.tensors.first().and_then(|tensor| part(tensor, tensor.explanation.as_ref()?))
    })
}

#[component]
pub(crate) fn Lab() -> impl IntoView {
    let app = app();
    let (log, step) = (app.select(|state| state.log), app.select(|state| state.lab.step));
    let in_view =
        move |explanation: &Explanation| step.get().unwrap_or(usize::MAX).min(explanation.iterates.len() - 1);
    let chart = move |draw: fn(&TensorReport, &Explanation, usize, bool) -> Chart| {
        latest(move |tensor, explanation| Some(draw(tensor, explanation, in_view(explanation), log.get())))
    };
    let histogram = chart(|tensor, explanation, step, log| {
        let (distribution, grid, clip) =
            (&explanation.distribution, explanation.grid, explanation.iterates[step].clip);
        OnGrid {
            title: format!("{} on the grid", tensor.name),
            quantity: "value",
            distribution,
            grid,
            clip,
            ink: INK,
            draggable: false,
        }
        .chart(250.0, log)
    });
    let curve = chart(|tensor, explanation, step, _| {
        error::against_clip(
            format!("{} error against clip", tensor.name),
            explanation,
            step + 1,
            explanation.iterates[step].clip,
            INK,
            false,
        )
    });
    let headline = latest(|_, explanation| Some(prose::lab_headline(explanation)));
    let about = latest(|tensor, _| {
        Some(format!(
            "The tensor “{}” has {} values, the largest {}. ",
            tensor.name,
            count(tensor.shape.iter().product()),
            number(tensor.max)
        ))
    });
    let far_outliers = app.select(|state| state.lab.chosen() == LabTensor::Sample(Sample::Outliers));
    let is_recorded = app.select(|state| state.lab.recorded.is_some());
    let position = latest(move |_, explanation| {
        let (step, iterates) = (in_view(explanation), &explanation.iterates);
        Some(Position {
            step,
            steps: iterates.len(),
            first_clip: iterates[0].clip,
            clip: iterates[step].clip,
        })
    });
    view! {
        <section class="lead" aria-label="Result">
            <h1 class:stale=headline.stale>{move || headline.value.get().unwrap_or("One tensor, no model…".into())}</h1>
            <p class="lede">
                {about.value} "A small " <Term word="clip" meaning=meaning::CLIP />
                " cuts off too much and a large one rounds too coarsely. OCTAV's recursion finds the balance in a few steps."
                <Show when=move || far_outliers.get()>
                    " With outliers this far, the measured error can have two minima. The sweep then takes the far one, which keeps the outliers \
                     by rounding everything else to zero: less error, and no information (the paper's Appendix G)."
                </Show>
                <Show when=move || is_recorded.get()>
                    " Here a few outliers hold much of the squared error. The sweep raises its clip to serve them, and rounds the rest more coarsely (the paper's Appendix G)."
                </Show>
            </p>
            {move || app.lab_report.get().map(|report| notes(&report.notes))}
        </section>
        <section class="controls" aria-label="Settings"><LabControls /></section>
        <div class="panel">
            <section class="card">
                <Stepper position=position.value />
                <div class="pair">
                    <Figure title="Values on the grid" chart=histogram>"The levels and the clipped tails at the iterate in view."</Figure>
                    <Figure title="Error against clip" chart=curve>
                        "The rings are the iterates so far, on OCTAV's " <Term word="model" meaning=meaning::MODELLED /> " of the error. Marks that coincide are stacked."
                    </Figure>
                </div>
            </section>
            <section class="card pair">
                <Figure title="The recursion" chart=chart(|_, explanation, step, _| error::recursion(explanation, step))>
                    "The next clip is the sum of the magnitudes beyond this one, over their count plus a small share of the rest."
                </Figure>
                <Figure title="Slopes for training" chart=chart(|_, explanation, step, _| error::slopes(explanation.iterates[step].clip))>
                    "Beyond the clip, straight-through (STE) passes the whole gradient, piecewise-linear (PWL) none, and magnitude-aware (MAD) a fading share."
                </Figure>
            </section>
            <section class="card pair">
                <div class="stack">
                    <h2 class="title">"Each method's choice"</h2>
                    <Table label="Each method's choice" rows=latest(|_, explanation| Some(choice_rows(explanation))) />
                </div>
                <Show when=move || !is_recorded.get()><Timing /></Show>
            </section>
        </div>
    }
}

fn choice_rows(explanation: &Explanation) -> Rows {
    let row = |choice: &Choice| {
        let beyond = explanation.curve[error::nearest_point(explanation, choice.clip.into())].clipped_share;
        vec![prose::method_name(choice.method), number(choice.clip), percent(beyond), number(choice.mse)]
    };
    under(&["Method", "Clip", "Beyond it", "Squared error"], explanation.choices.iter().map(row))
}

#[component]
fn LabControls() -> impl IntoView {
    let app = app();
    let library = library();
    let current = app.select(|state| state.lab.chosen());
    let options = move || {
        let samples = Sample::ALL
            .iter()
            .map(|&sample| (LabTensor::Sample(sample), prose::sample_name(sample).to_owned()));
        let own = app.own_tensors.get().into_iter().map(|name| (LabTensor::Own(name.clone()), name));
        let recorded = app
            .recorded
            .get()
            .into_iter()
            .flatten()
            .map(|(name, _)| (LabTensor::Recorded(name.clone()), name));
        samples.chain(own).chain(recorded).collect()
    };
    let choose = move |tensor: LabTensor| {
        app.change(|state| {
            (state.lab.guess, state.lab.step, state.lab.recorded) = (None, None, None);
            state.lab.unsigned = tensor == LabTensor::Sample(Sample::Relu);
            match tensor {
                LabTensor::Sample(sample) => (state.lab.sample, state.lab.tensor) = (sample, None),
                LabTensor::Own(name) => state.lab.tensor = Some(name),
                LabTensor::Recorded(name) => {
                    library.calibrated(&name).into_iter().for_each(|it| state.open_recorded(&name, it.grid))
                }
            }
        });
    };
    let signs = Choices::of(
        [(false, "Signed"), (true, "Unsigned")],
        |state| state.lab.unsigned,
        |state, unsigned| state.lab.unsigned = unsigned,
    );
    view! {
        <div class="group">
            <Field label="Tensor">
                <Menu label="Tensor" choices=Choices::live(options, move || current.get(), choose) />
                <OpenButton label="Open a tensor (safetensors, PyTorch, ONNX or NumPy)" source=Source::TensorFile />
            </Field>
            <p class="hint">"Or drop a .npy or safetensors file on the page. Nothing is uploaded."</p>
        </div>
        <div class="group">
            <Segments label="Bits" choices=Choices::bits(|state| state.lab.bits, |state, bits| state.lab.bits = bits) />
            <Segments label="Codes" meaning=meaning::SIGNS choices=signs />
            <GridControl />
        </div>
        <DeviceControl />
    }
}

/// The iterate in view.
#[derive(Clone, Copy, PartialEq)]
struct Position {
    step: usize,
    steps: usize,
    first_clip: f32,
    clip: f32,
}

#[component]
fn Stepper(position: Memo<Option<Position>>) -> impl IntoView {
    let (app, guess) = (app(), app().select(|state| state.lab.guess));
    let set_guess = move |text: &str| {
        let guess = if text.is_empty() { Ok(None) } else { parse_clip(text).map(Some) };
        guess.map(|guess| app.change(|state| (state.lab.guess, state.lab.step) = (guess, Some(0)))).is_ok()
    };
    let button = move |name: &'static str, to: fn(usize) -> usize| {
        let target = memo(move || {
            position.get().and_then(|Position { step, steps, .. }| {
                Some(to(step)).filter(|&next| next != step && next < steps)
            })
        });
        let press = move || app.change(|state| state.lab.step = target.get_untracked());
        view! { <Button name unavailable=Signal::derive(move || target.get().is_none()) press /> }
    };
    view! {
        <div class="toolbar">
            <Field label="First guess">
                <NumberField
                    label="First guess"
                    expected="a clip of at least 0".into()
                    placeholder=Signal::derive(move || position.get().map(|position| number(position.first_clip)).unwrap_or_default())
                    value=Signal::derive(move || guess.get().map(|guess| guess.to_string()).unwrap_or_default())
                    accept=set_guess
                />
            </Field>
            <Field label="Recursion">
                {button("Restart", |_| 0)} {button("Back", |step| step.saturating_sub(1))} {button("Step", |step| step + 1)}
            </Field>
            <p class="verdict" id="iterate" aria-live="polite">
                {move || position.get().map(|Position { step, steps, clip, .. }| format!("Iterate {} of {steps}: clip {}", step + 1, number(clip)))}
            </p>
            <CountScale />
        </div>
    }
}

#[component]
fn Timing() -> impl IntoView {
    let app = app();
    let rows = memo(move || {
        let timing = app.lab_report.get()?.tensors.first()?.timing?;
        let times = [
            (Method::Max, timing.max_seconds),
            (Method::Octav, timing.octav_seconds),
            (Method::Sweep, timing.sweep_seconds),
        ];
        let row = |(method, seconds): (Method, f64)| {
            vec![
                prose::method_name(method),
                duration(seconds),
                format!("{}×", number(seconds / timing.octav_seconds)),
            ]
        };
        Some(under(&["Method", "Time", "Against OCTAV"], times.map(row)))
    });
    view! {
        <div class="stack">
            <h2 class="title">"OCTAV against the sweep, on this device"</h2>
            <p class="hint">"The median of five rounds on this tensor. On WebGPU, each time includes the upload and the read-back."</p>
            <Show when=move || rows.with(Option::is_some)>
                <Table label="Times" rows=Latest { value: rows, stale: memo(move || !app.current.get()) } />
            </Show>
            <p><Button name="Time them" press=move || app.timings.update(|timings| *timings += 1) /></p>
        </div>
    }
}
