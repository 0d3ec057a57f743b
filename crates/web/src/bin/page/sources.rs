//! The model and the data, and how images are brought from one to the other.

use std::str::FromStr;

use clipscope_experiment::{DataInfo, words};
use clipscope_model::{Architecture, Interpolation, Normalization};
use clipscope_web::{
    link::{FIGURES, State, figures_text, parse_figures},
    protocol::{BUILT_IN_DATA, BUILT_IN_MODELS, Setup, Source},
};
use leptos::prelude::*;

use crate::{
    app::app,
    memo::memo,
    picture::Painted,
    widgets::{Button, Choices, Field, Menu, NumberField, OpenButton, Segments},
};

#[component]
pub(crate) fn Sources() -> impl IntoView {
    let app = app();
    let models = served(
        || BUILT_IN_MODELS.map(str::to_owned).to_vec(),
        |state| &state.names.model,
        Source::BuiltInModel,
    );
    let data = served(
        move || [vec![BUILT_IN_DATA.to_owned()], app.fetched.get()].concat(),
        |state| &state.names.data,
        Source::ServedData,
    );
    let (preview, input) = (memo(move || app.preview.get()), app.latest(|report| Some(report.model.input)));
    let is_open = RwSignal::new(false);
    view! {
        <div class="group sources">
            <Field label="Model">
                <Menu label="Model" choices=models />
                <OpenButton label="Open a model (ONNX, safetensors or PyTorch)" source=Source::ModelFiles />
            </Field>
            <Field label="Data">
                <Menu label="Data" choices=data />
                <OpenButton label="Open data (a zip, images, NumPy, IDX or CIFAR-10 files)" source=Source::DataFiles />
            </Field>
            <div class="together preview">
                <p class="hint">"Or drop them here. Nothing is uploaded."</p>
                <OpenButton label="Open a folder of data" source=Source::DataFolder />
            </div>
            <details on:toggle=move |_| is_open.set(true)>
                <summary>"Preprocessing"</summary>
                <Show when=move || is_open.get()>
                    <div class="group">
                        <div class="together preview" class:stale=input.stale>
                            <Painted picture=preview label="The first image, preprocessed" />
                            <p class="hint">{move || input.value.get().map(|shape| format!("The first image as the model gets it: {shape}."))}</p>
                        </div>
                        <Preprocessing />
                    </div>
                </Show>
            </details>
        </div>
    }
    .into_any()
}

/// Those that the server has, and the user's own while it is in use.
fn served(
    offered: impl Fn() -> Vec<String> + Send + Sync + 'static,
    name: fn(&State) -> &String,
    source: fn(String) -> Source,
) -> Choices {
    let app = app();
    let in_use = app.select(move |state| name(state).clone());
    let options = move || {
        let mut names = offered();
        names.extend(Some(in_use.get()).filter(|name| !names.contains(name)));
        names.into_iter().map(|name| (name.clone(), name)).collect()
    };
    Choices::live(options, move || in_use.get(), move |name| app.open(source(name), &[]))
}

