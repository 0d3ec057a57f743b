//! The one tooltip, for charts and for terms explained in place.

use leptos::{ev, prelude::*};
use web_sys::Event;

use crate::app::{Tooltip, app};

/// Matches `.tooltip` in the style sheet.
const WIDEST: f64 = 320.0;

#[component]
pub(crate) fn TooltipLayer() -> impl IntoView {
    let tooltip = app().tooltip;
    window_event_listener(ev::keydown, move |event| {
        if ["Escape", "PageUp", "PageDown", "Home", "End", "ArrowUp", "ArrowDown"]
            .contains(&event.key().as_str())
        {
            tooltip.set(None);
        }
    });
    // This does not listen for `scroll`, which also follows the very focus that opens a tooltip.
    window_event_listener(ev::wheel, move |_| tooltip.set(None));
    window_event_listener(ev::touchmove, move |_| tooltip.set(None));
    let bubble = |Tooltip { at: [x, y], text }| {
        let width = document().document_element().map_or(WIDEST, |root| root.client_width().into());
        // Near an edge the bubble slides along its anchor, and so stays in view.
        let slide =
            if width < 2.0 * WIDEST || x.min(width - x) < WIDEST / 2.0 { 100.0 * x / width } else { 50.0 };
        let lift = if y > 130.0 { "calc(-100% - 12px)" } else { "30px" };
        view! { <div class="tooltip" style=format!("left:{x}px;top:{y}px;translate:-{slide}% {lift}")>{text}</div> }
    };
    view! { <div role="status">{move || tooltip.get().map(bubble)}</div> }
}

/// Shows a word that explains itself on hover, focus or touch.
#[component]
pub(crate) fn Term(#[prop(into)] word: String, meaning: &'static str) -> impl IntoView {
    let tooltip = app().tooltip;
    let show =
        move |event: &Event| tooltip.set(Some(Tooltip::above(&event_target(event), meaning.to_owned())));
    view! {
        <button
            type="button"
            class="term"
            on:mouseenter=move |event| show(&event)
            on:focus=move |event| show(&event)
            on:click=move |event| show(&event)
            on:mouseleave=move |_| tooltip.set(None)
            on:blur=move |_| tooltip.set(None)
        >
            {word}
        </button>
    }
}

pub(crate) mod meaning {
    pub(crate) const CLIP: &str = "The largest magnitude that the integers can stand for. A value beyond it is cut back to it; a value within it is rounded to the nearest level.";
    pub(crate) const ESTIMATOR: &str = "The slope that training pretends the quantizer has. It is 1 inside the clip for all of them, and they differ beyond it. Unless a run names another, it uses the paper's hybrid: MAD for weights and PWL for activations.";
    pub(crate) const STE: &str = "The straight-through estimator: a slope of 1 beyond the clip too.";
    pub(crate) const PWL: &str = "The piecewise-linear estimator: a slope of 0 beyond the clip.";
    pub(crate) const MAD: &str =
        "The magnitude-aware derivative: beyond the clip, a slope of the clip over the value's magnitude.";
    pub(crate) const FLOAT: &str = "The model as it was trained, in 32-bit floating point.";
    pub(crate) const BIAS: &str = "Rounding a layer's weights shifts its mean output. This moves each bias to cancel that shift, as measured on the calibration samples.";
    pub(crate) const ZERO_POINTS: &str = "An activation that may be negative gets a range with two ends of its own. Its zero point is the code that stands for zero.";
    pub(crate) const EQUALIZATION: &str = "Each channel of an activation is divided by a factor that its readers multiply back, so that one step suits them all. The float model's answers stay the same.";
    pub(crate) const ROUNDING: &str = "Nearest gives each weight its nearest level. Compensated rounds them one by one, and lets those still to come make up for each error, as measured on the calibration samples.";
    pub(crate) const DIVERGENCE: &str = "How far the model's class probabilities are from the float model's. It is 0 if they are the same, and needs no labels.";
    pub(crate) const ONNX_WEIGHTS: &str = "For ONNX Runtime, weights keep to 7 bits, because its int8 kernels overflow on x86 without VNNI. Switch this on if your processor has VNNI.";
    pub(crate) const POINTS: &str = "Percentage points: from 90% to 91% is one point.";
    pub(crate) const INTERVAL: &str = "Where the true difference plausibly lies, given that both models saw the same images. If it includes zero, the difference may be luck.";
    pub(crate) const AGREEMENT: &str =
        "The share of images on which the integer model gives the float model's answer. It needs no labels.";
    pub(crate) const LABELS: &str = "Folders are taken for classes. Where yours are not, ignore them: each figure is then the agreement with the float model.";
    pub(crate) const WEIGHTS: &str = "The numbers that the network learned. Fewer bits make a smaller model.";
    pub(crate) const ACTIVATIONS: &str = "The numbers that flow between layers. Their clips are set beforehand, on calibration samples that are never scored.";
    pub(crate) const EDGE: &str =
        "The first and the last layer are small and fragile, so they keep at least this many bits.";
    pub(crate) const GRANULARITY: &str =
        "One weight clip for each output channel of a layer, or one for the whole layer.";
    pub(crate) const GRID: &str = "Standard puts the clip on the highest code, as ONNX runtimes do. Paper puts it one step above, as Sakr et al. do.";
    pub(crate) const SIGNS: &str = "An activation that cannot be negative, as after ReLU, gains a bit from unsigned codes. Some hardware has only signed ones.";
    pub(crate) const RELU: &str = "The function that sets negative values to zero.";
    pub(crate) const MODELLED: &str = "OCTAV's estimate of the error: even rounding noise within the clip, plus the squared overshoot beyond it.";
    pub(crate) const SNR: &str = "The power of a layer's float output over the power of the error in it. Six decibels more is half the error, about what one bit buys.";
}
