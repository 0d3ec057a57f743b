//! The code that the first screen does not need. The site's build moves all that only this reaches into a file of its own.

use clipscope_experiment::{Document, QuantizeReport};
use clipscope_web::{describe, html_report, link::View, outcome::Outcome};
use leptos::prelude::*;
use wasm_split_helpers::{SplitLoaderError, wasm_split};

use crate::{
    browser,
    library::{Part, Rest},
    views,
};

/// A later call tries again after a failure.
#[wasm_split(rest, fallible)]
pub(crate) fn fetch_rest() -> Result<&'static Rest, SplitLoaderError> {
    Ok(&Rest { draw, read_document: Document::from_json, save_report: browser::save_report, save_html })
}

fn save_html(outcome: &Outcome<QuantizeReport>) {
    let html = html_report::html(&outcome.report, outcome.command().as_deref());
    browser::save(&(describe::file_stem(&outcome.report) + ".html"), "text/html", &html);
}

fn draw(part: Part) -> AnyView {
    match part {
        Part::View(View::Clips) => views::Clips().into_any(),
        Part::View(View::Map) => views::NetworkMap().into_any(),
        Part::View(View::Path) => views::ModelPath().into_any(),
        Part::View(View::Inspect) => views::Inspect().into_any(),
        Part::View(View::Steps) => views::Steps().into_any(),
        Part::View(View::Bits) => views::Widths().into_any(),
        Part::View(View::Blame) => views::Blame().into_any(),
        Part::View(View::Size) => views::Size().into_any(),
        Part::View(View::Images) => views::Images().into_any(),
        Part::View(View::Outputs) => views::Outputs().into_any(),
        Part::View(View::Speed) => views::Speed().into_any(),
        Part::View(View::Compare) => views::Compare().into_any(),
        Part::View(View::Lab) => views::Lab().into_any(),
        Part::View(View::Experiments) => views::Experiments().into_any(),
        Part::CompareHeadline => views::CompareHeadline().into_any(),
        Part::SavedRun => views::SavedRun().into_any(),
    }
}
