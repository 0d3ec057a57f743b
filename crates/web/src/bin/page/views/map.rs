//! The map of the network, and the layer that is chosen on it.

use std::sync::Arc;

use clipscope_experiment::words::*;
use clipscope_web::{
    link::View,
    map::{Line, Map, Row},
    prose,
};
use leptos::{html::Div, prelude::*};
use wasm_bindgen::JsCast;
use web_sys::{Element, HtmlElement, KeyboardEvent, MouseEvent};

use super::{layer_menus::layer_menus, layer_names, saved::Needs};
use crate::{
    app::{App, app},
    browser,
    memo::memo,
    widgets::{Button, Choices, Field, Menu},
};

/// Page Up and Page Down move by this many lines.
const PAGE: usize = 12;

/// A row, or a fold whether it is open or not.
#[derive(Clone, Copy, PartialEq)]
enum Place {
    Row(usize),
    Fold(usize),
}

impl From<Line> for Place {
    fn from(line: Line) -> Self {
        match line {
            Line::Row(row) => Self::Row(row),
            Line::Fold { index, .. } => Self::Fold(index),
        }
    }
}

/// Where the user is on the map.
#[derive(Clone, Copy)]
struct Cursor {
    app: App,
    map: Memo<Option<Arc<Map>>>,
    lines: Memo<Vec<Line>>,
    open: RwSignal<Vec<usize>>,
    place: RwSignal<Option<Place>>,
    /// The index of the place among the lines.
    line: Memo<Option<usize>>,
}

impl Cursor {
    fn new(map: Memo<Option<Arc<Map>>>) -> Self {
        let (app, open, place) = (app(), RwSignal::new(Vec::new()), RwSignal::new(None));
        let lines = memo(move || {
            open.with(|open| map.get().map(|map| map.lines(|fold| open.contains(&fold))).unwrap_or_default())
        });
        let line =
            memo(move || lines.with(|lines| lines.iter().position(|&it| Some(it.into()) == place.get())));
        let cursor = Self { app, map, lines, open, place, line };
        // A link, Back and the menu of layers all name a layer, which may be in a fold.
        let name = app.select(|state| state.target.layer.clone());
        let named = memo(move || map.get()?.row_of_layer(&name.get()?));
        Effect::new(move || named.get().into_iter().for_each(|row| cursor.reveal(row)));
        cursor
    }

    fn reveal(self, row: usize) {
        if let Some(fold) = self.map.get_untracked().and_then(|map| map.fold_of(row)) {
            self.unfold(fold, true);
        }
        self.place.set(Some(Place::Row(row)));
    }

    fn unfold(self, fold: usize, is_open: bool) {
        self.open.update(|open| {
            open.retain(|&other| other != fold);
            open.extend(is_open.then_some(fold));
        });
    }

    fn row(self) -> Option<(usize, Row)> {
        let Some(Place::Row(row)) = self.place.get() else { return None };
        Some((row, self.map.get()?.rows.get(row)?.clone()))
    }

    fn go_to(self, place: Place) {
        match place {
            Place::Row(row) => self.reveal(row),
            fold => self.place.set(Some(fold)),
        }
        if let Some((_, row)) = untrack(|| self.row()).filter(|row| row.1.layer.is_some()) {
            self.app.nudge(|state| (state.target.layer, state.target.channel) = (Some(row.name), 0));
        }
    }

    fn click(self, event: MouseEvent) -> Option<()> {
        let index =
            event_target::<Element>(&event).closest("[data-line]").ok()??.get_attribute("data-line")?;
        let line = self.lines.with_untracked(|lines| lines.get(index.parse::<usize>().ok()?).copied())?;
        self.go_to(line.into());
        if let Line::Fold { index, is_open } = line {
            self.unfold(index, !is_open);
        }
        Some(())
    }

