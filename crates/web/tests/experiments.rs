//! No document that parses may crash the Experiments view.

use clipscope_experiment::Document;
use clipscope_web::{
    chart::Frame,
    experiments::{BUNDLED, Collection, Focus, Overview},
};
use serde_json::{Value, json};

fn bundled(name: &str) -> Value {
    let path = format!("{}/../../www/experiments/{name}.json", env!("CARGO_MANIFEST_DIR"));
    serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap()
}

/// `None` if it is refused.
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

/// Of every value, but only the first item of each list.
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
        assert_survives_extremes(&document);
    }
}

fn assert_survives_extremes(study: &Value) {
    let mut accepted = 0;
    for pointer in pointers(study, String::new()) {
        for extreme in
            [json!(0), json!(u64::MAX), json!(-1e308), json!(1e308), json!([]), json!(""), Value::Null]
        {
            let mut changed = study.clone();
            *changed.pointer_mut(&pointer).unwrap() = extreme;
            accepted += usize::from(drawn(&changed).is_some());
        }
    }
    assert!(accepted > 40, "only {accepted} were drawn");
}
