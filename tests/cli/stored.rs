//! What each release wrote still opens whole. `tests/stored/README.md` describes the files.

use clipscope_experiment::Document;
use clipscope_formats::{BuiltModel, Checkpoint, Trainable};
use clipscope_testkit::{assert_close, files::repository, graphs};

use crate::*;

fn version_1() -> Scratch {
    let scratch = Scratch::new();
    scratch
        .copy(&repository("tests/stored/v1"), ".")
        .copy(&repository("tests/fixtures/tiny-bert/squad"), "squad");
    scratch
}

impl Scratch {
    fn stored_text(&self, name: &str) -> String {
        String::from_utf8(self.read(name)).unwrap()
    }

    fn stored_json(&self, name: &str) -> Value {
        serde_json::from_slice(&self.read(name)).unwrap()
    }
}

/// Keys may have been added since.
fn assert_keeps(now: &Value, stored: &Value, path: &str) {
    match stored {
        Value::Object(members) => {
            members.iter().for_each(|(key, value)| assert_keeps(&now[key], value, &format!("{path}/{key}")));
        }
        Value::Array(items) => {
            assert_eq!(list(now).len(), items.len(), "{path}");
            items.iter().zip(list(now)).for_each(|(stored, now)| assert_keeps(now, stored, path));
        }
        _ => assert_eq!(now, stored, "{path}"),
    }
}

#[test]
fn every_kind_of_experiment_keeps_every_value() {
    assert_eq!(
        kinds_kept(&version_1()),
        ["allreduce", "calibration", "clip", "quantize", "scale", "study", "train"]
    );
    assert_eq!(kinds_kept(&version_2()), ["allreduce", "quantize", "scale", "study"]);
}

fn kinds_kept(scratch: &Scratch) -> Vec<String> {
    let mut kinds = Vec::new();
    for entry in fs::read_dir(scratch.path("experiments")).unwrap() {
        let name = format!("experiments/{}", entry.unwrap().file_name().display());
        let (document, stored) =
            (Document::from_json(&scratch.stored_text(&name)).unwrap(), scratch.stored_json(&name));
        assert_keeps(&serde_json::from_str(&document.to_json()).unwrap(), &stored, &name);
        kinds.push(stored["kind"].as_str().unwrap().to_owned());
    }
    kinds.sort();
    kinds.dedup();
    kinds
}

#[test]
fn checkpoints_and_saved_clips_give_the_sums_that_they_gave() {
    let scratch = version_1();
    for model in ["lenet", "layers", "channels-last"] {
        let stored = scratch.stored_json(&format!("finished/{model}.json"));
        for clips in ["--out model.onnx".into(), format!("--method max --clips finished/{model}.json")] {
            let now = scratch
                .json(&format!("quantize finished/{model}.safetensors --data images --device cpu {clips}"));
            assert!(stored["sums_digest"].is_string());
            assert_eq!(now["sums_digest"], stored["sums_digest"], "{model} {clips}");
        }
    }
}

/// The JSON in the header of a checkpoint's bytes.
fn header_of(bytes: &[u8]) -> Value {
    let metadata: Value =
        serde_json::Deserializer::from_slice(&bytes[8..]).into_iter().next().unwrap().unwrap();
    serde_json::from_str(metadata["__metadata__"]["clipscope"].as_str().unwrap()).unwrap()
}

#[test]
fn a_checkpoint_is_written_again_as_it_was_stored() {
    let scratch = version_1();
    let entries = fs::read_dir(scratch.path("finished")).unwrap().map(|entry| entry.unwrap().path());
    let paths: Vec<_> =
        entries.filter(|path| path.extension().is_some_and(|it| it == "safetensors")).collect();
    assert!(!paths.is_empty());
    for path in paths {
        let written = Checkpoint::read(&clipscope_store::read(&path).unwrap()).unwrap().to_bytes();
        assert_keeps(&header_of(&written), &header_of(&fs::read(&path).unwrap()), &path.to_string_lossy());
    }
}