#[component]
fn Preprocessing() -> impl IntoView {
    const SIZE: &str = "a side such as 224, or a height and a width such as 96x128";
    let app = app();
    let order = Choices::of(
        [((false, false), "Find"), ((true, false), "RGB"), ((false, true), "BGR")],
        |state| (state.setup.rgb, state.setup.preprocessing.bgr),
        |state, order| (state.setup.rgb, state.setup.preprocessing.bgr) = order,
    );
    let filters = [(None, "The model's, or bilinear".to_owned())]
        .into_iter()
        .chain(Interpolation::ALL.iter().map(|&filter| (Some(filter), filter.to_string())));
    let filters = Choices::of(
        filters,
        |state| state.setup.preprocessing.interpolation,
        |state, filter| state.setup.preprocessing.interpolation = filter,
    );
    let answers = app.select(|state| state.setup.answers().join("; "));
    let architectures = [(None, "Recognize it".to_owned())]
        .into_iter()
        .chain(Architecture::ALL.iter().map(|&known| (Some(known), known.to_string())));
    let architectures = Choices::of(
        architectures,
        |state| state.setup.architecture,
        |state, known| state.setup.architecture = known,
    );
    let (classes, is_weights) = (
        app.select(|state| state.setup.classes.clone()),
        app.latest(|report| Some(report.model.architecture.is_some())),
    );
    view! {
        <div class="abreast">
            <Step label="Resize" expected=SIZE
                given=|setup| text_of(setup.preprocessing.resize) in_use=|data| text_of(data.preprocessing.resize)
                set=|setup, text, _| optional(text).map(|resize| setup.preprocessing.resize = resize) />
            <Step label="Crop" expected=SIZE
                given=|setup| text_of(setup.preprocessing.crop) in_use=|data| text_of(data.preprocessing.crop)
                set=|setup, text, _| optional(text).map(|crop| setup.preprocessing.crop = crop) />
        </div>
        <Field label="Interpolation"><Menu label="Interpolation" choices=filters /></Field>
        <Step label="Mean" expected=FIGURES
            given=|setup| figures_text(&setup.mean) in_use=|data| words::figures(&data.normalization.mean)
            set=|setup, text, shown| parse_figures(text).ok().map(|mean| type_one(&mut setup.mean, mean, &mut setup.std, &shown.std)) />
        <Step label="Std" expected=FIGURES
            given=|setup| figures_text(&setup.std) in_use=|data| words::figures(&data.normalization.std)
            set=|setup, text, shown| parse_figures(text).ok().map(|std| type_one(&mut setup.std, std, &mut setup.mean, &shown.mean)) />
        <Segments label="Colour order" choices=order compact=true />
        <Field label="Order of classes">
            <p class="hint">{move || classes.get().unwrap_or("As the data has it".into())}</p>
            <Show when=move || classes.with(Option::is_some)>
                <Button name="Clear" press=move || app.change(|state| state.setup.classes = None) />
            </Show>
            <OpenButton label="Open a list of classes, one on each line" source=Source::ClassesFile />
        </Field>
        <Step label="Images to calibrate on" expected="a whole number of at least 1"
            given=|setup| text_of(setup.calibration) in_use=|data| data.calibration_samples.to_string()
            set=|setup, text, _| optional(text).filter(|&count| count != Some(0)).map(|count| setup.calibration = count) />
        <Show when=move || is_weights.value.get() != Some(false)>
            <Field label="Architecture"><Menu label="Architecture" choices=architectures /></Field>
        </Show>
        <Show when=move || !answers.with(String::is_empty)>
            <Field label="Your answers">
                <p class="hint">{answers}</p>
                <Button name="Forget" press=move || app.change(|state| state.setup.forget_answers()) />
            </Field>
        </Show>
    }
    .into_any()
}

/// A figure that is left out beside a given one is 0.5, so the other field must keep what it shows.
fn type_one(own: &mut Vec<f64>, typed: Vec<f64>, other: &mut Vec<f64>, shown: &[f64]) {
    if !typed.is_empty() && other.is_empty() && shown != [0.5] {
        *other = shown.to_vec();
    }
    *own = typed;
}

/// A field that may be left empty, and then shows what was worked out in its place.
#[component]
fn Step(
    label: &'static str,
    expected: &'static str,
    given: fn(&Setup) -> String,
    in_use: fn(&DataInfo) -> String,
    set: fn(&mut Setup, &str, &Normalization) -> Option<()>,
) -> impl IntoView {
    let app = app();
    let (value, worked_out) =
        (app.select(move |state| given(&state.setup)), app.latest(move |report| Some(in_use(&report.data))));
    let placeholder = Signal::derive(move || {
        worked_out.value.get().filter(|text| !text.is_empty()).unwrap_or("none".into())
    });
    let accept = move |text: &str| {
        let mut is_taken = false;
        let shown =
            app.report.get_untracked().map(|report| report.data.normalization.clone()).unwrap_or_default();
        app.change(|state| is_taken = set(&mut state.setup, text.trim(), &shown).is_some());
        is_taken
    };
    view! { <Field label><NumberField label expected=Signal::stored(expected.to_owned()) value placeholder takes_text=true accept /></Field> }.into_any()
}

fn text_of(value: Option<impl ToString>) -> String {
    value.map(|value| value.to_string()).unwrap_or_default()
}

/// `None` if the text is neither empty nor a value.
fn optional<T: FromStr>(text: &str) -> Option<Option<T>> {
    if text.is_empty() { Some(None) } else { text.parse().ok().map(Some) }
}
