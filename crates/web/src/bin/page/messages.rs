//! What the page has to say, with a button for each way on.

use clipscope_model::{Note, SettingChange};
use clipscope_web::{
    inputs::{Inputs, Kind},
    protocol::Message,
    session::{Failure, UNFETCHED},
};
use leptos::prelude::*;
use web_sys::SubmitEvent;

use crate::{
    app::{App, app},
    browser,
    hub::{hub, server_name},
    library::library,
    memo::memo,
    widgets::OpenButton,
};

#[component]
pub(crate) fn Messages() -> impl IntoView {
    let (app, library) = (app(), library());
    let (messages, failure) =
        (app.watch(|session| session.messages()), app.watch(|session| session.failure()));
    let message = move |(nth, Message { question, asked, export_lines }): (usize, Message)| {
        let dismiss = move |_| {
            app.complaint.set(None);
            app.act(|session| session.dismiss());
        };
        view! {
            <div class="refusal">
                <p class="message">
                    {question.cause + "."}
                    {(nth == 0).then(|| view! { <button type="button" class="button" on:click=dismiss>"Dismiss"</button> })}
                </p>
                {answers(question.answers, asked)}
                {export_lines.map(|lines| view! { <pre tabindex="0" role="group" aria-label="Python that exports the model">{lines}</pre> })}
            </div>
        }
    };
    let (hub, on_hub) = (hub(), app.watch(|session| session.wanted_from_hub()));
    let has_result = memo(move || app.device().is_some());
    let failed = move |Failure { question, way_out, .. }| {
        let take = move |_| {
            app.act(|session| session.take_way_out());
            browser::focus_current_tab();
        };
        view! {
            <div class="refusal">
                <p class="message">
                    {move || format!("{}.{}", question.cause, if has_result.get() { " The last result is still shown." } else { "" })}
                    {move || on_hub.get().map(|model| view! {
                        <button type="button" class="button primary" on:click=move |_| hub.open(&model)>"Fetch it from " {server_name()}</button>
                    })}
                    {way_out.map(|way| view! { <button type="button" class="button" on:click=take>{way.0}</button> })}
                </p>
                {answers(question.answers, None)}
            </div>
        }
    };
    let lost = memo(move || {
        app.device()
            .filter(|_| app.outcome.with(|it| it.as_ref().is_none_or(|it| it.order().is_some())))?
            .failure
    });
    view! {
        <div role="alert" class="messages">
            {move || messages.get().into_iter().enumerate().map(message).collect_view()}
            {move || failure.get().map(failed)}
            <Show when=move || library.is_unfetched.get()>
                <p class="message">
                    {UNFETCHED} "."
                    <button type="button" class="button" on:click=move |_| library.with_rest(|_| {})>"Try again"</button>
                </p>
            </Show>
            {move || app.complaint.get().map(|complaint| view! {
                <p class="message">
                    {complaint} "."
                    <button type="button" class="button" hidden=move || !messages.with(Vec::is_empty) on:click=move |_| app.complaint.set(None)>"Dismiss"</button>
                </p>
            })}
            {move || lost.get().map(|cause| view! { <p class="message">{format!("The CPU has taken over, because {cause}.")}</p> })}
        </div>
    }
}

/// The answers are for the pair that was `asked` about, or else for the one in use.
fn answers(answers: Vec<Note>, asked: Option<Inputs>) -> impl IntoView + use<> {
    let (app, asked) = (app(), StoredValue::new(asked));
    let show = move |Note { text, remedy, .. }: Note| match &remedy[..] {
        [] => view! { <li>{text} "."</li> }.into_any(),
        all if all.iter().all(|change| change.value.is_some()) => {
            let shown = all
                .iter()
                .map(|change| format!("{}: {}", change.setting, change.value.as_deref().unwrap_or_default()));
            let title = shown.collect::<Vec<_>>().join("; ");
            let press = move |_| app.answer(&remedy, asked.get_value());
            view! { <li><button type="button" class="button" title=title on:click=press>{text}</button></li> }
                .into_any()
        }
        _ => view! { <li><OwnAnswer text remedy asked /></li> }.into_any(),
    };
    (!answers.is_empty())
        .then(|| view! { <ul class="answers">{answers.into_iter().map(show).collect_view()}</ul> })
}

/// Shows an answer whose values only the user knows.
#[component]
fn OwnAnswer(text: String, remedy: Vec<SettingChange>, asked: StoredValue<Option<Inputs>>) -> impl IntoView {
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
        app.answer(&typed.get_value(), asked.get_value());
    };
    view! {
        <form on:submit=on_submit>
            <span>{text} ":"</span>
            {settings.into_iter().enumerate().map(field).collect_view()}
            <button type="submit" class="button">"Apply"</button>
            {takes_a_list.then(|| view! { <OpenButton label="Open the model's list of classes" kind=Kind::Classes /> })}
        </form>
    }
}

impl App {
    /// A value that cannot be read leaves the question standing, with the reason.
    pub(crate) fn answer(self, remedy: &[SettingChange], asked: Option<Inputs>) {
        self.complaint.set(self.act(|session| session.answer(remedy, asked.as_ref())).err());
    }
}
