//! Both ends of the channels to the helping workers, which run this same module. `www/helpers.js` has the channels.

use std::cell::RefCell;

use clipscope_engine::{Helper, Helpers, Reply};
use js_sys::{Promise, Uint32Array};
use wasm_bindgen::prelude::*;
use wasm_bindgen_futures::JsFuture;

#[wasm_bindgen]
extern "C" {
    #[wasm_bindgen(js_namespace = helpers, js_name = count)]
    fn count_helpers() -> usize;

    #[wasm_bindgen(js_namespace = helpers, js_name = ask)]
    fn ask_helper(module: JsValue, helper: usize, message: Vec<u32>) -> Promise;
}

pub(crate) struct Workers;

impl Helpers for Workers {
    fn count(&self) -> usize {
        count_helpers()
    }

    fn ask(&self, helper: usize, message: Vec<u32>) -> Reply {
        let reply = JsFuture::from(ask_helper(wasm_bindgen::module(), helper, message));
        Box::pin(async { Some(reply.await.ok()?.dyn_into::<Uint32Array>().ok()?.to_vec()) })
    }
}

thread_local! {
    static HELPER: RefCell<Helper> = RefCell::default();
}

/// `www/helper.js` calls it with each message.
#[wasm_bindgen]
pub fn help(message: &[u32]) -> Vec<u32> {
    HELPER.with_borrow_mut(|helper| helper.answer(message))
}
