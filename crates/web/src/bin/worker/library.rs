//! The worker's side of the float library, which lives in the module of `bin/float.rs`.

use std::{
    cell::RefCell,
    collections::HashMap,
    sync::atomic::{AtomicU32, Ordering},
};

use clipscope_float::{Array, Session, wire};
use wasm_bindgen::prelude::*;

#[wasm_bindgen]
extern "C" {
    type FloatSession;

    /// `www/worker.js` defines it.
    #[wasm_bindgen(catch, js_name = loadFloatSession)]
    fn load_float_session(onnx: &[u8]) -> Result<FloatSession, JsValue>;

    #[wasm_bindgen(catch, method)]
    fn run(this: &FloatSession, inputs: &[u32]) -> Result<Vec<u32>, JsValue>;

    #[wasm_bindgen(catch, method)]
    fn free(this: &FloatSession) -> Result<(), JsValue>;
}

thread_local! {
    static SESSIONS: RefCell<HashMap<u32, FloatSession>> = RefCell::default();
}

/// A key of `SESSIONS`. A session must be `Send`, which an object of JavaScript is not.
struct Remote(u32);

pub(crate) fn load(onnx: Vec<u8>) -> Result<Box<dyn Session>, String> {
    static NEXT: AtomicU32 = AtomicU32::new(0);
    let (key, session) = (NEXT.fetch_add(1, Ordering::Relaxed), load_float_session(&onnx).map_err(cause)?);
    SESSIONS.with_borrow_mut(|sessions| sessions.insert(key, session));
    Ok(Box::new(Remote(key)))
}

impl Session for Remote {
    fn run(&self, inputs: Vec<Array>) -> Result<Vec<Option<Array>>, String> {
        let inputs = wire::pack(inputs.into_iter().map(Some));
        SESSIONS
            .with_borrow(|sessions| sessions[&self.0].run(&inputs))
            .map(|words| wire::unpack(&words))
            .map_err(cause)
    }
}

impl Drop for Remote {
    fn drop(&mut self) {
        // One that has panicked cannot be freed.
        _ = SESSIONS.with_borrow_mut(|sessions| sessions.remove(&self.0)).map(|session| session.free());
    }
}

/// The library's errors are text. Anything else is a panic.
fn cause(error: JsValue) -> String {
    error.as_string().unwrap_or("its operands are unsound".into())
}
