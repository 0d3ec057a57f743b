//! The command line that repeats a result.

use leptos::prelude::*;

#[component]
pub(super) fn Command(line: Memo<Option<String>>, #[prop(optional)] starts_open: bool) -> impl IntoView {
    let is_open = RwSignal::new(starts_open);
    let words = move || {
        let line = line.get().filter(|_| is_open.get())?;
        let word =
            |(nth, word): (usize, &str)| view! { {(nth > 0).then_some(" ")} <span>{word.to_owned()}</span> };
        Some(line.split(' ').enumerate().map(word).collect_view())
    };
    view! {
        <details open=starts_open hidden=move || line.with(Option::is_none) on:toggle=move |_| is_open.set(true)>
            <summary>"The same on the command line"</summary>
            <code id="command">{words}</code>
        </details>
    }
    .into_any()
}
