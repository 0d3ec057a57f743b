//! The paper's tables.

use clipscope_web::experiments::published::TABLES;
use leptos::prelude::*;

use super::Shown;
use crate::{
    app::{Latest, app},
    memo::memo,
    widgets::{Choices, Segments, Table},
};

#[component]
pub(super) fn Published(shown: Shown) -> impl IntoView {
    let (app, asked) = (app(), app().select(|state| state.focus.table));
    let table = memo(move || asked.get().or(shown.0.get().table).unwrap_or(1) - 1);
    let tables = Choices::live(
        || (0..TABLES.len()).map(|nth| (nth, (nth + 1).to_string())).collect(),
        move || table.get(),
        move |table| app.change(|state| state.focus.table = Some(table + 1)),
    );
    let rows = Latest { value: memo(move || Some(TABLES[table.get()].rows())), stale: memo(|| false) };
    view! {
        <section class="card published">
            <div class="intro">
                <div>
                    <h2>"Published: " {move || TABLES[table.get()].title}</h2>
                    <p>{move || TABLES[table.get()].measure} ", as Sakr et al. report it. None of these figures was measured here."</p>
                </div>
                <Segments label="The paper's table" choices=tables compact=true />
            </div>
            <Table label="Published accuracies" rows />
        </section>
    }
    .into_any()
}
