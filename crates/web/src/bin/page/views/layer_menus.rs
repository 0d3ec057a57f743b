//! The settings of one layer.

use clipscope_model::LayerSettings;
use clipscope_quant::Bits;
use clipscope_web::prose;
use leptos::prelude::*;

use crate::{app::app, controls::method_options, widgets::Choices};

/// Returns its method, its weights' width and its input's, each with a label.
pub(super) fn layer_menus(name: &str) -> [(&'static str, Choices); 3] {
    let (app, key) = (app(), StoredValue::new(name.to_owned()));
    let own = app.select(move |state| key.with_value(|name| state.settings.of_layer(name)));
    let change = move |change: &dyn Fn(&mut LayerSettings)| {
        app.change(|state| change(state.settings.layer_mut(&key.get_value())))
    };
    let methods = move || {
        let methods = method_options(own.get().method)
            .into_iter()
            .map(|method| ((false, Some(method)), prose::method_name(method)));
        [((false, None), "Default".to_owned()), ((true, None), "Leave in float".to_owned())]
            .into_iter()
            .chain(methods)
            .collect()
    };
    let method = Choices::live(
        methods,
        move || own.with(|own| (own.float, own.method.filter(|_| !own.float))),
        move |choice| change(&|layer| (layer.float, layer.method) = choice),
    );
    let width = move |field: fn(&mut LayerSettings) -> &mut Option<Bits>| {
        let options = || {
            [(None, "Default".to_owned())]
                .into_iter()
                .chain(Bits::ALL.map(|bits| (Some(bits), bits.to_string())))
                .collect()
        };
        Choices::live(
            options,
            move || *field(&mut own.get()),
            move |bits| change(&|layer| *field(layer) = bits),
        )
    };
    [
        ("Method", method),
        ("Weight bits", width(|layer| &mut layer.weight_bits)),
        ("Activation bits", width(|layer| &mut layer.activation_bits)),
    ]
}
