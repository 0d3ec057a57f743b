//! One file for each view.

mod blame;
mod clips;
mod command;
mod dragging;
mod experiments;
mod headline;
mod images;
mod inspect;
mod lab;
mod layer_menus;
mod map;
mod outputs;
mod path;
mod saved;
mod size;
mod speed;
mod steps;
mod test_image;
mod trace;
mod widths;

pub(crate) use blame::Blame;
pub(crate) use clips::Clips;
use clipscope_experiment::{
    DeviceInfo, DeviceKind, QuantizeReport,
    words::{capitalized, count},
};
pub(crate) use experiments::Experiments;
pub(crate) use headline::Headline;
pub(crate) use images::Images;
pub(crate) use inspect::Inspect;
pub(crate) use lab::Lab;
use leptos::prelude::*;
pub(crate) use map::NetworkMap;
pub(crate) use outputs::Outputs;
pub(crate) use path::ModelPath;
pub(crate) use saved::{Compare, CompareHeadline, SavedRun};
pub(crate) use size::Size;
pub(crate) use speed::Speed;
pub(crate) use steps::Steps;
pub(crate) use widths::Widths;

use crate::{
    app::app,
    memo::memo,
    widgets::{Choices, Segments},
};

/// Draws the switch between linear and logarithmic histograms.
#[component]
fn CountScale() -> impl IntoView {
    let choices =
        Choices::of([(false, "Linear"), (true, "Log")], |state| state.log, |state, log| state.log = log);
    view! { <Segments label="Counts" choices /> }
}

fn layer_names() -> Memo<Vec<String>> {
    let app = app();
    memo(move || {
        app.report().iter().flat_map(|report| &report.run.layers).map(|layer| layer.name.clone()).collect()
    })
}

/// Makes a text about the report's measure, such as the accuracy.
fn measured(text: fn(&str) -> String) -> Memo<String> {
    let app = app();
    memo(move || text(app.report().map_or("accuracy", |report| report.measure())))
}

/// Says what computed a result.
fn device_line(device: &DeviceInfo) -> impl IntoView + use<> {
    let launches = format!(", in {} shader launches", count(device.shader_launches as usize));
    let why = device.reason.as_ref().or(device.failure.as_ref()).map(|why| format!(", because {why}"));
    let detail =
        String::from_iter((device.kind == DeviceKind::Gpu).then_some(launches).into_iter().chain(why));
    view! { "Computed on " <strong>{device.to_string()}</strong> {detail} "." }
}

/// Returns the corner of a table of scores.
fn of_images(report: &QuantizeReport) -> String {
    let of = if report.gives_classes() { "of" } else { "on" };
    format!(
        "{} {of} {} {}s",
        capitalized(report.measure()),
        count(report.data.scored_samples),
        report.sample_noun()
    )
}
