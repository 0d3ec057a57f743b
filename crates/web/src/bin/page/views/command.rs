//! The command line that repeats a result.

use leptos::prelude::*;

#[component]
pub(super) fn Command(line: Memo<Option<String>>, #[prop(optional)] starts_open: bool) -> impl IntoView {
    let is_open = RwSignal::new(starts_open);
    view! {
        <details open=starts_open hidden=move || line.with(Option::is_none) on:toggle=move |_| is_open.set(true)>
            <summary>"The same on the command line"</summary>
            <code id="command">{move || line.get().filter(|_| is_open.get())}</code>
        </details>
    }
    .into_any()
}
