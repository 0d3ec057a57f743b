//! The settings beside the results.

use clipscope_experiment::{DeviceChoice, Steps, words::count};
use clipscope_model::{Rounding, Runtime, Signedness};
use clipscope_quant::{Bits, Granularity, GridKind, Method};
use clipscope_web::{
    link::State,
    prose::{self, method_name, target_name},
};
use leptos::prelude::*;

use crate::{
    app::app,
    sources::Sources,
    tooltip::meaning,
    widgets::{Button, Choices, Field, Menu, Segments, swatch},
};

const OFF_OR_ON: [(bool, &str); 2] = [(false, "Off"), (true, "On")];

/// Offers the values of one step beyond the textbook.
fn step<T: Copy + PartialEq + Send + Sync + 'static>(
    options: [(T, &str); 2],
    field: fn(&mut Steps) -> &mut T,
) -> Choices {
    let set = move |state: &mut State, value| {
        let mut steps = Steps::asked_by(&state.settings);
        *field(&mut steps) = value;
        state.take_steps(steps);
    };
    Choices::of(options, move |state| *field(&mut Steps::asked_by(&state.settings)), set)
}

#[component]
pub(crate) fn ModelControls() -> impl IntoView {
    let presets = Choices::of(
        [Bits::TWO, Bits::FOUR, Bits::EIGHT].map(|bits| ((bits, bits), format!("int{bits}"))),
        |state| (state.settings.weight_bits, state.settings.activation_bits),
        |state, widths| (state.settings.weight_bits, state.settings.activation_bits) = widths,
    );
    let granularity = Choices::of(
        [(Granularity::Channel, "Per channel"), (Granularity::Tensor, "Per tensor")],
        |state| state.settings.granularity,
        |state, granularity| {
            state.settings.granularity = granularity;
            // Clips set by hand belong to the rows that they were set for.
            state
                .settings
                .layers
                .values_mut()
                .for_each(|layer| (layer.weight_clips, layer.channel_clips) = (None, Vec::new()));
        },
    );
    let signs = Choices::of(
        [(Signedness::Auto, "Where needed"), (Signedness::Signed, "Always")],
        |state| state.settings.activations,
        |state, signs| state.settings.activations = signs,
    );
    let correction = Choices::of(
        OFF_OR_ON,
        |state| state.settings.bias_correction,
        |state, on| state.settings.bias_correction = on,
    );
    let stored = Choices::of(
        OFF_OR_ON,
        |state| state.settings.signed_weights,
        |state, signed| state.settings.signed_weights = signed,
    );
    let is_fixed = app().is_fixed();
    view! {
        <Sources />
        <div class="quantizer" hidden=is_fixed>
            <div class="group"><TargetControl /><FileSize /></div>
            <div class="group">
                <Segments label="Format" choices=presets compact=true />
                <Segments label="Weight bits" meaning=meaning::WEIGHTS
                    choices=Choices::bits(|state| state.settings.weight_bits, |state, bits| state.settings.weight_bits = bits) />
                <Segments label="Activation bits" meaning=meaning::ACTIVATIONS
                    choices=Choices::bits(|state| state.settings.activation_bits, |state, bits| state.settings.activation_bits = bits) />
                <Segments label="Edge bits" meaning=meaning::EDGE
                    choices=Choices::bits(|state| state.settings.edge_bits, |state, bits| state.settings.edge_bits = bits) />
                <Segments label="Weight clips" meaning=meaning::GRANULARITY choices=granularity />
                <Exceptions />
            </div>
            <div class="group">
                <MethodField label="Method" get=|state| state.settings.method set=|state, method| state.settings.method = method />
                <MethodField label="Compared with" get=|state| state.baseline set=|state, method| state.baseline = method />
            </div>
            <div class="group">
                <Segments label="Zero points" meaning=meaning::ZERO_POINTS compact=true choices=step(OFF_OR_ON, |steps| &mut steps.zero_points) />
                <Segments label="Equalization" meaning=meaning::EQUALIZATION compact=true choices=step(OFF_OR_ON, |steps| &mut steps.equalize) />
                <Segments label="Rounding" meaning=meaning::ROUNDING
                    choices=step([(Rounding::Nearest, "Nearest"), (Rounding::Compensated, "Compensated")], |steps| &mut steps.rounding) />
                <Segments label="Bias correction" meaning=meaning::BIAS choices=correction compact=true />
            </div>
        </div>
        <DeviceControl />
        <details class="group">
            <summary>"More settings"</summary>
            <div class="group"><LimitControl /></div>
            <div class="group" hidden=is_fixed>
                <GridControl />
                <Segments label="Signed activations" meaning=meaning::SIGNS choices=signs />
                <Segments label="All 8 bits in int8" meaning=meaning::ONNX_WEIGHTS choices=stored compact=true />
            </div>
        </details>
    }
}

