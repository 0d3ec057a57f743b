//! The worker: it keeps all computing off the page's thread.

#[cfg(target_arch = "wasm32")]
mod blob;
#[cfg(target_arch = "wasm32")]
mod browser;
#[cfg(target_arch = "wasm32")]
pub mod helpers;
#[cfg(target_arch = "wasm32")]
mod inbox;
#[cfg(target_arch = "wasm32")]
mod library;
#[cfg(target_arch = "wasm32")]
mod relay;
#[cfg(target_arch = "wasm32")]
mod rest;
#[cfg(target_arch = "wasm32")]
mod serve;
#[cfg(target_arch = "wasm32")]
mod storage;

fn main() {
    #[cfg(target_arch = "wasm32")]
    if inbox::scope().name() != "helper" {
        clipscope_float::set_loader(library::load);
        clipscope_formats::Codecs::set_loader(|| (rest::rest().codecs)());
        wasm_bindgen_futures::spawn_local(serve::serve());
    }
}
