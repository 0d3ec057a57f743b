//! Results that no change of design may move: the textbook quantizer's integers, and trained weights.
//!
//! `tests/fixtures/held.json` has each command with what it gave. An entry whose result is `null` fails with the result to record.

use std::hash::Hasher;

use clipscope_testkit::files::repository;
use fnv::FnvHasher;
use serde_json::json;

use crate::*;

/// These follow from integer sums, so every processor gives the same.
const EXACT_KEYS: [&str; 6] = ["accuracy", "weight_bits", "weight_bytes", "sum", "code", "count"];

fn scratch() -> Scratch {
    let scratch = Scratch::new();
    scratch.copy(&repository("tests/stored/v1"), ".").copy(&repository("tests/fixtures"), ".");
    scratch
}

fn held(command: &str) -> Vec<(String, Value)> {
    let all: Value =
        serde_json::from_slice(&fs::read(repository("tests/fixtures/held.json")).unwrap()).unwrap();
    let entries = all[command].as_object().unwrap().iter();
    entries.map(|(flags, result)| (flags.clone(), result.clone())).collect()
}

/// In the order of their paths, which a new key does not disturb.
fn exact_figures(value: &Value, path: String) -> Vec<String> {
    let mut figures: Vec<String> = match value {
        _ if !value.is_object() && EXACT_KEYS.iter().any(|key| path.ends_with(&format!("/{key}"))) => {
            vec![format!("{path} {value}")]
        }
        Value::Object(members) => {
            members.iter().flat_map(|(key, it)| exact_figures(it, format!("{path}/{key}"))).collect()
        }
        Value::Array(items) => items
            .iter()
            .enumerate()
            .flat_map(|(nth, it)| exact_figures(it, format!("{path}/{nth}")))
            .collect(),
        _ => Vec::new(),
    };
    figures.sort();
    figures
}

fn assert_quantizes_as_held(scratch: &Scratch, entries: Vec<(String, Value)>) {
    let moved = entries.into_iter().filter_map(|(flags, held)| {
        let (report, mut hasher) =
            (scratch.json(&format!("quantize --plain --device cpu {flags}")), FnvHasher::default());
        hasher.write(exact_figures(&report, String::new()).concat().as_bytes());
        let found = json!([report["sums_digest"], format!("{:016x}", hasher.finish())]);
        (found != held).then(|| format!("{}: {found}", json!(flags)))
    });
    assert_eq!(moved.collect::<Vec<_>>(), [""; 0]);
}

#[test]
fn the_textbook_quantizer_gives_the_sums_and_analyses_that_it_gave() {
    assert_quantizes_as_held(&scratch(), held("quantize"));
}

#[test]
fn so_it_does_on_models_from_the_wild() {
    let (Some(cifar), Some(fixtures)) = (unpacked("cifar-10-batches-bin"), needs::fixtures()) else { return };
    let scratch = Scratch::new();
    scratch.copy(&fixtures.join("wild"), ".").copy(&cifar.join("test_batch.bin"), "test_batch.bin");
    assert_quantizes_as_held(&scratch, held("quantize wild"));
}

/// Another processor sums in another order, so this holds how far the weights have come along two fixed directions.
#[test]
fn training_ends_with_the_weights_that_it_ended_with() {
    let scratch = scratch();
    let moved = held("train").into_iter().enumerate().filter_map(|(nth, (flags, held))| {
        let report = scratch.json(&format!("train --device cpu --out {nth} {flags}"));
        let checkpoint =
            clipscope_store::read(&scratch.path(&format!("{nth}/checkpoint.safetensors"))).unwrap();
        let tensors = clipscope_formats::read_tensors(&checkpoint, None).unwrap();
        let values = || tensors.iter().flat_map(|tensor| tensor.values().iter().enumerate());
        let along = |period: usize| {
            values().map(|(at, &value)| f64::from(if at % period == 0 { value } else { 0.0 })).sum::<f64>()
        };
        let found = [number(&list(&report["epochs"]).last().unwrap()["train_loss"]), along(2), along(7)];
        let is_near =
            |(found, held): (&f64, &Value)| (found - number(held)).abs() <= 5e-4 * found.abs().max(1.0);
        let holds = held.as_array().is_some_and(|held| found.iter().zip(held).all(is_near));
        (!holds).then(|| format!("{}: {}", json!(flags), json!(found)))
    });
    assert_eq!(moved.collect::<Vec<_>>(), [""; 0]);
}
