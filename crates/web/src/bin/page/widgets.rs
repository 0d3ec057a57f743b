//! Form controls and tables. All are native elements, so keyboards and screen readers know them.

use clipscope_model::Note;
use clipscope_quant::{Bits, Method};
use clipscope_web::{chart::Ink, inputs::Kind, link::State, prose, protocol::Source, rows::Rows};
use leptos::prelude::*;
use web_sys::{HtmlInputElement, MouseEvent};

use crate::{
    app::{Latest, Tooltip, app},
    memo::memo,
    picking,
    tooltip::Term,
};

/// Choices as text, so that one piece of code draws controls of every type.
#[derive(Clone, Copy)]
pub(crate) struct Choices {
    names: Memo<Vec<String>>,
    chosen: Memo<Option<usize>>,
    choose: Callback<usize>,
}

impl Choices {
    /// Offers options that follow the report, for a part of the state.
    pub(crate) fn live<T: Clone + PartialEq + Send + Sync + 'static>(
        options: impl Fn() -> Vec<(T, String)> + Send + Sync + 'static,
        current: impl Fn() -> T + Send + Sync + 'static,
        choose: impl Fn(T) + Send + Sync + 'static,
    ) -> Self {
        let options = memo(options);
        Self {
            names: memo(move || options.get().into_iter().map(|option| option.1).collect()),
            chosen: memo(move || {
                let current = current();
                options.with(|options| options.iter().position(|option| option.0 == current))
            }),
            choose: Callback::new(move |nth: usize| {
                options.get_untracked().into_iter().nth(nth).map_or((), |option| choose(option.0))
            }),
        }
    }

    /// Offers fixed options for a part of the state.
    pub(crate) fn of<T: Clone + PartialEq + Send + Sync + 'static>(
        options: impl IntoIterator<Item = (T, impl ToString)>,
        get: impl Fn(&State) -> T + Send + Sync + 'static,
        set: impl Fn(&mut State, T) + Send + Sync + 'static,
    ) -> Self {
        let options: Vec<_> = options.into_iter().map(|(value, name)| (value, name.to_string())).collect();
        let (app, current) = (app(), app().select(get));
        Self::live(
            move || options.clone(),
            move || current.get(),
            move |value| app.change(|state| set(state, value)),
        )
    }

    pub(crate) fn bits(get: fn(&State) -> Bits, set: fn(&mut State, Bits)) -> Self {
        Self::of(Bits::ALL.map(|bits| (bits, bits)), get, set)
    }
}

fn caption(label: &'static str, meaning: Option<&'static str>) -> AnyView {
    match meaning {
        Some(meaning) => view! { <span class="label"><Term word=label meaning /></span> }.into_any(),
        None => view! { <span class="label">{label}</span> }.into_any(),
    }
}

/// Draws a row of radio buttons.
#[component]
pub(crate) fn Segments(
    label: &'static str,
    #[prop(optional)] meaning: Option<&'static str>,
    choices: Choices,
    /// Puts the label beside the buttons.
    #[prop(optional)]
    compact: bool,
) -> impl IntoView {
    let Choices { names, chosen, choose } = choices;
    // Buttons are keyed by place, so that one keeps the focus when its name changes.
    let segment = move |nth: usize| {
        view! {
            <label>
                <input type="radio" name=label prop:checked=move || chosen.get() == Some(nth) on:change=move |_| choose.run(nth) />
                <span>{move || names.with(|names| names.get(nth).cloned())}</span>
            </label>
        }
    };
    view! {
        <div class="field" class:compact=compact>
            {caption(label, meaning)}
            <div class="segments" role="radiogroup" aria-label=label>
                <For each=move || 0..names.with(Vec::len) key=|nth| *nth children=segment />
            </div>
        </div>
    }
    .into_any()
}

/// Draws a drop-down list, without a visible label.
#[component]
pub(crate) fn Menu(#[prop(into)] label: String, choices: Choices) -> impl IntoView {
    let Choices { names, chosen, choose } = choices;
    // A choice may be refused, and the list must then show again what is in use.
    let attempts = RwSignal::new(0);
    let option = move |(nth, name): (usize, String)| {
        let selected = move || attempts.with(|_| chosen.get() == Some(nth));
        view! { <option value=nth prop:selected=selected>{name}</option> }
    };
    let on_change = move |event| {
        if let Ok(nth) = event_target_value(&event).parse() {
            choose.run(nth);
        }
        attempts.update(|attempts| *attempts += 1);
    };
    view! {
        <select aria-label=label on:change=on_change>
            <option hidden disabled prop:selected=move || attempts.with(|_| chosen.get().is_none())>"–"</option>
            {move || names.get().into_iter().enumerate().map(option).collect_view()}
        </select>
    }
    .into_any()
}

/// Unlike a `disabled` button, this keeps the keyboard's focus when pressing it makes it unavailable.
#[component]
pub(crate) fn Button(
    name: &'static str,
    #[prop(into, default = false.into())] unavailable: Signal<bool>,
    #[prop(into)] press: Callback<()>,
) -> impl IntoView {
    let on_click = move |_| {
        if !unavailable.get_untracked() {
            press.run(());
        }
    };
    view! { <button type="button" class="button" aria-disabled=move || unavailable.get().to_string() on:click=on_click>{name}</button> }.into_any()
}

