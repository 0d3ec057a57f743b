//! No document that parses may crash a view of it.

use clipscope_experiment::{Distribution, Document, Explanation, Operand, QuantizeReport, Report};
use clipscope_quant::Grid;
use clipscope_web::{
    chart::{Chart, Frame, Ink},
    experiments::{BUNDLED, Collection, Focus, Overview},
    figures::{
        accuracy, error, histogram, layers,
        layers::{Noise, Quantity},
        steps,
    },
    prose,
};
use serde_json::{Value, json};

use saved::{bundled, stored};

mod saved;

/// Returns `None` if the document is refused.
fn drawn(json: &Value) -> Option<Overview> {
    let mut collection = Collection::default();
    collection.add(Document::from_json(&json.to_string()).ok()?);
    let overview = Overview::new(&collection, &Focus::default());
    if let Some(it) = &overview.training {
        for chart in [&it.loss, &it.gradient_variance, &it.zero_gradients]
            .into_iter()
            .chain(&it.accuracy)
            .chain(it.clips.iter().flatten())
        {
            assert!(chart.to_inline_svg(&Frame::new(chart, 400.0)).starts_with("<svg"));
            assert!(chart.table.to_csv().starts_with("setting,"));
        }
    }
    let calibrated = overview.calibrated.iter().flat_map(|it| [&it.clips, &it.errors, &it.time]);
    for chart in calibrated.chain(overview.results.iter().flat_map(|it| &it.by_width)) {
        assert!(chart.to_inline_svg(&Frame::new(chart, 400.0)).starts_with("<svg"));
    }
    if let Some(it) = &overview.scaling {
        let charts = [&it.time, &it.weak, &it.strong, &it.throughput, &it.breakdown, &it.bandwidth]
            .into_iter()
            .flatten();
        for chart in charts
            .chain(it.step.iter().map(|it| &it.chart))
            .chain(it.what_if.iter().flat_map(|it| &it.charts))
        {
            assert!(chart.to_inline_svg(&Frame::new(chart, 400.0)).starts_with("<svg"));
            assert!(chart.table.to_csv().contains(','));
        }
    }
    Some(overview)
}

/// Lists the pointer of every value, but only for the first item of each list.
fn pointers(value: &Value, path: String) -> Vec<String> {
    let children: Vec<(String, &Value)> = match value {
        Value::Object(members) => members.iter().map(|(key, member)| (key.clone(), member)).collect(),
        Value::Array(items) => items.iter().take(1).map(|item| ("0".into(), item)).collect(),
        _ => Vec::new(),
    };
    children
        .into_iter()
        .flat_map(|(key, child)| pointers(child, format!("{path}/{key}")))
        .chain([path.clone()])
        .collect()
}

#[test]
fn the_bundled_experiments_are_complete() {
    for name in BUNDLED.iter().flat_map(|bundle| bundle.files) {
        let (json, overview) = (bundled(name), drawn(&bundled(name)).unwrap());
        match json["runs"].as_array() {
            Some(runs) => {
                assert!(runs.len() == json["planned_runs"] && overview.results.is_some(), "{name}")
            }
            None if json["kind"] == "calibration" => {
                assert!(!overview.calibrated.unwrap().recorded.is_empty())
            }
            None => assert!(
                !json["notes"].to_string().contains("before its end") && overview.scaling.is_some(),
                "{name}"
            ),
        }
    }
}

#[test]
fn the_bundled_resnet18_has_a_bucket_back_before_its_backward_pass_ends() {
    let json = bundled("scale-resnet18-tcp");
    let timeline = &json["rows"].as_array().unwrap().last().unwrap()["measured"]["timeline"];
    assert!(timeline["buckets"][0]["end"].as_f64().unwrap() < timeline["backward"]["end"].as_f64().unwrap());
    assert_eq!(json["gradient_bytes"], 44_695_848);
}

#[test]
fn any_one_value_may_be_extreme() {
    let (mut study, mut scale) = (bundled("resnet8"), bundled("scale-resnet18-tcp"));
    study["runs"] = json!([study["runs"][2], study["runs"][1]]);
    scale["rows"].as_array_mut().unwrap().reverse();
    let (mut scored, mut tuned, mut calibration) =
        (bundled("distilbert"), bundled("bert-short"), bundled("bert-calibration"));
    scored["runs"] = json!([scored["runs"][1], scored["runs"][3], scored["runs"][0]]);
    tuned["runs"] = json!([tuned["runs"][0]]);
    tuned["runs"][0]["probes"].as_array_mut().unwrap().truncate(2);
    calibration["tensors"].as_array_mut().unwrap().truncate(3);
    for document in [study, scale, bundled("a40-epoch"), scored, tuned, calibration] {
        assert_survives_extremes(&document, |json| drawn(json).is_some());
    }
}

