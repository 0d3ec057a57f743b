//! One tensor and no model: the recursion step by step.

use clipscope_experiment::{Choice, CurvePoint, Explanation, Sample, TensorReport, words::*};
use clipscope_quant::{Method, parse_clip};
use clipscope_web::{
    chart::{Chart, Ink},
    figures::{error, histogram::OnGrid},
    inputs::Kind,
    job_spec::LabTensor,
    prose,
    rows::{Rows, under},
};
use leptos::prelude::*;

use super::{CountScale, command::Command, device_line};
use crate::{
    app::{Latest, app},
    controls::{DeviceControl, GridControl},
    figure::Figure,
    library::library,
    memo::memo,
    sources::KeptFiles,
    tooltip::{Term, meaning},
    widgets::{Button, Choices, Field, Menu, NumberField, OpenButton, Segments, Table, notes},
};

const INK: Ink = Ink::Method(Method::Octav);

fn latest<T: Clone + PartialEq + Send + Sync + 'static>(
    part: impl Fn(&TensorReport, &Explanation) -> Option<T> + Send + Sync + 'static,
) -> Latest<T> {
    let (app, name) = (app(), app().select(|state| state.lab.tensor.clone()));
    // Only a saved report has more than one tensor.
    app.keep(app.lab_outcome, move |outcome| {
        let tensors = &outcome.report.tensors;
        let tensor =
            tensors.iter().find(|tensor| Some(&tensor.name) == name.get().as_ref()).or(tensors.first())?;
        part(tensor, tensor.explanation.as_ref()?)
    })
}

/// Tells whether the lab shows a saved report, which cannot be changed.
fn shows_saved() -> Memo<bool> {
    let app = app();
    memo(move || app.lab_outcome.with(|outcome| outcome.as_ref().is_some_and(|it| it.saved_as().is_some())))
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
            low: None,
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
    let tensor = memo(move || app.lab_outcome.get()?.tensor().cloned());
    let far_outliers = memo(move || tensor.get() == Some(LabTensor::Sample(Sample::Outliers)));
    let (is_recorded, is_saved) =
        (memo(move || matches!(tensor.get(), Some(LabTensor::Recorded(_)))), shows_saved());
    let has_times = latest(|tensor, _| tensor.timing).is_there();
    let absence = app.watch(|session| {
        if session.failure().is_some() { "Waiting for a tensor." } else { "One tensor, no model…" }
    });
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
            <h1 class:stale=headline.stale>{move || headline.value.get().unwrap_or(absence.get().into())}</h1>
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
            <div class="origin" class:stale=headline.stale>
                <p class="hint" id="device">{move || app.lab_outcome.get().map(|it| device_line(&it.report.device))}</p>
                <Command line=memo(move || app.lab_outcome.get()?.command()) />
            </div>
            {move || app.lab_outcome.get().map(|outcome| notes(&outcome.report.notes))}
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
            <TwoSided />
            <section class="card pair">
                <div class="stack">
                    <h2 class="title">"Each method's choice"</h2>
                    <Table label="Each method's choice" rows=latest(|_, explanation| Some(choice_rows(explanation))) />
                </div>
                <Show when=move || !is_recorded.get() && (!is_saved.get() || has_times())><Timing /></Show>
            </section>
        </div>
    }
}

