//! Starts the worker's helpers. The worker cannot, since in Firefox a worker that makes another may hang for good.

use std::time::Duration;

use js_sys::Array;
use leptos::prelude::set_timeout;
use wasm_bindgen::prelude::*;
use web_sys::{Event, MessagePort, Worker};

use crate::browser::spawn_worker;

/// A load may stall, and Firefox's Stop button cancels one without any event.
const LONGEST_LOAD: Duration = Duration::from_secs(15);

/// Starts a helper at this end of a channel to the worker, or sends the null that tells the worker to go on alone.
pub(super) fn start_helper(port: MessagePort) -> Option<Worker> {
    // The page keeps the port until the helper has loaded. Once it is handed over, this does nothing.
    let kept = port.clone();
    let give_up = move || _ = kept.post_message(&JsValue::NULL);
    let helper = spawn_worker("helper.js", "helper").inspect_err(|_| give_up()).ok()?;
    set_timeout(give_up.clone(), LONGEST_LOAD);

    let receiver = helper.clone();
    let on_load = Closure::once_into_js(move || {
        _ = receiver.post_message_with_transfer(&JsValue::NULL, &Array::of1(&port))
    });
    let on_error = Closure::<dyn Fn(Event)>::new(move |event: Event| {
        event.prevent_default();
        give_up();
    });
    helper.set_onmessage(Some(on_load.unchecked_ref()));
    helper.set_onerror(Some(on_error.into_js_value().unchecked_ref()));
    Some(helper)
}