#[test]
fn any_one_value_of_a_quantize_or_a_clip_report_may_be_extreme() {
    let (mut model, mut tensor) = (stored("quantize"), stored("clip"));
    let answer = json!({ "class": 1, "confidence": 0.5 });
    model["answers"]["changed"] =
        json!([{ "image": 0, "label": 0, "change": "other", "float": answer, "quantized": answer }]);
    model["bits_sweep"].as_array_mut().unwrap().truncate(14);
    for explanation in [&mut model["inspection"]["explanation"], &mut tensor["tensors"][0]["explanation"]] {
        let curve = explanation["curve"].as_array_mut().unwrap();
        // An extreme clip would not be in order before others.
        *curve = curve.split_off(curve.len() - 1);
    }
    for document in [model, tensor] {
        let draw =
            |json: &Value| Document::from_json(&json.to_string()).map(|it| draw_live(&it.report)).is_ok();
        assert!(draw(&document));
        assert_survives_extremes(&document, draw);
    }
}

/// Works out all that the views of a live result draw and say.
fn draw_live(report: &Report) {
    let charts = match report {
        Report::Quantize(report) => of_model(report),
        Report::Clip(report) => report.tensors[0].explanation.iter().flat_map(of_tensor).collect(),
        _ => Vec::new(),
    };
    for chart in charts {
        assert!(chart.to_inline_svg(&Frame::new(&chart, 400.0)).starts_with("<svg"));
    }
}

fn of_model(report: &QuantizeReport) -> Vec<Chart> {
    let analyses = &report.analyses;
    let _ = (prose::headline(report), prose::verdict(report), prose::benchmark(report));
    let _ = (analyses.sensitivity.as_deref().map(prose::blame), report.fitted_settings());
    let whole = [
        accuracy::ladder,
        accuracy::against_bits,
        accuracy::gain_over_max,
        accuracy::fit_size,
        accuracy::confusion,
    ];
    let mut charts: Vec<Chart> = whole.iter().filter_map(|figure| figure(report)).collect();
    let noises = [Noise::Own, Noise::Accumulated, Noise::AtTheOutputs];
    charts.extend(noises.into_iter().filter_map(|noise| layers::signal_to_noise(report, noise)));
    let sides = [(false, Operand::Weights, Quantity::Clip), (true, Operand::Input, Quantity::Error)];
    for (flag, operand, quantity) in sides {
        charts.extend(accuracy::sensitivity(report, flag));
        charts.extend(steps::stages(report, flag));
        charts.extend(layers::across_channels(report, quantity));
        charts.extend([Quantity::Clip, Quantity::Error].map(|it| layers::across_layers(report, operand, it)));
        let layers = 0..report.run.layers.len();
        charts.extend(layers.filter_map(|layer| histogram::with_both_clips(report, layer, operand, flag)));
    }
    if let Some(inspection) = &analyses.inspection {
        charts.extend(of_tensor(&inspection.explanation));
        charts.extend(steps::compensation(inspection));
        charts.extend(inspection.outputs.iter().flat_map(|it| on_grid(&it.distribution, it.grid, it.clip)));
    }
    charts
}

fn of_tensor(explanation: &Explanation) -> Vec<Chart> {
    let _ = prose::lab_headline(explanation);
    let mut charts = vec![
        error::recursion(explanation, explanation.iterates.len() - 1),
        error::two_sided_recursion(explanation, 0),
    ];
    charts.extend(
        error::of_lower_end(explanation)
            .map(|it| error::against_clip(String::new(), &it, 1, 0.0, Ink::Text, true)),
    );
    for clip in [explanation.iterates[0].clip, explanation.curve[0].clip] {
        charts.extend(on_grid(&explanation.distribution, explanation.grid, clip));
        charts.push(error::against_clip(String::new(), explanation, usize::MAX, clip, Ink::Text, true));
        charts.push(error::slopes(clip));
    }
    charts
}

fn on_grid(distribution: &Distribution, grid: Grid, clip: f32) -> [Chart; 2] {
    [false, true].map(|log| {
        let (title, ink) = (String::new(), Ink::Text);
        histogram::OnGrid {
            title,
            quantity: "value",
            distribution,
            grid,
            clip,
            low: log.then_some(-clip),
            ink,
            draggable: true,
        }
        .chart(250.0, log)
    })
}

fn assert_survives_extremes(study: &Value, is_drawn: impl Fn(&Value) -> bool) {
    let mut accepted = 0;
    for pointer in pointers(study, String::new()) {
        for extreme in [
            json!(0),
            json!(u64::MAX),
            json!(-1e308),
            json!(3e38),
            json!(1e308),
            json!([]),
            json!(""),
            Value::Null,
        ] {
            let mut changed = study.clone();
            *changed.pointer_mut(&pointer).unwrap() = extreme;
            accepted += usize::from(is_drawn(&changed));
        }
    }
    assert!(accepted > 30, "only {accepted} were drawn");
}