/// `accept` tells whether it took the text. If not, the field says what it expects and shows the value in use again.
#[component]
pub(crate) fn NumberField(
    #[prop(into)] label: String,
    expected: Signal<String>,
    #[prop(into)] value: Signal<String>,
    #[prop(optional, into)] placeholder: Signal<String>,
    /// Set this for a list of numbers, or a size such as 32x32.
    #[prop(optional)]
    takes_text: bool,
    accept: impl Fn(&str) -> bool + 'static,
) -> impl IntoView {
    let tooltip = app().tooltip;
    let on_change = move |event| {
        let input: HtmlInputElement = event_target(&event);
        // A field with typed text also reports a change as its view goes, as after Back.
        if value.try_get_untracked().is_some() && !accept(&input.value()) {
            input.set_value(&value.get_untracked());
            tooltip.set(Some(Tooltip::above(&input, format!("Enter {}.", expected.get_untracked()))));
        }
    };
    view! {
        <input type=if takes_text { "text" } else { "number" } step=(!takes_text).then_some("any") spellcheck="false" aria-label=label placeholder=placeholder prop:value=value on:change=on_change on:blur=move |_| tooltip.set(None) />
    }
}

/// Shows what a report says about itself.
pub(crate) fn notes(notes: &[Note]) -> impl IntoView + use<> {
    let show = |note: &Note| {
        let (class, text) = (if note.is_warning() { "advice" } else { "hint" }, prose::note(note) + ".");
        view! { <p class=class>{text}</p> }
    };
    notes.iter().map(show).collect::<Vec<_>>()
}

#[component]
pub(crate) fn Field(label: &'static str, children: Children) -> impl IntoView {
    view! { <div class="field">{caption(label, None)} <div class="together">{children()}</div></div> }
        .into_any()
}

#[component]
pub(crate) fn OpenButton(
    label: &'static str,
    kind: Kind,
    #[prop(optional)] is_folder: bool,
) -> impl IntoView {
    let (app, multiple) = (app(), matches!(kind, Kind::Model | Kind::Data | Kind::Document) && !is_folder);
    let on_change = move |event| {
        let input: HtmlInputElement = event_target(&event);
        let files = picking::listed(input.files());
        // Otherwise choosing the same file again would go unnoticed.
        input.set_value("");
        if !files.is_empty() {
            app.open(Source::Picked(kind), files);
        }
    };
    view! {
        <label class="button" title=label>
            {if is_folder { "Folder…" } else { "Open…" }}
            {view! { <input type="file" aria-label=label multiple=multiple on:change=on_change /> }.attr("webkitdirectory", is_folder)}
        </label>
    }
    .into_any()
}

/// Draws a method's colour, beside its name.
pub(crate) fn swatch(method: Method) -> impl IntoView {
    view! { <span class="swatch" style=format!("background:var({})", Ink::Method(method).variable())></span> }
}

#[component]
pub(crate) fn Table(
    #[prop(into)] label: Signal<String>,
    rows: Latest<Rows>,
    /// Draws the first cell of a row from the row's index and the cell's text. Without it, the text is shown.
    #[prop(optional)]
    heading: Option<Callback<(usize, String), AnyView>>,
    /// The row with this index is shown in bold.
    #[prop(optional)]
    chosen: Option<Memo<Option<usize>>>,
) -> impl IntoView {
    let table = move |rows: Rows| {
        let mut rows = rows.into_iter();
        let head = rows
            .next()
            .into_iter()
            .flatten()
            .map(|name| view! { <th scope="col">{name}</th> })
            .collect_view();
        let row = |(nth, cells): (usize, Vec<String>)| {
            let mut cells = cells.into_iter();
            let first = cells.next().map(|text| match heading {
                Some(heading) => heading.run((nth, text)),
                None => text.into_any(),
            });
            view! {
                <tr class:chosen=move || chosen.is_some_and(|chosen| chosen.get() == Some(nth))>
                    <th scope="row">{first}</th>
                    {cells.map(|cell| view! { <td>{cell}</td> }).collect_view()}
                </tr>
            }
        };
        view! { <table><thead><tr>{head}</tr></thead><tbody>{rows.enumerate().map(row).collect_view()}</tbody></table> }
    };
    view! {
        <div class="scrolls" class:stale=rows.stale role="group" aria-label=label tabindex="0">{move || rows.value.get().map(table)}</div>
    }
    .into_any()
}

/// Leads to the state that `to` makes of the present one. This is a real link, so that it also opens in a new tab.
#[component]
pub(crate) fn Link(
    name: &'static str,
    to: impl Fn(&mut State) + Copy + Send + Sync + 'static,
    #[prop(into, default = false.into())] current: Signal<bool>,
) -> impl IntoView {
    let app = app();
    let href = app.select(move |state| {
        let mut state = state.clone();
        to(&mut state);
        format!("./{}", state.to_query())
    });
    let follow = move |event: MouseEvent| {
        if !(event.ctrl_key() || event.meta_key() || event.shift_key()) {
            event.prevent_default();
            app.change(to);
        }
    };
    view! { <a href=href aria-current=move || current.get().then_some("page") on:click=follow>{name}</a> }
        .into_any()
}
