//! The ladder, and the score against bits.

use clipscope_experiment::{QuantizeReport, SweepPoint, words::*};
use clipscope_quant::Bits;
use clipscope_web::{
    figures::accuracy,
    prose::{method_name, run_name},
    rows::{Rows, under},
};
use leptos::prelude::*;

use super::{measured, of_images, saved::Needs};
use crate::{
    app::app,
    figure::Figure,
    tooltip::{Term, meaning},
    widgets::Table,
};

#[component]
pub(crate) fn Widths() -> impl IntoView {
    let (app, against_bits) = (app(), measured(|measure| format!("{} against bits", capitalized(measure))));
    view! {
        <div class="intro">
            <div>
                <h2>"What each bit buys"</h2>
                <p>"Each dot is a whole model. A bar is its " <Term word="95% interval" meaning=meaning::INTERVAL />
                    ": where one crosses the dashed line, the difference may be luck."</p>
            </div>
        </div>
        <Needs has=|it| it.ladder.is_some() what="the ladder" flag="--ladder"><section class="card">
            <Figure title="From float to integers, a rung at a time" chart=app.latest(accuracy::ladder)>
                {measured(|measure| format!("The rung with the long drop is where {measure} goes; the last one also rounds the bias and rescales in integers."))}
            </Figure>
            <Table label="The ladder" rows=app.latest(ladder_rows) />
        </section></Needs>
        <Needs has=|it| it.bits_sweep.is_some() what="the sweep over bits" flag="--bits-sweep"><section class="card">
            <div class="pair">
                <Figure title=against_bits chart=app.latest(accuracy::against_bits)>
                    "Every method at every width, with nearest rounding, your edge bits and no exceptions for single layers."
                </Figure>
                <Figure title="Gain over max-scaling, from 4 bits" chart=app.latest(accuracy::gain_over_max)>
                    "A method below the dashed line does worse than simply taking the max."
                </Figure>
            </div>
            <Table label=against_bits rows=app.latest(sweep_rows) />
        </section></Needs>
    }
}

fn ladder_rows(report: &QuantizeReport) -> Option<Rows> {
    let (rungs, float) =
        (report.analyses.ladder.as_ref()?, report.float_figure().map_or("–".into(), percent));
    let baseline = report.baseline.as_ref().map(|baseline| method_name(baseline.run.method));
    let gap = if baseline.is_some() { "Difference (95% interval)" } else { "Against float (95% interval)" };
    let row = |name: &str, other: Option<String>, main: String, gap: String| {
        [name.to_owned()].into_iter().chain(other).chain([main, gap]).collect()
    };
    let mut rows = vec![
        row(&of_images(report), baseline.clone(), run_name(report), gap.into()),
        row("Float", baseline.and(Some(float.clone())), float, String::new()),
    ];
    rows.extend(rungs.iter().map(|rung| {
        let (other, gap) =
            (rung.baseline.map(|score| score.words()), rung.gain.unwrap_or(rung.score.against_float));
        row(rung_name(rung.arithmetic), other, rung.score.words(), difference(gap))
    }));
    Some(rows)
}

fn sweep_rows(report: &QuantizeReport) -> Option<Rows> {
    let curves = || report.analyses.bits_sweep.iter().flat_map(|sweep| sweep.chunks(Bits::ALL.len()));
    let row = |name: String, curve: &[SweepPoint], cell: fn(&SweepPoint) -> String| {
        [name].into_iter().chain(curve.iter().map(cell)).collect()
    };
    let first = curves().next()?;
    let header: Vec<_> =
        [of_images(report)].into_iter().chain(Bits::ALL.map(|bits| format!("{bits} bits"))).collect();
    let accuracies =
        curves().map(|curve| row(method_name(curve[0].method), curve, |point| point.score.words()));
    let sizes = row("Size of the weights".into(), first, |point| bytes(point.weight_bytes));
    Some(under(&header, accuracies.chain([sizes])))
}
