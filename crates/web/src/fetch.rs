//! The site's own files, for the page and for its worker.

use js_sys::{Promise, Uint8Array};
use wasm_bindgen::JsCast;
use wasm_bindgen_futures::JsFuture;
use web_sys::Response;

/// Downloads the body of a request for `path`.
pub async fn download(path: &str, request: Promise) -> Result<Vec<u8>, String> {
    let body = async {
        let response: Response = JsFuture::from(request).await.ok()?.unchecked_into();
        JsFuture::from(response.ok().then(|| response.array_buffer())?.ok()?).await.ok()
    };
    let body = body.await.ok_or_else(|| {
        format!("{path}: it could not be downloaded. Check the connection, and reload the page")
    })?;
    Ok(Uint8Array::new(&body).to_vec())
}