/// Shows a tensor that has negative values on levels with a zero point, at the stepper's iterate.
#[component]
fn TwoSided() -> impl IntoView {
    let (log, step) = (app().select(|state| state.log), app().select(|state| state.lab.step));
    let in_view = move |it: &Explanation| step.get().unwrap_or(usize::MAX).min(it.iterates.len() - 1);
    let histogram = latest(move |tensor, _| {
        let it = tensor.two_sided.as_ref()?;
        let (title, CurvePoint { clip, low, .. }) =
            (format!("{} with a zero point", tensor.name), it.iterates[in_view(it)]);
        let (distribution, grid) = (&it.distribution, it.grid);
        Some(
            OnGrid { title, quantity: "value", distribution, grid, clip, low, ink: INK, draggable: false }
                .chart(250.0, log.get()),
        )
    });
    let recursion = latest(move |tensor, _| {
        tensor.two_sided.as_ref().map(|it| error::two_sided_recursion(it, in_view(it)))
    });
    let gain =
        latest(|tensor, symmetric| Some(prose::zero_point_gain(symmetric, tensor.two_sided.as_ref()?)));
    let has_negatives = latest(|tensor, _| Some(tensor.two_sided.is_some())).value;
    view! {
        <Show when=move || has_negatives.get() == Some(true)>
            <section class="card">
                <div class="heading">
                    <h2 class="title">"With a " <Term word="zero point" meaning=meaning::ZERO_POINTS /></h2>
                    <span class="hint" id="two-sided">{gain.value}</span>
                </div>
                <div class="pair">
                    <Figure title="Values between two ends" chart=histogram>"No codes are spent on a side that has few values."</Figure>
                    <Figure title="The two-sided recursion" chart=recursion>"Both ends move until the two tails overshoot by the same total."</Figure>
                </div>
            </section>
        </Show>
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
    let own = app.watch(|session| {
        let saved = session.documents().explained.iter().filter_map(|it| {
            Some((
                it.saved_as()?.clone(),
                it.report.tensors.iter().map(|tensor| tensor.name.clone()).collect(),
                true,
            ))
        });
        let own = session.own_tensors().iter().map(|(file, names)| (file.clone(), names.clone(), false));
        own.chain(saved).collect::<Vec<(_, Vec<String>, _)>>()
    });
    let options = move || {
        let samples = Sample::ALL
            .iter()
            .map(|&sample| (LabTensor::Sample(sample), prose::sample_name(sample).to_owned()));
        let are_several = own.with(Vec::len) > 1;
        let own = own.get().into_iter().flat_map(|(file, names, is_saved)| {
            names.into_iter().map(move |name| {
                let label = match (is_saved, are_several) {
                    (true, _) => format!("{name}, saved in {}", file.name),
                    (_, true) => format!("{name}, of {}", file.name),
                    _ => name.clone(),
                };
                (LabTensor::Own(Some(file.clone()), name), label)
            })
        });
        let recorded =
            library.recorded().into_iter().map(|it| (LabTensor::Recorded(it.name.clone()), it.name));
        samples.chain(own).chain(recorded).collect()
    };
    let choose = move |tensor: LabTensor| {
        app.change(|state| match tensor {
            LabTensor::Recorded(name) => {
                library.calibrated(&name).into_iter().for_each(|it| state.open_recorded(&name, it.grid))
            }
            tensor => state.lab.choose(tensor),
        });
    };
    let is_saved = shows_saved();
    let about_saved = move || {
        let outcome = app.lab_outcome.get()?;
        let grid = outcome.report.settings.grid;
        Some(format!(
            "A saved report, read-only: {}. It is on the {} {} grid.",
            outcome.saved_as()?.name,
            grid.kind,
            self::grid(grid)
        ))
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
                <OpenButton label="Open a tensor (safetensors, PyTorch, ONNX or NumPy)" kind=Kind::Tensors />
            </Field>
            <p class="hint">"Or drop a .npy or safetensors file on the page. Nothing is uploaded."</p>
            <KeptFiles />
        </div>
        <div class="group" hidden=move || !is_saved.get()><p class="hint">{about_saved}</p></div>
        <div class="group" hidden=is_saved>
            <Segments label="Bits" choices=Choices::bits(|state| state.lab.bits, |state, bits| state.lab.bits = bits) />
            <Segments label="Codes" meaning=meaning::SIGNS choices=signs />
            <GridControl />
        </div>
        <Show when=move || !is_saved.get()><DeviceControl /></Show>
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
    let (app, guess, is_saved) = (app(), app().select(|state| state.lab.guess), shows_saved());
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
            <Show when=move || !is_saved.get()><Field label="First guess">
                <NumberField
                    label="First guess"
                    expected="a clip of at least 0".into()
                    placeholder=Signal::derive(move || position.get().map(|position| number(position.first_clip)).unwrap_or_default())
                    value=Signal::derive(move || guess.get().map(|guess| guess.to_string()).unwrap_or_default())
                    accept=set_guess
                />
            </Field></Show>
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
    let (timing, is_saved) = (latest(|tensor, _| Some(tensor.timing)).value, shows_saved());
    let rows = memo(move || {
        let timing = timing.get()??;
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
            <h2 class="title">"OCTAV against the sweep, in time"</h2>
            <p class="hint">"The median of five rounds on this tensor. On WebGPU, each time includes the upload and the read-back."</p>
            <Show when=move || rows.with(Option::is_some)>
                <Table label="Times" rows=Latest { value: rows, stale: memo(move || !app.status.get().is_current) } />
            </Show>
            <p hidden=is_saved><Button name="Time them" press=move || app.act(|session| session.time()) /></p>
        </div>
    }
}
