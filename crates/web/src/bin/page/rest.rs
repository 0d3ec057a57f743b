//! The code that the first screen does not need. The site's build moves all that only this reaches into a file of its own.

use clipscope_experiment::{Document, DocumentError, Report};
use clipscope_web::link::View;
use leptos::prelude::*;
use wasm_split_helpers::{SplitLoaderError, wasm_split};

use crate::{browser, library::library, views};

#[derive(Clone, Copy)]
pub(crate) enum Part {
    View(View),
    CompareHeadline,
    SavedRun,
}

pub(crate) struct Rest {
    draw: fn(Part) -> AnyView,
    pub(crate) read_document: fn(&str) -> Result<Document, DocumentError>,
    pub(crate) save_report: fn(&str, Report),
}

#[wasm_split(rest, fallible)]
fn fetch() -> Result<&'static Rest, SplitLoaderError> {
    Ok(&Rest { draw, read_document: Document::from_json, save_report: browser::save_report })
}

/// A later call tries again after a failure.
pub(crate) async fn rest() -> Result<&'static Rest, String> {
    fetch().await.map_err(|_| {
        "A part of the page could not be fetched. Check the connection, or reload the page".into()
    })
}

/// Draws a part as soon as its code is there.
pub(crate) fn on_demand(part: Part) -> AnyView {
    let library = library();
    if library.rest.get_untracked().is_none() {
        library.with_rest(|_| {});
    }
    (move || library.rest.get().map(|rest| untrack(|| (rest.draw)(part)))).into_any()
}

fn draw(part: Part) -> AnyView {
    match part {
        Part::View(View::Clips) => views::Clips().into_any(),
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