    /// Returns `None` for a key that is not the map's.
    fn press(self, key: &str) -> Option<()> {
        let (lines, at) = (self.lines.get_untracked(), self.line.get_untracked());
        let last = lines.len().checked_sub(1)?;
        let step = |lines: isize| at.map_or(0, |at| at.saturating_add_signed(lines).min(last));
        let to = match (key, at.map(|at| lines[at])) {
            ("ArrowDown", _) => step(1),
            ("ArrowUp", _) => step(-1),
            ("PageDown", _) => step(PAGE as isize),
            ("PageUp", _) => step(-(PAGE as isize)),
            ("Home", _) => 0,
            ("End", _) => last,
            ("ArrowRight" | "ArrowLeft" | "Enter" | " ", Some(Line::Fold { index, is_open })) => {
                self.unfold(index, key == "ArrowRight" || (key != "ArrowLeft" && !is_open));
                return Some(());
            }
            ("ArrowLeft", Some(Line::Row(row))) => {
                self.go_to(Place::Fold(self.map.get_untracked()?.fold_of(row)?));
                return Some(());
            }
            ("Enter", Some(Line::Row(_))) => return self.inspect(),
            _ => return None,
        };
        self.go_to(lines[to].into());
        Some(())
    }

    fn inspect(self) -> Option<()> {
        untrack(|| self.row())?.1.layer.filter(|_| self.app.present_state().saved.is_none())?;
        self.app.change(|state| state.view = View::Inspect);
        browser::focus_current_tab();
        Some(())
    }
}

#[component]
pub(crate) fn NetworkMap() -> impl IntoView {
    view! {
        <div class="intro">
            <div>
                <h2>"Where the noise comes from"</h2>
                <p>{prose::MAP_READING}</p>
            </div>
        </div>
        <Needs has=|it| it.map.is_some() what="its map" flag="--map"><Explorer /></Needs>
    }
}

#[component]
fn Explorer() -> impl IntoView {
    let (app, names) = (app(), layer_names());
    let map = app.latest(|report| Map::of(report).map(Arc::new));
    let (cursor, tree) = (Cursor::new(map.value), NodeRef::<Div>::new());
    let html = memo(move || cursor.lines.with(|lines| Some(map.value.get()?.to_html(lines, true))));
    // The lines are one piece of text, so a move marks its line and draws nothing again.
    Effect::new(move || {
        if let Some(tree) = tree.get() {
            tree.set_inner_html(&html.get().unwrap_or_default());
            cursor.line.get_untracked().and_then(|line| mark(&tree, line));
        }
    });
    Effect::new(move || {
        if let Some((tree, line)) = tree.get().zip(cursor.line.get()) {
            request_animation_frame(move || mark(&tree, line).iter().for_each(|line| scroll_to(&tree, line)));
        }
    });
    let on_key = move |event: KeyboardEvent| {
        if !(event.alt_key() || event.ctrl_key() || event.meta_key()) && cursor.press(&event.key()).is_some()
        {
            event.prevent_default();
        }
    };
    let layers = Choices::live(
        move || names.get().into_iter().map(|name| (Some(name.clone()), name)).collect(),
        move || cursor.row().map(|row| row.1.name),
        move |name| {
            let row = name.and_then(|name| map.value.get_untracked()?.row_of_layer(&name));
            row.into_iter().for_each(|row| cursor.go_to(Place::Row(row)))
        },
    );
    let noisiest = memo(move || map.value.get()?.noisiest());
    let folds = memo(move || map.value.get().map_or(0, |map| map.folds.len()));
    let is_all_open =
        memo(move || cursor.open.with(|open| (0..folds.get()).all(|fold| open.contains(&fold))));
    let fold_all = move |_| cursor.open.set(Vec::from_iter((0..folds.get()).filter(|_| !is_all_open.get())));
    view! {
        <section class="card">
            <div class="toolbar finder">
                <Field label="Go to a layer"><Menu label="Go to a layer" choices=layers /></Field>
                <Button name="Go to the noisiest" unavailable=Signal::derive(move || noisiest.with(Option::is_none))
                    press=move || noisiest.get_untracked().into_iter().for_each(|row| cursor.go_to(Place::Row(row))) />
                <button type="button" class="button" hidden=move || folds.get() == 0 on:click=fold_all>
                    {move || if is_all_open.get() { "Fold the repeats" } else { "Unfold all" }}
                </button>
            </div>
            <div class="explorer">
                <div class="map" class:stale=map.stale>
                    <div class="node head" aria-hidden="true" inner_html=Map::HEADER></div>
                    <div class="tree" role="tree" tabindex="0" aria-label="Map of the network" node_ref=tree
                        aria-activedescendant=move || cursor.line.get().map(|line| format!("line-{line}"))
                        on:click=move |event| _ = cursor.click(event) on:keydown=on_key></div>
                </div>
                {chosen(cursor)}
            </div>
        </section>
    }
    .into_any()
}

