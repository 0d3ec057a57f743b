//! One file for each view.

mod blame;
mod clips;
mod experiments;
mod headline;
mod images;
mod inspect;
mod lab;
mod speed;
mod trace;
mod widths;

pub(crate) use blame::Blame;
pub(crate) use clips::Clips;
use clipscope_experiment::{QuantizeReport, words::count};
pub(crate) use experiments::Experiments;
pub(crate) use headline::Headline;
pub(crate) use images::Images;
pub(crate) use inspect::Inspect;
pub(crate) use lab::Lab;
use leptos::prelude::*;
pub(crate) use speed::Speed;
pub(crate) use widths::Widths;

use crate::{
    app::app,
    memo::memo,
    widgets::{Choices, Segments},
};

/// The switch between linear and logarithmic histograms.
#[component]
fn CountScale() -> impl IntoView {
    let choices =
        Choices::of([(false, "Linear"), (true, "Log")], |state| state.log, |state, log| state.log = log);
    view! { <Segments label="Counts" choices /> }
}

fn layer_names() -> Memo<Vec<String>> {
    let report = app().report;
    memo(move || {
        report.get().iter().flat_map(|report| &report.run.layers).map(|layer| layer.name.clone()).collect()
    })
}

/// The corner of a table of accuracies.
fn of_images(report: &QuantizeReport) -> String {
    format!("Of {} images", count(report.data.scored_samples))
}
