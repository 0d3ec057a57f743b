//! Files that are already quantized, ours and ONNX Runtime's.

use clipscope_testkit::files::repository;

use crate::*;

#[test]
fn our_own_export_gives_the_same_sums_again() {
    let Some((fixtures, cifar)) = needs::fixtures().zip(unpacked("cifar-10-batches-bin")) else { return };
    let (scratch, fashion) = (Scratch::new(), repository("www/data/fashion-mnist"));
    let lenet = repository("www/models/lenet-fashion.safetensors");
    for (model, data, flags) in [
        (&lenet, &fashion, ""),
        (&lenet, &fashion, "--plain --bits 3"),
        (&lenet, &fashion, "--target tensorrt"),
        (&lenet, &fashion, "--target xnnpack --granularity tensor"),
        (&fixtures.join("wild/resnet20-dataparallel.th"), &cifar, "--weight-bits 4"),
        (&repository("tests/fixtures/mobilenet-v3.safetensors"), &cifar, ""),
    ] {
        let run = |model: &Path, flags: &str| {
            let line = format!("quantize --device cpu --limit 100 --calibration 100 {flags}");
            json_of(scratch.command(&line).arg(model).arg("--data").arg(data))
        };
        let (first, again) = (run(model, &format!("{flags} --out m.onnx")), run(Path::new("m.onnx"), ""));
        for key in ["sums_digest", "accuracy", "file_bytes"] {
            assert!(first[key] == again[key] && !first[key].is_null(), "{model:?} {flags}: {key}");
        }
    }
    let analyses =
        "--snr --sensitivity --ladder --answers --trace 0 --histograms --inspect fc1:input --limit 20";
    scratch.text("quantize --limit 1 --calibration 20 --out m.onnx");
    assert!(scratch.text(&format!("quantize m.onnx --calibration 20 {analyses}")).contains("the file"));
    for flags in ["--bits 4", "--out again.onnx", "--bits-sweep", "--max-drop 1"] {
        assert!(scratch.refusal(&format!("quantize m.onnx {flags}")).contains("already quantized"));
    }
}

#[test]
fn onnx_runtimes_file_scores_as_it_does_there_and_its_worst_layer_is_named() {
    let Some(scratch) = any_model::models() else { return };
    for name in ["patchwork", "segmenter", "undecided", "fragile"] {
        let (float, arrays) = (format!("{name}.onnx"), format!("{name}.npz"));
        scratch.save_array(&arrays, "x_train");
        let mut script = needs::peer_script("quantize_with_runtime.py").unwrap();
        stdout_of(script.current_dir(scratch.path(".")).args([&float, "theirs.onnx", "input.npy"]));
        let line = format!("quantize theirs.onnx --float {float} --data {arrays} --raw --device cpu");
        let report = scratch.json(&format!("{line} --out ours.onnx"));
        scratch.save_array(&arrays, "x_test");
        for (file, run) in [("theirs.onnx", &report), ("ours.onnx", &report["original"]["instead"])] {
            let (found, shown) =
                (scratch.decibels_in("onnxruntime", file, &float), number(&run["outputs"][0]["snr_db"]));
            assert!((found - shown).abs() < 1.0, "{name}, {file}: {found} dB, not {shown}");
        }
        assert!(list(&report["layers"]).iter().all(|layer| !layer["weight_grid"].is_null()), "{name}");
        if name == "fragile" {
            assert!(scratch.text(&line).contains("the file loses most at middle"));
        }
    }
    assert!(
        scratch
            .refusal("quantize theirs.onnx --float theirs.onnx --data fragile.npz --raw")
            .contains("quantized too")
    );
    assert!(
        scratch
            .refusal("quantize fragile.onnx --float fragile.onnx --data fragile.npz --raw")
            .contains("is not quantized")
    );
}

#[test]
fn a_litert_or_keras_file_gets_the_command_that_converts_it() {
    let scratch = Scratch::new();
    scratch
        .write("m.h5", b"\x89HDF\r\n\x1a\n\0\0\0\0")
        .text("quantize --limit 1 --calibration 10 --out m.tflite");
    assert!(scratch.refusal("quantize m.tflite").contains("tf2onnx.convert --tflite m.tflite"));
    assert!(scratch.refusal("quantize m.h5").contains("keras.saving.load_model"));
}
