//! The ladder, and accuracy against bits.

use clipscope_experiment::{QuantizeReport, SweepPoint, words::*};
use clipscope_quant::Bits;
use clipscope_web::{
    figures::accuracy,
    prose::{method_name, run_name},
    rows::{Rows, under},
};
use leptos::prelude::*;

use super::of_images;
use crate::{
    app::app,
    figure::Figure,
    tooltip::{Term, meaning},
    widgets::Table,
};

#[component]
pub(crate) fn Widths() -> impl IntoView {
    let app = app();
    view! {
        <div class="intro">
            <div>
                <h2>"What each bit buys"</h2>
                <p>"Each dot is a whole model, scored here. A bar is its " <Term word="95% interval" meaning=meaning::INTERVAL />
                    ": where one crosses the dashed line, the difference may be luck."</p>
            </div>
        </div>
        <section class="card">
            <Figure title="From float to integers, a rung at a time" chart=app.latest(accuracy::ladder)>
                "The rung with the long drop is where accuracy goes; the last one also rounds the bias and rescales in integers."
            </Figure>
            <Table label="The ladder" rows=app.latest(ladder_rows) />
        </section>
        <section class="card">
            <div class="pair">
                <Figure title="Accuracy against bits" chart=app.latest(accuracy::against_bits)>
                    "Every method at every width, with your edge bits and no exceptions for single layers."
                </Figure>
                <Figure title="Gain over max-scaling, from 4 bits" chart=app.latest(accuracy::gain_over_max)>
                    "A method below the dashed line does worse than simply taking the max."
                </Figure>
            </div>
            <Table label="Accuracy against bits" rows=app.latest(sweep_rows) />
        </section>
    }
}

fn ladder_rows(report: &QuantizeReport) -> Option<Rows> {
    let (rungs, baseline) = (report.analyses.ladder.as_ref()?, report.baseline.as_ref()?);
    let float = percent(report.float_figure());
    let header = [
        &of_images(report),
        &method_name(baseline.run.method),
        &run_name(report),
        "Difference (95% interval)",
    ];
    let mut rows = under(&header, [vec!["Float".into(), float.clone(), float, String::new()]]);
    for rung in rungs {
        let [baseline, main] = [rung.baseline?, rung.score].map(|score| percent(score.figure()));
        rows.push(vec![rung_name(rung.arithmetic).into(), baseline, main, difference(rung.gain?)]);
    }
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
        curves().map(|curve| row(method_name(curve[0].method), curve, |point| percent(point.score.figure())));
    let sizes = row("Size of the weights".into(), first, |point| bytes(point.weight_bytes));
    Some(under(&header, accuracies.chain([sizes])))
}
