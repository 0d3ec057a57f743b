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
        for chart in [&it.accuracy, &it.loss, &it.gradient_variance, &it.zero_gradients]
            .into_iter()
            .chain(it.clips.iter().flatten())
        {
            assert!(chart.to_inline_svg(&Frame::new(chart, 400.0)).starts_with("<svg"));
            assert!(chart.table.to_csv().starts_with("setting,"));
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
fn the_bundled_studies_are_complete() {
    for (name, _) in BUNDLED {
        let study = bundled(name);
        assert_eq!(study["runs"].as_array().unwrap().len(), study["planned_runs"], "{name}");
        assert!(drawn(&study).unwrap().headline.starts_with("Trained at"), "{name}");
    }
}

#[test]
fn any_one_value_may_be_extreme() {
    let mut study = bundled("resnet8");
    study["runs"] = json!([study["runs"][2], study["runs"][1]]);
    let mut accepted = 0;
    for pointer in pointers(&study, String::new()) {
        for extreme in
            [json!(0), json!(u64::MAX), json!(-1e308), json!(1e308), json!([]), json!(""), Value::Null]
        {
            let mut changed = study.clone();
            *changed.pointer_mut(&pointer).unwrap() = extreme;
            accepted += usize::from(drawn(&changed).is_some());
        }
    }
    assert!(accepted > 100, "only {accepted} were drawn");
}
