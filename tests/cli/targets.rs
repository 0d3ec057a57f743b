//! Each target's file, in the runtimes that it is meant for.

use clipscope_engine::top_class;
use clipscope_model::Normalization;
use clipscope_testkit::files::{npy, repository};
use serde_json::json;

use crate::*;

impl Scratch {
    /// Saves the first test images as `input.npy`, as the report's model takes them, and returns their labels.
    pub(crate) fn save_images(&self, data: &Path, report: &Value) -> Vec<u32> {
        let (test, count) =
            (clipscope_store::open_dataset(data).unwrap().test, number(&report["samples"]) as usize);
        let normalization: Normalization = serde_json::from_value(report["data"].clone()).unwrap();
        let sides =
            ["channels", "height", "width"].map(|side| number(&report["model"]["input"][side]) as usize);
        let mut planes = Vec::new();
        for bytes in (0..count).map(|index| test.picture(index).unwrap().into_bytes()) {
            for channel in 0..sides[0] {
                let plane = bytes[channel..].iter().step_by(sides[0]);
                planes.extend(plane.map(|&byte| normalization.apply(channel, f64::from(byte) / 255.0)));
            }
        }
        self.write("input.npy", npy(&[count, sides[0], sides[1], sides[2]].map(|side| side as u64), &planes));
        test.labels().unwrap()[..count].to_vec()
    }

    /// Saves one array of an `.npz` as `input.npy`.
    pub(crate) fn save_array(&self, arrays: &str, name: &str) {
        let array = self.array(arrays, name);
        self.write(
            "input.npy",
            npy(&Vec::from_iter(array.shape().iter().map(|&side| side as u64)), array.values()),
        );
    }

    fn array(&self, arrays: &str, name: &str) -> clipscope_model::Tensor {
        clipscope_formats::read_tensors(&clipscope_store::read(&self.path(arrays)).unwrap(), Some(name))
            .unwrap()
            .swap_remove(0)
    }

    /// A model's first output on `input.npy`, and what its file holds.
    pub(crate) fn run_in(&self, runtime: &str, model: &str) -> (Vec<f64>, Value) {
        let mut script = needs::peer_script("runtimes.py").unwrap();
        if runtime == "openvino" {
            // This holds it to the kernels that saturate.
            script.env("ONEDNN_MAX_CPU_ISA", "AVX2");
        }
        let held =
            stdout_of(script.current_dir(self.path(".")).args([runtime, model, "input.npy", "output.npy"]));
        (
            floats(&self.path("output.npy")).into_iter().map(f64::from).collect(),
            serde_json::from_str(&held).unwrap(),
        )
    }

    pub(crate) fn decibels_in(&self, runtime: &str, model: &str, float: &str) -> f64 {
        -20.0
            * clipscope_testkit::relative_error(
                &self.run_in(runtime, model).0,
                &self.run_in("onnxruntime", float).0,
            )
            .log10()
    }
}

pub(crate) fn accuracy(scores: &[f64], labels: &[u32]) -> f64 {
    let rows = scores.chunks(scores.len() / labels.len()).zip(labels);
    rows.filter(|&(row, &label)| top_class(row) == label as usize).count() as f64 / labels.len() as f64
}

/// `labels` saves the input for a report, and returns its labels.
fn check_every_target(scratch: &Scratch, line: &str, labels: impl Fn(&Value) -> Vec<u32>) {
    let litert = &["litert", "litert_builtin", "micro"][..];
    for (flags, file, runtimes) in [
        ("", "m.onnx", &["onnxruntime", "openvino"][..]),
        ("--target xnnpack", "m.onnx", &["onnxruntime"]),
        ("--target tensorrt", "m.onnx", &["onnxruntime_as_written"]),
        ("", "m.tflite", litert),
        ("--weight-bits 4", "m.tflite", litert),
    ] {
        let report =
            scratch.json(&format!("quantize {line} --device cpu --calibration 200 {flags} --out {file}"));
        assert_eq!(report["file_bytes"], scratch.read(file).len());
        let (labels, target) = (labels(&report), report["settings"]["target"].as_str().unwrap());
        for runtime in runtimes {
            let (scores, held) = scratch.run_in(runtime, file);
            let (found, shown) = (accuracy(&scores, &labels), number(&report["accuracy"]));
            println!("{line}, {target} {flags}: {shown} shown, {found} in {runtime}");
            assert!(
                (found - shown).abs() <= 0.0101 && shown > 0.4,
                "{line} {flags} in {runtime}: {found}, not {shown}"
            );
            let types = json!([held["activations"], held["constants"]]);
            let reach = || list(&held["weights"]).iter().map(|code| number(code).abs()).fold(0.0, f64::max);
            match target {
                "onnx" => assert_eq!((types, reach() <= 64.0), (json!([["uint8"], ["int32", "int8"]]), true)),
                "xnnpack" => {
                    assert_eq!((types, reach() <= 64.0), (json!([["int8"], ["int32", "int8"]]), true))
                }
                "tensorrt" => assert_eq!(
                    (types, &held["has_zero_points"]),
                    (json!([["int8"], ["int8"]]), &json!(false))
                ),
                _ => assert_eq!(held["has_floats"], false),
            }
        }
    }
}