fn mark(tree: &Element, line: usize) -> Option<HtmlElement> {
    if let Ok(Some(before)) = tree.query_selector("[aria-selected]") {
        before.remove_attribute("aria-selected").ok()?;
    }
    let line = tree.query_selector(&format!("#line-{line}")).ok()??;
    line.set_attribute("aria-selected", "true").ok()?;
    line.dyn_into().ok()
}

/// Moves only the map, and no more than shows the line with its neighbours.
fn scroll_to(tree: &Element, line: &HtmlElement) {
    let (top, height) = (line.offset_top(), line.offset_height());
    tree.set_scroll_top(tree.scroll_top().max(top + 2 * height - tree.client_height()).min(top - height));
}

/// Says what the chosen row is, and offers a layer's settings.
fn chosen(cursor: Cursor) -> impl IntoView {
    let (is_saved, is_fixed, row) =
        (cursor.app.shows_saved(), cursor.app.is_fixed(), memo(move || cursor.row()));
    let facts = move || {
        let (index, Row { name, operators, shape, layer, float_reason, .. }) = row.get()?;
        let noise =
            layer.as_ref().and_then(|layer| layer.output_db).zip(cursor.map.get()?.noise_share(index));
        let lines = [
            Some(format!("{}, giving {shape}.", operators.join(" + "))),
            layer.map(|layer| format!("{} in {}.", plural(layer.weights, "weight"), bytes(layer.bytes))),
            float_reason.map(|reason| format!("In float: {reason}.")),
            noise.map(|(ratio, share)| {
                format!(
                    "Quantized alone it leaves {} at the outputs: {:.0}% of all layers' noise.",
                    decibels(Some(ratio)),
                    100.0 * share
                )
            }),
        ];
        Some(
            view! { <h3>{name}</h3> {lines.into_iter().flatten().map(|line| view! { <p class="hint">{line}</p> }).collect_view()} },
        )
    };
    let layer =
        memo(move || row.get().filter(|row| row.1.layer.is_some() && !is_saved.get()).map(|row| row.1.name));
    let settings = move || {
        let name = layer.get()?;
        let menu = |(label, choices)| {
            let full = format!("{label} of {name}");
            view! { <Field label><Menu label=full choices /></Field> }
        };
        let menus = (!is_fixed.get()).then(|| untrack(|| layer_menus(&name).map(menu)));
        Some(view! { {menus} <Button name="Inspect its clips" press=move || _ = cursor.inspect() /> })
    };
    view! {
        <div class="chosen-layer" role="group" aria-label="The chosen layer">
            {facts}
            <p class="hint" hidden=move || row.with(Option::is_some)>
                {move || if is_saved.get() || is_fixed.get() { "Click a layer to read about it." } else { "Click a layer to change it or inspect it." }}
                " On the map, the arrow keys move and unfold."
            </p>
            {settings}
        </div>
    }
}
