//! An image from the worker, on a canvas.

use clipscope_web::protocol::Picture;
use leptos::{html::Canvas, prelude::*};
use wasm_bindgen::{Clamped, JsCast};
use web_sys::{CanvasRenderingContext2d, HtmlCanvasElement, ImageData};

#[component]
pub(crate) fn Painted(picture: Memo<Option<Picture>>, #[prop(into)] label: Signal<String>) -> impl IntoView {
    let canvas = NodeRef::<Canvas>::new();
    Effect::new(move || {
        match (canvas.get(), picture.get()) {
            (Some(canvas), Some(picture)) => _ = paint(&canvas, &picture),
            // Setting its size clears the picture before.
            (Some(canvas), None) => canvas.set_width(1),
            (None, _) => {}
        }
    });
    let is_large =
        move || picture.with(|picture| picture.as_ref().is_some_and(|picture| picture.shape.width > 56));
    view! { <canvas node_ref=canvas class:smooth=is_large width="1" height="1" role="img" aria-label=label></canvas> }
}

fn paint(canvas: &HtmlCanvasElement, picture: &Picture) -> Option<()> {
    let pixels = picture.pixels.chunks(picture.shape.channels);
    let rgba: Vec<u8> =
        pixels.flat_map(|pixel| [pixel[0], pixel[1 % pixel.len()], pixel[2 % pixel.len()], 255]).collect();
    canvas.set_width(picture.shape.width as u32);
    canvas.set_height(picture.shape.height as u32);
    let context: CanvasRenderingContext2d = canvas.get_context("2d").ok()??.unchecked_into();
    context
        .put_image_data(&ImageData::new_with_u8_clamped_array(Clamped(&rgba), canvas.width()).ok()?, 0.0, 0.0)
        .ok()
}