fn check_on_images(model: &Path, data: &Path) {
    let Some(scratch) = needs::peer_script("runtimes.py").map(|_| Scratch::new()) else { return };
    let line = format!("{} --data {} --limit 500", model.display(), data.display());
    check_every_target(&scratch, &line, |report| scratch.save_images(data, report));
}

#[test]
fn both_lenets_score_as_shown_in_every_runtime() {
    check_on_images(
        &repository("www/models/lenet-fashion.safetensors"),
        &repository("www/data/fashion-mnist"),
    );
    let Some(data) = unpacked("cifar-10-batches-bin") else { return };
    check_on_images(&repository("www/models/lenet-cifar10.safetensors"), &data);
}

#[test]
fn so_do_a_resnet_and_a_mobilenet() {
    let Some((fixtures, data)) = needs::fixtures().zip(unpacked("cifar-10-batches-bin")) else { return };
    check_on_images(&fixtures.join("wild/resnet20-dataparallel.th"), &data);
    check_on_images(&repository("tests/fixtures/mobilenet-v3.safetensors"), &data);
}

#[test]
fn so_does_a_model_of_tables() {
    let Some((fixtures, _)) = needs::fixtures().zip(needs::peer_script("runtimes.py")) else { return };
    let scratch = Scratch::new();
    scratch.copy(&fixtures.join("cases/tabular"), ".").save_array("data.npz", "x_test");
    let labels =
        Vec::from_iter(scratch.array("data.npz", "y_test").values().iter().map(|&label| label as u32));
    check_every_target(&scratch, "model.onnx --data data.npz --raw", |_| labels.clone());
}

#[test]
fn litert_gives_the_ratio_shown_for_every_kind_of_operator() {
    let Some(scratch) = any_model::models() else { return };
    for (name, flags) in [
        ("patchwork", ""),
        ("patchwork", "--plain"),
        ("segmenter", ""),
        ("census", ""),
        ("regression", ""),
        ("undecided", ""),
    ] {
        let report = scratch.json(&format!(
            "quantize {name}.onnx --data {name}.npz --raw --device cpu {flags} --out m.tflite"
        ));
        scratch.save_array(&format!("{name}.npz"), "x_test");
        // The kernels without XNNPACK round twice, and their hard-swish is coarse.
        for runtime in ["litert", "litert_builtin", "micro"] {
            let (found, shown) = (
                scratch.decibels_in(runtime, "m.tflite", &format!("{name}.onnx")),
                number(&report["outputs"][0]["snr_db"]),
            );
            assert!(
                (found - shown).abs() < if runtime == "litert" { 1.5 } else { 2.5 } && shown > 25.0,
                "{name} {flags} in {runtime}: {found} dB, not {shown}"
            );
        }
    }
}

#[test]
fn what_a_target_cannot_hold_is_named_with_the_targets_that_can() {
    let Some(scratch) = any_model::models() else { return };
    for (name, flags, cause) in [
        ("transformer", "--out m.tflite", "(LayerNormalization)"),
        ("transformer", "--target c", "(LayerNormalization)"),
        ("suppressing", "--out m.tflite", "\"kept\""),
        ("fragile", "--layer middle:float --out m.tflite", "\"middle\" (left in float)"),
    ] {
        let message = scratch.refusal(&format!("quantize {name}.onnx --data {name}.npz --raw {flags}"));
        assert!(message.contains(cause) && message.contains("onnx, xnnpack and tensorrt"), "{message}");
    }
    assert!(!scratch.path("m.tflite").exists());
    assert!(scratch.refusal("quantize --target litert --out m.onnx").contains("ends in .tflite"));
    assert!(scratch.refusal("quantize --target xnnpack --out m.c").contains("ends in .onnx"));
}
