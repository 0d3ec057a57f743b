//! A value out of range is refused by its path, and nothing that Clipscope writes is.

use std::fs;

use clipscope_experiment::{Document, DocumentError};
use clipscope_testkit::files::repository;
use serde_json::{Value, json};

fn stored(name: &str) -> Value {
    let path = repository(&format!("tests/stored/v1/experiments/{name}.json"));
    serde_json::from_str(&fs::read_to_string(path).unwrap()).unwrap()
}

fn changed(name: &str, path: &str, change: impl FnOnce(&mut Value)) -> Result<Document, DocumentError> {
    let (mut json, pointer) = (stored(name), format!("/{}", path.replace(['.', '['], "/").replace(']', "")));
    change(json.pointer_mut(&pointer).unwrap_or_else(|| panic!("{name} has no {path}")));
    Document::from_json(&json.to_string())
}

#[track_caller]
fn assert_refused(name: &str, path: &str, change: impl FnOnce(&mut Value)) {
    match changed(name, path, change).map(drop) {
        Err(DocumentError::OutOfRange { key, .. }) => assert_eq!(key, path),
        other => panic!("{name}, {path}: {other:?}"),
    }
}

#[test]
fn a_refusal_names_the_key_the_value_and_the_way_out() {
    let error = changed("study", "runs[0].epochs[0].test_accuracy", |it| *it = json!(1.5)).unwrap_err();
    assert_eq!(
        error.to_string(),
        "its `runs[0].epochs[0].test_accuracy` is 1.5, and must be from 0 to 1. Correct that, or save the experiment again"
    );
}

/// Each line is a stored document, a path in it, and a value that it cannot have.
const WRONG: &str = r#"
    train recipe.batch 0
    train recipe.workers -1
    train recipe.epochs 0
    train quantization.weight_bits 9
    train epochs[0].seconds -1
    train probes[0].input_clips[0] 1e39
    train parallel.workers[0].machine 7
    train-bert epochs[0].test_f1 88.5
    study planned_runs 0
    scale rows[0].epoch_seconds 0
    scale rows[1].communication_seconds -1
    scale rows[1].measured.timeline.forward.start 1000
    scale-imported rows[0].workers 0
    scale-imported samples 0
    allreduce sweeps[0].fit.gb_per_second 0
    allreduce sweeps[0].cluster.workers []
    calibration tensors[0].choices[0].mse -1
    clip tensors []
    clip tensors[0].clips[0] -1
    clip tensors[0].shape [4294967296,4294967296]
    clip tensors[0].explanation.curve []
    clip tensors[0].explanation.curve[1].clip 0
    clip tensors[0].explanation.iterates []
    clip tensors[0].explanation.distribution.zeros 18446744073709551615
    quantize accuracy null
    quantize agreement -0.5
    quantize samples 11
    quantize against_float.high 2
    quantize baseline.gain.low 0.9
    quantize data.scored_samples 11
    quantize model.classes 6
    quantize layers[0].shape []
    quantize layers[0].shape [1000000,1000000]
    quantize layers[0].weight_clips [1,1,1]
    quantize histograms[1].name "other"
    quantize inspection.layer "other"
    quantize inspection.channel 6
    quantize ladder[0].arithmetic "integer"
    quantize bits_sweep[8].bits 2
    quantize answers.confusion[0].answer 5
    quantize trace.float.class 5
    quantize trace.image 10
    quantize trace.layers[0].products 1
    quantize trace.layers[0].rescale.shift 64
    quantize trace.layers[0].rescale.rounded 100"#;

#[test]
fn values_out_of_range_are_refused_in_every_kind() {
    for line in WRONG.trim().lines() {
        let [name, path, value] = line.split_whitespace().collect::<Vec<_>>()[..] else { panic!("{line}") };
        assert_refused(name, path, |it| *it = serde_json::from_str(value).unwrap());
    }
}

#[test]
fn a_list_may_not_lack_an_item() {
    let lists = "baseline.layers histograms sensitivity snr.layers snr.baseline ladder bits_sweep fit_size.uniform \
        fit_size.fitted.weight_bits inspection.channel_mse inspection.channel_mse[1] trace.layers[0].input_codes";
    for path in lists.split(' ') {
        assert_refused("quantize", path, |it| drop(it.as_array_mut().unwrap().pop()));
    }
}

#[test]
fn unknown_keys_and_the_names_of_layers_have_no_range() {
    changed("train", "recipe", |it| it["later"] = json!({ "accuracy": 88, "low": 2, "high": 1 })).unwrap();
    changed("train", "recipe", |it| it["seconds"] = json!(-1)).unwrap();
    changed("quantize", "settings", |it| {
        it["layers"]["gain"] = json!({ "weight_bits": 3 });
        it["operand_clips"] = json!({ "accuracy": [6.0] });
    })
    .unwrap();
}

#[test]
fn every_stored_and_bundled_document_is_taken() {
    let root = repository("");
    let stored = ["experiments", "finished", "interrupted/bert", "interrupted/images"];
    let folders = stored
        .map(|it| root.join("tests/stored/v1").join(it))
        .into_iter()
        .chain([root.join("www/experiments")]);
    let paths = folders.flat_map(|folder| fs::read_dir(folder).unwrap()).map(|entry| entry.unwrap().path());
    for path in paths.filter(|path| path.extension().is_some_and(|ending| ending == "json")) {
        assert_eq!(
            Document::from_json(&fs::read_to_string(&path).unwrap()).err(),
            None,
            "{}",
            path.display()
        );
    }
}
