//! Opening a model from Hugging Face. Nothing else in the page asks another origin for anything.

use clipscope_experiment::words::bytes;
use clipscope_web::{
    hub::{self, Refusal},
    inputs::Kind,
    protocol::Source,
};
use js_sys::{Array, Reflect, Uint8Array};
use leptos::prelude::*;
use wasm_bindgen::prelude::*;
use wasm_bindgen_futures::JsFuture;
use web_sys::{
    AbortController, AbortSignal, File, ReadableStreamDefaultReader, ReferrerPolicy, RequestCredentials,
    RequestInit, Response, SubmitEvent,
};

use crate::{
    app::{App, app},
    library::{Library, library},
    picking::Picked,
};

/// How far the download of one file is.
#[derive(Clone, PartialEq)]
struct Transfer {
    model: String,
    done: usize,
    total: Option<usize>,
}

#[derive(Clone, Copy)]
pub(crate) struct Hub {
    app: App,
    library: Library,
    transfer: RwSignal<Option<Transfer>>,
    running: StoredValue<Option<AbortController>, LocalStorage>,
}

pub(crate) fn hub() -> Hub {
    expect_context()
}

/// Whoever publishes the page names the server in `index.html`. A link cannot.
fn server() -> String {
    let tag = document().query_selector("meta[name=hugging-face]").ok().flatten();
    tag.and_then(|tag| tag.get_attribute("content")).unwrap_or_default().trim_end_matches('/').to_owned()
}

pub(crate) fn server_name() -> String {
    server().rsplit("://").next().unwrap_or_default().to_owned()
}

impl Hub {
    pub(crate) fn start() {
        let (transfer, running) = (RwSignal::default(), StoredValue::new_local(None));
        provide_context(Self { app: app(), library: library(), transfer, running });
    }

    /// A model that the browser has kept is not asked for again.
    pub(crate) fn open(self, typed: &str) {
        let app = self.app;
        let model = match hub::model_name(typed) {
            Ok(model) => model,
            Err(cause) => return app.complaint.set(Some(cause)),
        };
        self.cancel();
        app.complaint.set(None);
        if let Some(kept) =
            app.peek(|session| session.own(Kind::Model).filter(|it| it.name == model).last().cloned())
        {
            return app.open(Source::Chosen(Kind::Model, kept), Vec::new());
        }
        let Ok(controller) = AbortController::new() else { return };
        let signal = controller.signal();
        self.running.set_value(Some(controller));
        self.library.read(async move {
            let files = hub::gather(&model, async |path: &str| self.get(&model, path, &signal).await).await;
            if signal.aborted() {
                return;
            }
            self.transfer.set(None);
            match files {
                Ok(files) => {
                    let picked = files.into_iter().map(|(path, file)| Picked { path, file });
                    app.open(Source::Picked(Kind::Model), picked.collect())
                }
                Err(cause) => app.complaint.set(Some(cause)),
            }
        });
    }

    fn cancel(self) {
        self.running.try_update_value(Option::take).flatten().into_iter().for_each(|it| it.abort());
        self.transfer.set(None);
    }

    async fn get(self, model: &str, path: &str, signal: &AbortSignal) -> Result<File, Refusal> {
        let show = |done, total| {
            if !signal.aborted() {
                self.transfer.set(Some(Transfer { model: model.to_owned(), done, total }));
            }
        };
        let (options, lost) = (RequestInit::new(), |_: JsValue| Refusal::Unreachable);
        options.set_credentials(RequestCredentials::Omit);
        options.set_referrer_policy(ReferrerPolicy::NoReferrer);
        options.set_signal(Some(signal));
        show(0, None);
        let request = window().fetch_with_str_and_init(&format!("{}/{path}", server()), &options);
        let response: Response = JsFuture::from(request).await.map_err(lost)?.unchecked_into();
        let body = response.body().filter(|_| response.ok()).ok_or(Refusal::Status(response.status()))?;
        let total =
            response.headers().get("content-length").ok().flatten().and_then(|text| text.parse().ok());
        let (reader, parts, mut done) =
            (body.get_reader().unchecked_into::<ReadableStreamDefaultReader>(), Array::new(), 0usize);
        loop {
            let next = JsFuture::from(reader.read()).await.map_err(lost)?;
            let Ok(part) = Reflect::get(&next, &"value".into()).map_err(lost)?.dyn_into::<Uint8Array>()
            else {
                return File::new_with_u8_array_sequence(&parts, path).map_err(lost);
            };
            done = done.saturating_add(part.length() as usize);
            parts.push(&part);
            show(done, total);
        }
    }
}

#[component]
pub(crate) fn HubForm() -> impl IntoView {
    let (hub, typed) = (hub(), StoredValue::new(String::new()));
    let on_submit = move |event: SubmitEvent| {
        event.prevent_default();
        hub.open(&typed.get_value());
    };
    view! {
        <form class="field" on:submit=on_submit>
            <div class="together">
                <input type="text" required spellcheck="false" autocapitalize="none" aria-label="A model's name on Hugging Face"
                    placeholder="timm/mobilenetv2_100.ra_in1k" on:input=move |event| typed.set_value(event_target_value(&event)) />
                <button type="submit" class="button">"Fetch"</button>
            </div>
            <p class="hint">"This asks " {server_name()} " for the model and its preprocessing. Nothing else here contacts another site."</p>
        </form>
    }
    .into_any()
}

/// Shows the download that is under way.
#[component]
pub(crate) fn Downloading() -> impl IntoView {
    let hub = hub();
    let words = move || {
        let Transfer { model, done, total } = hub.transfer.get()?;
        let amount = total.map(|total| format!(": {} of {}", bytes(done), bytes(total.max(done))));
        Some(format!("Downloading {model} from {}{}", server_name(), amount.unwrap_or("…".into())))
    };
    let share = move || hub.transfer.get().and_then(|it| Some(it.done as f64 / it.total?.max(1) as f64));
    view! {
        <Show when=move || hub.transfer.with(Option::is_some)>
            <p class="message transfer">
                <span>{words}</span>
                <progress aria-label="Download" value=share></progress>
                <button type="button" class="button" on:click=move |_| hub.cancel()>"Cancel"</button>
            </p>
        </Show>
    }
}
