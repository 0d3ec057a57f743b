//! A question about the user's files, with a button for each answer.

use clipscope_model::{Note, SettingChange};
use clipscope_web::protocol::Source;
use leptos::prelude::*;
use web_sys::SubmitEvent;

use crate::{
    app::{App, app},
    widgets::OpenButton,
};

/// `is_pending` is whether the question is about files that are not in use yet.
pub(crate) fn answers(answers: Vec<Note>, is_pending: bool) -> impl IntoView + use<> {
    let app = app();
    let show = move |Note { text, remedy, .. }: Note| match &remedy[..] {
        [] => view! { <li>{text} "."</li> }.into_any(),
        all if all.iter().all(|change| change.value.is_some()) => {
            let shown = all
                .iter()
                .map(|change| format!("{}: {}", change.setting, change.value.as_deref().unwrap_or_default()));
            let title = shown.collect::<Vec<_>>().join("; ");
            let press = move |_| app.answer(&remedy, is_pending);
            view! { <li><button type="button" class="button" title=title on:click=press>{text}</button></li> }
                .into_any()
        }
        _ => view! { <li><OwnAnswer text remedy is_pending /></li> }.into_any(),
    };
    (!answers.is_empty())
        .then(|| view! { <ul class="answers">{answers.into_iter().map(show).collect_view()}</ul> })
}

/// An answer whose values only the user knows.
#[component]
fn OwnAnswer(text: String, remedy: Vec<SettingChange>, is_pending: bool) -> impl IntoView {
    let (app, takes_a_list) = (app(), remedy.iter().any(|change| change.setting == "classes"));
    let settings: Vec<String> = remedy.iter().map(|change| change.setting.clone()).collect();
    let typed = StoredValue::new(remedy);
    let field = move |(nth, setting): (usize, String)| {
        let on_input =
            move |event| typed.update_value(|typed| typed[nth].value = Some(event_target_value(&event)));
        let hint =
            if setting == "classes" { "names, with commas between".to_owned() } else { setting.clone() };
        view! { <input type="text" required spellcheck="false" aria-label=format!("Your {setting}") placeholder=hint on:input=on_input /> }
    };
    let on_submit = move |event: SubmitEvent| {
        event.prevent_default();
        app.answer(&typed.get_value(), is_pending);
    };
    view! {
        <form on:submit=on_submit>
            <span>{text} ":"</span>
            {settings.into_iter().enumerate().map(field).collect_view()}
            <button type="submit" class="button">"Apply"</button>
            {takes_a_list.then(|| view! { <OpenButton label="Open the model's list of classes" source=Source::ClassesFile /> })}
        </form>
    }
}

impl App {
    /// A value that cannot be read leaves the question standing, with the reason.
    pub(crate) fn answer(self, remedy: &[SettingChange], is_pending: bool) {
        let pairs: Vec<(String, String)> = remedy
            .iter()
            .filter_map(|change| Some((change.setting.clone(), change.value.as_ref()?.trim().to_owned())))
            .collect();
        let mut answered = self.present_state();
        match pairs.iter().try_for_each(|(key, value)| {
            answered.set(key, value).map_err(|error| format!("The {key}: {error}."))
        }) {
            Err(complaint) => self.complaint.set(Some(complaint)),
            Ok(()) if is_pending => self.open(Source::Answered(pairs), &[]),
            Ok(()) => {
                self.refusal.set(None);
                self.change(|state| *state = answered.clone());
            }
        }
    }
}
