use clipscope_experiment::{OutputReport, words::*, *};
use clipscope_model::Rounding;
use clipscope_quant::Bits;

use super::{harmless, table};

pub(super) fn all(report: &QuantizeReport) -> String {
    let analyses = &report.analyses;
    let parts = [
        analyses.inspection.as_ref().map(|it| explanation(&inspected(it), &it.explanation)),
        analyses.ladder.as_deref().map(|rungs| ladder(report, rungs)),
        Some(super::headed(tables::stages(report))),
        analyses.bits_sweep.as_deref().map(bits_sweep),
        analyses.map.as_deref().map(map),
        analyses.snr.as_ref().map(snr),
        analyses.sensitivity.as_deref().map(sensitivity),
        analyses.fit_size.as_ref().map(|fit| fit_size(fit, report.measure())),
        report.search_table().map(super::headed),
        analyses.original.as_ref().map(original),
        analyses.answers.as_ref().map(answers),
        analyses.close_up.as_ref().map(worst_samples),
        analyses.trace.as_ref().map(trace),
        analyses.benchmark.as_ref().map(|it| super::headed(it.table())),
    ];
    parts.into_iter().flatten().collect()
}

pub(super) fn explanation(name: &str, explanation: &Explanation) -> String {
    let rows = explanation
        .choices
        .iter()
        .map(|choice| vec![choice.method.to_string(), ends(choice.low, choice.clip), number(choice.mse)]);
    let iterates: Vec<String> =
        explanation.iterates.iter().map(|iterate| ends(iterate.low, iterate.clip)).collect();
    table(&[name, "clip", "mse"], rows) + &format!("OCTAV's iterates: {}\n", iterates.join(", "))
}

fn ladder(report: &QuantizeReport, rungs: &[Rung]) -> String {
    let method = report.label(&report.run);
    let baseline = report.baseline.as_ref().map(|baseline| baseline.run.method.to_string());
    let mut header = vec!["ladder", &method, "against float"];
    header.extend(baseline.iter().flat_map(|baseline| [baseline, "between them"]));
    let row = |rung: &Rung| {
        let cells = [
            rung_name(rung.arithmetic).to_lowercase(),
            rung.score.words(),
            difference(rung.score.against_float),
        ];
        cells
            .into_iter()
            .chain(rung.baseline.map(|score| score.words()))
            .chain(rung.gain.map(difference))
            .collect()
    };
    table(&header, rungs.iter().map(row))
}

fn bits_sweep(points: &[SweepPoint]) -> String {
    let widths = Bits::ALL.map(|bits| format!("{bits} bits"));
    let header: Vec<&str> = ["method"].into_iter().chain(widths.iter().map(String::as_str)).collect();
    let row = |points: &[SweepPoint]| {
        [points[0].method.to_string()]
            .into_iter()
            .chain(points.iter().map(|point| point.score.words()))
            .collect()
    };
    table(&header, points.chunks(Bits::ALL.len()).map(row))
}

fn snr(snr: &Snr) -> String {
    let row = |layer: &LayerSnr| {
        let ratios = [layer.own_db, layer.accumulated_db, layer.output_db].map(decibels);
        [layer.name.clone()].into_iter().chain(ratios).collect()
    };
    table(&["signal to noise", "own", "accumulated", "own, at the outputs"], snr.layers.iter().map(row))
}

fn map(nodes: &[MapNode]) -> String {
    let row = |node: &MapNode| {
        let inputs = Vec::from_iter(node.inputs.iter().map(|&input| nodes[input].name.as_str()));
        let ratio = node.layer.map(|_| decibels(node.output_db)).unwrap_or_default();
        vec![node.name.clone(), node.operator.clone(), inputs.join(", "), node.shape.to_string(), ratio]
    };
    table(&["node", "operator", "reads", "gives", "alone, at the outputs"], nodes.iter().map(row))
}

