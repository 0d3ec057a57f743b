//! Small services of the browser: saving files, colours, the theme, workers and what outlasts a reload.

use clipscope_experiment::{Document, Report};
use clipscope_web::{chart::Ink, session::Unfinished};
use js_sys::Array;
use leptos::prelude::*;
use wasm_bindgen::prelude::*;
use web_sys::{Blob, BlobPropertyBag, HtmlAnchorElement, Url, Worker, WorkerOptions, WorkerType};

/// `www/page.js` reads the same key before the first paint.
const THEME_KEY: &str = "clipscope-theme";

/// It lasts as long as the tab does.
const UNFINISHED_KEY: &str = "clipscope-unfinished";

pub(crate) fn unfinished() -> Option<Unfinished> {
    serde_json::from_str(&window().session_storage().ok()??.get_item(UNFINISHED_KEY).ok()??).ok()
}

/// Storage may be switched off, and a reload then loses this with the files.
pub(crate) fn keep_unfinished(unfinished: &Unfinished) -> Option<()> {
    window().session_storage().ok()??.set_item(UNFINISHED_KEY, &serde_json::to_string(unfinished).ok()?).ok()
}

pub(crate) fn save(name: &str, media_type: &str, text: &str) {
    let options = BlobPropertyBag::new();
    options.set_type(media_type);
    let blob = Blob::new_with_str_sequence_and_options(&Array::of1(&text.into()), &options);
    match blob.and_then(|blob| Url::create_object_url_with_blob(&blob)) {
        Ok(url) => save_blob(name, url),
        Err(error) => leptos::logging::error!("{name} could not be saved: {error:?}"),
    }
}

pub(crate) fn save_report(name: &str, report: Report) {
    save(name, "application/json", &Document::new(report).to_json());
}

/// Saves the blob at this address, and then frees it.
pub(crate) fn save_blob(name: &str, url: String) {
    if let Ok(link) = document().create_element("a").map(JsCast::unchecked_into::<HtmlAnchorElement>) {
        link.set_href(&url);
        link.set_download(name);
        link.click();
    }
    set_timeout(move || drop(Url::revoke_object_url(&url)), std::time::Duration::from_secs(30));
}

/// Moves the focus to the current tab, for when the button that was pressed leaves the page with its view.
pub(crate) fn focus_current_tab() {
    request_animation_frame(|| {
        if let Ok(Some(tab)) = document().query_selector(".tabs [aria-current]") {
            let _ = tab.unchecked_into::<HtmlAnchorElement>().focus();
        }
    });
}

/// Returns an ink's colour in the present theme, read through the page's hidden probe.
pub(crate) fn colour(ink: Ink) -> String {
    let read = || {
        let probe = document().get_element_by_id("probe")?;
        probe.set_attribute("style", &format!("color:var({})", ink.variable())).ok()?;
        window().get_computed_style(&probe).ok()??.get_property_value("color").ok()
    };
    read().unwrap_or_else(|| "grey".into())
}

pub(crate) fn toggle_theme() {
    let Some(root) = document().document_element() else { return };
    let system_is_dark = || {
        window()
            .match_media("(prefers-color-scheme: dark)")
            .ok()
            .flatten()
            .is_some_and(|query| query.matches())
    };
    let is_dark = root.get_attribute("data-theme").map_or_else(system_is_dark, |theme| theme == "dark");
    let theme = if is_dark { "light" } else { "dark" };
    // Storage may be switched off, and the theme then lasts for this visit.
    let _ = root.set_attribute("data-theme", theme);
    let _ = window().local_storage().ok().flatten().map(|storage| storage.set_item(THEME_KEY, theme));
}

pub(crate) fn spawn_worker(script: &str, name: &str) -> Result<Worker, JsValue> {
    let options = WorkerOptions::new();
    options.set_type(WorkerType::Module);
    options.set_name(name);
    Worker::new_with_options(script, &options)
}