#[component]
pub(crate) fn TargetControl() -> impl IntoView {
    let targets = Choices::of(
        Runtime::ALL.iter().map(|&target| (target, target_name(target))),
        |state| state.settings.target,
        |state, target| {
            // Clips set by hand were for the levels that the other target allowed.
            state.settings = state.settings.without_clips();
            state.settings.target = target;
        },
    );
    view! { <Field label="Where will this run?"><Menu label="Where will this run?" choices=targets /></Field> }
}

#[component]
fn FileSize() -> impl IntoView {
    let file = app().latest(|report| Some(prose::size(report)? + "."));
    view! { <p class="hint" id="file-size" class:stale=file.stale>{move || file.value.get().unwrap_or("\u{a0}".into())}</p> }
}

#[component]
pub(crate) fn LimitControl() -> impl IntoView {
    let (app, limit) = (app(), app().select(|state| state.limit));
    let limits = move || {
        let mut limits = vec![None, Some(200), Some(1000), Some(2500)];
        limits.extend(Some(limit.get()).filter(|limit| !limits.contains(limit)));
        limits
            .into_iter()
            .map(|limit| (limit, limit.map_or("All".into(), |limit| format!("The first {}", count(limit)))))
            .collect()
    };
    let limits =
        Choices::live(limits, move || limit.get(), move |limit| app.change(|state| state.limit = limit));
    view! { <Field label="Images to score"><Menu label="Images to score" choices=limits /></Field> }
}

/// Reminds the user that the controls above it do not reach every layer.
#[component]
fn Exceptions() -> impl IntoView {
    let app = app();
    let names =
        app.select(|state| state.exceptions().map(|layer| layer.0.as_str()).collect::<Vec<_>>().join(", "));
    view! {
        <Show when=move || !names.with(String::is_empty)>
            <div class="together exceptions">
                <p class="hint">"Own settings: " {names}</p>
                <Button name="Clear" press=move || app.change(|state| state.settings.layers.clear()) />
            </div>
        </Show>
    }
}

/// Returns the usual methods, and one that a link may have brought.
pub(crate) fn method_options(current: Option<Method>) -> Vec<Method> {
    let mut methods = Method::USUAL.to_vec();
    methods.extend([Method::Percentile(99.0), Method::Percentile(99.99), Method::Sigma(4.0)]);
    methods.extend(current.filter(|method| !methods.contains(method)));
    methods
}

#[component]
fn MethodField(label: &'static str, get: fn(&State) -> Method, set: fn(&mut State, Method)) -> impl IntoView {
    let (app, method) = (app(), app().select(get));
    let options = move || {
        method_options(Some(method.get())).into_iter().map(|method| (method, method_name(method))).collect()
    };
    let choices =
        Choices::live(options, move || method.get(), move |method| app.change(|state| set(state, method)));
    view! { <Field label>{move || swatch(method.get())} <Menu label choices /></Field> }
}

#[component]
pub(crate) fn GridControl() -> impl IntoView {
    let grids = [(GridKind::Standard, "Standard"), (GridKind::Paper, "Paper")];
    let choices = Choices::of(grids, |state| state.settings.grid, |state, grid| state.settings.grid = grid);
    view! { <Segments label="Grid" meaning=meaning::GRID choices /> }
}

#[component]
pub(crate) fn DeviceControl() -> impl IntoView {
    let devices = [(DeviceChoice::Auto, "Auto"), (DeviceChoice::Gpu, "WebGPU"), (DeviceChoice::Cpu, "CPU")];
    let choices = Choices::of(devices, |state| state.device, |state, device| state.device = device);
    view! { <div class="group"><Segments label="Device" choices /></div> }
}