#[test]
fn the_one_operation_that_those_checkpoints_lack_keeps_its_spelling() {
    let model = Trainable::Graph(BuiltModel::new(graphs::residual()).unwrap().into());
    let header = header_of(&Checkpoint { model, momentum: Vec::new(), progress: Value::Null }.to_bytes());
    assert!(header.to_string().contains(r#"{"dropout":{"probability":0.2}}"#), "{header}");
}

#[test]
fn a_bert_checkpoint_scores_as_it_did() {
    let scratch = version_1();
    let now = scratch.json("train --model finished/bert.safetensors --data squad --epochs 0 --device cpu");
    let [now, stored] =
        [now, scratch.stored_json("finished/bert.json")].map(|it| it["without_training"].clone());
    assert_eq!(now["f1"], stored["f1"]);
    assert_close(number(&now["loss"]), number(&stored["loss"]), 1e-4, "the loss");
}

#[test]
fn interrupted_runs_end_as_the_unbroken_ones_did() {
    let (first, second) = (version_1(), version_2());
    for (scratch, run, data) in [
        (&first, "interrupted/images", "images"),
        (&first, "interrupted/bert", "squad"),
        (&second, "interrupted/coded", "images"),
    ] {
        let clipped = scratch.json(&format!("clip {run} --device cpu"));
        assert!(!clipped["tensors"].to_string().contains("optimizer"), "its state is not among the weights");

        let [before, unbroken] =
            ["experiment", "unbroken"].map(|it| scratch.stored_json(&format!("{run}/{it}.json")));
        let now = scratch.json(&format!("train --resume --out {run} --data {data} --device cpu"));
        assert_eq!([&before["status"], &now["status"]], ["interrupted", "finished"]);
        assert_keeps(&now["epochs"][0], &before["epochs"][0], run);
        assert_eq!(now["steps"], unbroken["steps"]);
        // Another processor sums in another order.
        for (now, unbroken) in list(&now["epochs"]).iter().zip(list(&unbroken["epochs"])) {
            assert_close(number(&now["train_loss"]), number(&unbroken["train_loss"]), 2e-3, run);
        }
    }
}

#[test]
fn a_study_file_plans_the_same_runs_in_the_same_folders() {
    [version_1(), version_2()].iter().for_each(plans_the_same_runs);
}

fn plans_the_same_runs(scratch: &Scratch) {
    assert_eq!(scratch.text("study study.toml --list"), scratch.stored_text("study-runs.txt"));
    let (now, stored) =
        (scratch.json("study study.toml --device cpu"), scratch.stored_json("experiments/study.json"));
    for (nth, run) in list(&stored["runs"]).iter().enumerate() {
        ["quantization", "recipe", "seed", "data"]
            .iter()
            .for_each(|key| assert_keeps(&now["runs"][nth][key], &run[key], key));
    }
}

#[test]
fn every_command_keeps_its_flags() {
    let scratch = version_1();
    let all = scratch.stored_text("flags.txt") + &version_2().stored_text("flags.txt");
    for (command, flags) in all.lines().map(|line| line.split_once(':').unwrap()) {
        let help = scratch.text(&format!("{command} --help"));
        let leading = help.lines().flat_map(|line| line.split_whitespace().find(|word| *word != "-h,"));
        let known: Vec<&str> = leading.collect();
        flags.split_whitespace().for_each(|flag| assert!(known.contains(&flag), "{command} {flag}"));
    }
}

fn version_2() -> Scratch {
    let scratch = Scratch::new();
    scratch.copy(&repository("tests/stored/v2"), ".").copy(&repository("tests/stored/v1/images"), "images");
    scratch
}

#[test]
fn distilled_codes_and_learned_clips_give_the_sums_that_they_gave() {
    let scratch = version_2();
    for model in ["distilled", "lsq", "pact"] {
        let stored = scratch.stored_json(&format!("finished/{model}.json"));
        let line =
            format!("quantize finished/{model}.safetensors --data images --device cpu --out model.onnx");
        assert!(stored["sums_digest"].is_string());
        assert_eq!(scratch.json(&line)["sums_digest"], stored["sums_digest"], "{model}");
    }
}