fn sensitivity(layers: &[Sensitivity]) -> String {
    let row = |layer: &Sensitivity| {
        let Sensitivity { name, only, spared, recovered } = layer;
        vec![
            name.clone(),
            only.words(),
            difference(only.against_float),
            spared.words(),
            difference(*recovered),
        ]
    };
    table(
        &["sensitivity", "quantized alone", "against float", "spared alone", "recovered"],
        layers.iter().map(row),
    )
}

fn fit_size(fit: &SizeFit, measure: &str) -> String {
    let row = |name: &str, widths: &Widths| {
        vec![
            match widths.rounding {
                Rounding::Compensated => format!("{name}, compensated"),
                _ => name.to_owned(),
            },
            layer_widths(&widths.weight_bits),
            bytes(widths.weight_bytes),
            widths.file_bytes.map_or("–".into(), bytes),
            widths.score.words(),
        ]
    };
    let rows = fit
        .uniform
        .iter()
        .map(|widths| row("uniform", widths))
        .chain(fit.fitted.iter().map(|widths| row("fitted", widths)));
    let verdict = match fit.gain {
        Some(gain) => {
            format!("fitted against the widest uniform model within the budget: {}\n", difference(gain))
        }
        None => format!(
            "nothing fits: the smallest model takes {} bytes, unless you lower --edge-bits\n",
            count(fit.least_bytes)
        ),
    };
    let outputs = fit.fitted.as_ref().and_then(|fitted| OutputReport::listed(&fitted.outputs));
    let outputs = outputs.map(|outputs| format!("signal to noise when fitted: {}\n", harmless(&outputs)));
    table(&[&format!("within {}", bytes(fit.budget_bytes)), "weight bits", "size", "file", measure], rows)
        + &verdict
        + &outputs.unwrap_or_default()
}

fn original(original: &Original) -> String {
    let row = |it: &LayerLoss| vec![it.name.clone(), decibels(it.file_db), decibels(it.instead_db)];
    let verdict = match original.culprit() {
        Some(it) => format!(
            "the file loses most at {}, where it is down to {}",
            harmless(&it.name),
            decibels(it.file_db)
        ),
        None => "no layer's noise in the file is clearly more than it has to be".into(),
    };
    let header = [&format!("signal to noise against {}", original.name), "the file", "instead"];
    format!("{}{verdict}\n", table(&header, original.layers.iter().map(row)))
}

fn answers(answers: &Answers) -> String {
    let row = |&change: &Change| {
        vec![change.to_string(), count(answers.changed.iter().filter(|it| it.change == change).count())]
    };
    table(&["changed answers", "images"], Change::ALL.iter().map(row))
}

fn worst_samples(close_up: &CloseUp) -> String {
    let row = |it: &SampleSnr| vec![it.sample.to_string(), decibels(it.snr_db)];
    table(
        &["worst samples", &format!("signal to noise in {}", close_up.output)],
        close_up.worst.iter().map(row),
    )
}

fn trace(trace: &Trace) -> String {
    let row = |layer: &LayerTrace| {
        let rescale = layer.rescale.iter().flat_map(|it| {
            let code = format!("{}{}", it.code, if it.pooled_away { " (pooled away)" } else { "" });
            [it.multiplier.to_string(), it.shift.to_string(), it.rounded.to_string(), code]
        });
        let output = TracedOutput { layer: layer.name.clone(), position: layer.position };
        let cells = [output.to_string(), number(layer.float_value), number(layer.value)];
        cells
            .into_iter()
            .chain([layer.products, layer.bias, layer.sum].map(|it| it.to_string()))
            .chain(rescale)
            .collect()
    };
    let title = format!("image {}", trace.image);
    table(
        &[
            &title,
            "in float",
            "in integers",
            "products",
            "bias",
            "sum",
            "multiplier",
            "shift",
            "rounded",
            "code",
        ],
        trace.layers.iter().map(row),
    )
}
