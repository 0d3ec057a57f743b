//! One test image: its thumbnail, and what both models made of it.

use clipscope_experiment::Answer;
use leptos::prelude::*;

use crate::{app::app, memo::memo, picture::Painted};

/// Shows an image's class if it has one, and both models' answers.
#[component]
pub(super) fn Outcomes(image: usize, label: u32, float: Answer, quantized: Answer) -> impl IntoView {
    let (app, is_saved) = (app(), app().shows_saved());
    let texts = memo(move || {
        let data = &app.report()?.data;
        let class = |class: u32| {
            let name = data.class_names.get(class as usize).cloned().unwrap_or_else(|| class.to_string());
            // A bare number would read as a part of the confidence after it.
            if name.parse::<u32>().is_ok() { format!("class {name}") } else { name }
        };
        let title = match (data.labelled, is_saved.get()) {
            (true, true) => format!("Image {image}: {}", class(label)),
            (true, false) => class(label),
            (false, _) => format!("Image {image}"),
        };
        Some((
            title,
            [float, quantized].map(|it| format!("{} {:.0}%", class(it.class), 100.0 * it.confidence)),
        ))
    });
    move || {
        let (title, [float, quantized]) = texts.get()?;
        Some(
            view! { <strong>{title}</strong> <span>"float: " {float}</span> <span>"integer: " {quantized}</span> },
        )
    }
}

#[component]
pub(super) fn Thumbnail(image: Signal<usize>) -> impl IntoView {
    let (picture, is_saved) = (app().picture(image), app().shows_saved());
    view! { <Show when=move || !is_saved.get()><Painted picture label=Signal::derive(move || format!("Image {}", image.get())) /></Show> }
}
