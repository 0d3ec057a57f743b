//! Scaling and communication experiments.

use clipscope_web::{
    chart::Chart,
    experiments::{Recorded, Scaling},
    rows::Rows,
};
use leptos::prelude::*;

use super::{Shown, what_if::WhatIf};
use crate::{
    app::Latest,
    figure::Figure,
    memo::memo,
    widgets::{Field, Menu, Table},
};

impl Shown {
    pub(super) fn of_scaling<T: PartialEq + Send + Sync + 'static>(
        self,
        part: impl Fn(&Scaling) -> Option<T> + Send + Sync + 'static,
    ) -> Latest<T> {
        self.part(move |overview| part(overview.scaling.as_ref()?))
    }

    fn chart(
        self,
        chart: fn(&Scaling) -> &Option<Chart>,
        title: &'static str,
        reading: &'static str,
    ) -> AnyView {
        let chart = self.of_scaling(move |scaling| chart(scaling).clone());
        view! { <Show when=chart.is_there()><Figure title chart>{reading}</Figure></Show> }.into_any()
    }

    fn rows(self, rows: fn(&Scaling) -> &Rows) -> Latest<Rows> {
        self.of_scaling(move |scaling| Some(rows(scaling).clone()).filter(|rows| rows.len() > 1))
    }
}

#[component]
pub(super) fn Timings(shown: Shown) -> impl IntoView {
    let (speedups, times, links) =
        (shown.rows(|it| &it.speedups), shown.rows(|it| &it.times), shown.rows(|it| &it.links));
    let (step, what_if) = (shown.of_scaling(|it| it.step.clone()), shown.of_scaling(|it| it.what_if.clone()));
    let steps =
        shown.choices(|it| Some(&it.scaling.as_ref()?.steps), |focus, row| focus.timeline = Some(row));
    let has_steps = shown.of_scaling(|it| (it.steps.names.len() > 1).then_some(())).is_there();
    let is_reported = shown.of_scaling(|it| it.is_reported.then_some(())).is_there();
    let marks = shown.of_scaling(|it| it.marks.map(|marks| format!("{marks}."))).value;
    let heading = move |heading: &'static str| {
        move || if is_reported() { format!("Reported: {}", heading.to_lowercase()) } else { heading.into() }
    };
    view! {
        <Show when=speedups.is_there()>
            <section class="card" class:published=is_reported>
                <h2>{heading("How much faster")}</h2>
                <div class="pair">
                    {shown.chart(|it| &it.time, "Time of an epoch", "Ideally the time halves as the workers double.")}
                    {shown.chart(|it| &it.weak, "Speedup, weak scaling", "Over one worker with the same batch, so the global batch grows.")}
                    {shown.chart(|it| &it.strong, "Speedup, strong scaling", "Over one worker with the same global batch, so each gets less to do.")}
                    {shown.chart(|it| &it.throughput, "One worker, by its batch", "A small batch may leave a device idle, and a large one may not fit.")}
                </div>
                <Table label="Speedup by workers and batch" rows=speedups />
                <p class="hint">{marks}</p>
            </section>
        </Show>
        <Show when=times.is_there()>
            <section class="card" class:published=is_reported>
                <h2>{heading("Where the time goes")}</h2>
                {shown.chart(|it| &it.breakdown, "Compute against communication", "Only the communication that no computing hides makes an epoch longer.")}
                <Table label="Time by workers and batch" rows=times />
                <p class="hint">"Subtraction takes one worker's time over the workers from the epoch, so it counts every other loss too. Bus bandwidth is what a ring sends in all the steps, over the time of communication."</p>
            </section>
        </Show>
        <Show when=step.is_there()>
            <section class="card">
                <div class="intro">
                    <h2>"One step, on the first worker"</h2>
                    <Show when=has_steps><Field label="Workers × batch"><Menu label="Workers × batch" choices=steps /></Field></Show>
                </div>
                <Step step />
            </section>
        </Show>
        <Show when=links.is_there()>
            <section class="card">
                <h2>"The link alone"</h2>
                {shown.chart(|it| &it.bandwidth, "Bandwidth by message size", "Latency rules small messages, which is why gradients travel in buckets. Those that fit a cache can beat the fit.")}
                <Table label="The fitted link" rows=links />
            </section>
        </Show>
        <Show when=what_if.is_there()><WhatIf what_if /></Show>
    }
    .into_any()
}

#[component]
pub(super) fn Step(step: Latest<Recorded>) -> impl IntoView {
    let chart = Latest { value: memo(move || Some(step.value.get()?.chart)), stale: step.stale };
    view! {
        <Figure title="Buckets against the backward pass" chart>
            "The backward pass fills buckets from the last layer to the first, and each leaves when it is full. "
            {move || step.value.get().map(|step| step.summary)}
        </Figure>
    }
    .into_any()
}
