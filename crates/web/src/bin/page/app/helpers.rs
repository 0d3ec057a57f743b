//! Starts the worker's helpers. The worker cannot, since in Firefox a worker that makes another may hang for good.

use js_sys::Array;
use wasm_bindgen::prelude::*;
use web_sys::{Event, MessagePort, Worker};

use super::worker::spawn;

/// Starts a helper at this end of a channel to the worker, or sends the null that tells the worker to go on alone.
pub(super) fn start_helper(port: MessagePort) -> Option<Worker> {
    let Ok(helper) = spawn("helper.js", "helper") else {
        let _ = port.post_message(&JsValue::NULL);
        return None;
    };
    // The page keeps the port until the helper has loaded, so that it can answer for one that does not.
    let receiver = helper.clone();
    let on_load = Closure::<dyn Fn(Event)>::new(move |event: Event| {
        event.prevent_default();
        let _ = match event.type_().as_str() {
            "message" => receiver.post_message_with_transfer(&JsValue::NULL, &Array::of1(&port)),
            _ => port.post_message(&JsValue::NULL),
        };
    })
    .into_js_value();
    helper.set_onmessage(Some(on_load.unchecked_ref()));
    helper.set_onerror(Some(on_load.unchecked_ref()));
    Some(helper)
}
