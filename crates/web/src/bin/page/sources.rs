//! The model and the data, and how images are brought from one to the other.

use std::str::FromStr;

use clipscope_experiment::{DataInfo, words};
use clipscope_formats::NO_LABELS;
use clipscope_model::{Architecture, Interpolation, Normalization, listed};
use clipscope_web::{
    inputs::{BUILT_IN_DATA, BUILT_IN_MODELS, FileRef, Kind, MOST_STORED_BYTES, Record, Setup},
    link::{FIGURES, State, figures_text, parse_figures},
    protocol::Source,
};
use leptos::prelude::*;

use crate::{
    app::app,
    hub::HubForm,
    picture::Painted,
    tooltip::meaning,
    widgets::{Button, Choices, Field, Menu, NumberField, OpenButton, Segments},
};

#[component]
pub(crate) fn Sources() -> impl IntoView {
    let app = app();
    let input = app.latest(|report| Some(report.model.input));
    let is_open = RwSignal::new(false);
    view! {
        <div class="group sources">
            <ModelField />
            <DataField />
            <div class="together preview">
                <p class="hint">"Or drop them here. Nothing is uploaded."</p>
                <FolderButton />
            </div>
            <LabelsControl />
            <KeptFiles />
            <details>
                <summary>"From Hugging Face"</summary>
                <div class="group"><HubForm /></div>
            </details>
            <details on:toggle=move |_| is_open.set(true)>
                <summary>"Preprocessing"</summary>
                <Show when=move || is_open.get()>
                    <div class="group">
                        <div class="together preview" class:stale=input.stale>
                            <Painted picture=app.picture(0.into()) label="The first image, preprocessed" />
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

#[component]
pub(crate) fn ModelField() -> impl IntoView {
    view! {
        <Field label="Model">
            <Menu label="Model" choices=menu(Kind::Model, |state| &state.inputs.model) />
            <OpenButton label="Open a model (ONNX, safetensors or PyTorch)" kind=Kind::Model />
        </Field>
    }
}

#[component]
pub(crate) fn DataField() -> impl IntoView {
    view! {
        <Field label="Data">
            <Menu label="Data" choices=menu(Kind::Data, |state| &state.inputs.data) />
            <OpenButton label="Open data (a zip, images, NumPy, IDX or CIFAR-10 files)" kind=Kind::Data />
        </Field>
    }
}

#[component]
pub(crate) fn FolderButton() -> impl IntoView {
    view! { <OpenButton label="Open a folder of data" kind=Kind::Data is_folder=true /> }
}

#[component]
pub(crate) fn LabelsControl() -> impl IntoView {
    let app = app();
    let labels = Choices::of(
        [(false, "Use them"), (true, "Ignore them")],
        |state| state.inputs.setup.labels.as_deref() == Some(NO_LABELS),
        |state, ignored| state.inputs.setup.labels = ignored.then(|| NO_LABELS.to_owned()),
    );
    let (is_own, is_labelled) = (
        app.select(|state| state.inputs.data.id.is_some()),
        app.latest(|report| Some(report.data.labelled)).value,
    );
    let are_ignored = app.select(|state| state.inputs.setup.labels.as_deref() == Some(NO_LABELS));
    view! {
        <Show when=move || are_ignored.get() || (is_own.get() && is_labelled.get() != Some(false))>
            <Segments label="Labels" meaning=meaning::LABELS choices=labels compact=true />
        </Show>
    }
}

/// Lists what the site serves, and then the user's own. Namesakes are numbered.
fn menu(kind: Kind, file: fn(&State) -> &FileRef) -> Choices {
    let (app, in_use) = (app(), app().select(move |state| file(state).clone()));
    let files = app.watch(move |session| {
        let served: Vec<&str> = match kind {
            Kind::Model => BUILT_IN_MODELS.into(),
            _ => [BUILT_IN_DATA].into_iter().chain(session.fetched().iter().map(String::as_str)).collect(),
        };
        let mut files: Vec<FileRef> =
            served.into_iter().map(FileRef::named).chain(session.own(kind).cloned()).collect();
        files.extend(Some(file(session.state()).clone()).filter(|in_use| !files.contains(in_use)));
        files
    });
    let options = move || {
        let files = files.get();
        let name = |(nth, file): (usize, &FileRef)| match files[..nth]
            .iter()
            .filter(|it| it.name == file.name)
            .count()
        {
            0 => (file.clone(), file.name.clone()),
            earlier => (file.clone(), format!("{} ({})", file.name, earlier + 1)),
        };
        files.iter().enumerate().map(name).collect()
    };
    Choices::live(options, move || in_use.get(), move |file| app.open(Source::Chosen(kind, file), Vec::new()))
}

/// Shows what the browser holds of the user's files.
#[component]
pub(crate) fn KeptFiles() -> impl IntoView {
    let (app, files) = (app(), app().watch(|session| session.kept_and_not()));
    let about = move || {
        let (kept, others) = files.get();
        let names = |records: &[Record]| listed(records.iter().rev().map(|record| &record.file.name), 3);
        let [size, room] =
            [kept.iter().map(|it| it.bytes).sum(), MOST_STORED_BYTES].map(|size| words::bytes(size as usize));
        let sentences = [
            (!kept.is_empty()).then(|| format!("This browser keeps {size} of your files, up to {room}.")),
            (!others.is_empty()).then(|| {
                format!("A reload would lose {}, for want of storage (at most {room}).", names(&others))
            }),
        ];
        sentences.into_iter().flatten().collect::<Vec<_>>().join(" ")
    };
    view! {
        <Show when=move || files.with(|files| files.0.len() + files.1.len() > 0)>
            <div class="together kept">
                <p class="hint" title=move || files.with(|files| listed(files.0.iter().rev().map(|it| &it.file.name), 20))>{about}</p>
                <Button name="Forget them" press=move || app.act(|session| session.forget(None)) />
            </div>
        </Show>
    }
}

#[component]
pub(crate) fn Preprocessing() -> impl IntoView {
    const SIZE: &str = "a side such as 224, or a height and a width such as 96x128";
    let app = app();
    let order = Choices::of(
        [((false, false), "Find"), ((true, false), "RGB"), ((false, true), "BGR")],
        |state| (state.inputs.setup.rgb, state.inputs.setup.preprocessing.bgr),
        |state, order| (state.inputs.setup.rgb, state.inputs.setup.preprocessing.bgr) = order,
    );
    let filters = [(None, "The model's, or bilinear".to_owned())]
        .into_iter()
        .chain(Interpolation::ALL.iter().map(|&filter| (Some(filter), filter.to_string())));
    let filters = Choices::of(
        filters,
        |state| state.inputs.setup.preprocessing.interpolation,
        |state, filter| state.inputs.setup.preprocessing.interpolation = filter,
    );
    let has_rows = app.latest(|report| Some(report.has_rows())).value;
    let takes_images = move || has_rows.get() != Some(true);
    let answers = app.select(|state| state.inputs.setup.answers().join("; "));
    let architectures = [(None, "Recognize it".to_owned())]
        .into_iter()
        .chain(Architecture::ALL.iter().map(|&known| (Some(known), known.to_string())));
    let architectures = Choices::of(
        architectures,
        |state| state.inputs.setup.architecture,
        |state, known| state.inputs.setup.architecture = known,
    );
    let (classes, is_weights) = (
        app.select(|state| state.inputs.setup.classes.clone()),
        app.latest(|report| Some(report.model.architecture.is_some())),
    );
    view! {
        <Show when=takes_images>
            <div class="abreast">
                <Step label="Resize" expected=SIZE
                    given=|setup| text_of(setup.preprocessing.resize) in_use=|data| text_of(data.preprocessing.resize)
                    set=|setup, text, _| optional(text).map(|resize| setup.preprocessing.resize = resize) />
                <Step label="Crop" expected=SIZE
                    given=|setup| text_of(setup.preprocessing.crop) in_use=|data| text_of(data.preprocessing.crop)
                    set=|setup, text, _| optional(text).map(|crop| setup.preprocessing.crop = crop) />
            </div>
            <Step label="Pad to fit, with grey" expected="a whole number from 0 to 255"
                given=|setup| text_of(setup.preprocessing.pad) in_use=|data| text_of(data.preprocessing.pad)
                set=|setup, text, _| optional(text).map(|grey| setup.preprocessing.pad = grey) />
            <Field label="Interpolation"><Menu label="Interpolation" choices=filters /></Field>
        </Show>
        <Step label="Mean" expected=FIGURES
            given=|setup| figures_text(&setup.mean) in_use=|data| words::figures(&data.normalization.mean)
            set=|setup, text, shown| parse_figures(text).ok().map(|mean| type_one(&mut setup.mean, mean, &mut setup.std, &shown.std)) />
        <Step label="Std" expected=FIGURES
            given=|setup| figures_text(&setup.std) in_use=|data| words::figures(&data.normalization.std)
            set=|setup, text, shown| parse_figures(text).ok().map(|std| type_one(&mut setup.std, std, &mut setup.mean, &shown.mean)) />
        <Show when=takes_images><Segments label="Colour order" choices=order compact=true /></Show>
        <Field label="Order of classes">
            <p class="hint">{move || classes.get().map_or("As the data has it".into(), |list| list.name)}</p>
            <Show when=move || classes.with(Option::is_some)>
                <Button name="Clear" press=move || app.change(|state| state.inputs.setup.classes = None) />
            </Show>
            <OpenButton label="Open a list of classes, one on each line" kind=Kind::Classes />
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
                <Button name="Clear them" press=move || app.change(|state| state.inputs.setup.forget_answers()) />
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

/// Shows a field that may be left empty, and then shows what was worked out in its place.
#[component]
fn Step(
    label: &'static str,
    expected: &'static str,
    given: fn(&Setup) -> String,
    in_use: fn(&DataInfo) -> String,
    set: fn(&mut Setup, &str, &Normalization) -> Option<()>,
) -> impl IntoView {
    let app = app();
    let (value, worked_out) = (
        app.select(move |state| given(&state.inputs.setup)),
        app.latest(move |report| Some(in_use(&report.data))),
    );
    let placeholder = Signal::derive(move || {
        worked_out.value.get().filter(|text| !text.is_empty()).unwrap_or("none".into())
    });
    let accept = move |text: &str| {
        let mut is_taken = false;
        let shown =
            untrack(|| app.report()).map(|report| report.data.normalization.clone()).unwrap_or_default();
        app.change(|state| is_taken = set(&mut state.inputs.setup, text.trim(), &shown).is_some());
        is_taken
    };
    view! { <Field label><NumberField label expected=Signal::stored(expected.to_owned()) value placeholder takes_text=true accept /></Field> }.into_any()
}

fn text_of(value: Option<impl ToString>) -> String {
    value.map(|value| value.to_string()).unwrap_or_default()
}

/// Returns `None` if the text is neither empty nor a value.
fn optional<T: FromStr>(text: &str) -> Option<Option<T>> {
    if text.is_empty() { Some(None) } else { text.parse().ok().map(Some) }
}
