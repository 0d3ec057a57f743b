//! `--max-size`, `--max-drop` and `--min-snr`.

use crate::*;

const LENET: &str = "quantize --device cpu --calibration 300";

fn widths(report: &Value) -> Vec<Option<u64>> {
    list(&report["layers"]).iter().map(|layer| layer["weight_grid"]["bits"].as_u64()).collect()
}

#[test]
fn a_size_is_that_of_the_file_and_the_scored_samples_have_no_say() {
    let scratch = Scratch::new();
    for (file, most) in [("m.onnx", 36_000), ("m.tflite", 32_000)] {
        let report = scratch.json(&format!("{LENET} --limit 500 --max-size {most} --out {file}"));
        let size = scratch.read(file).len();
        assert!(report["file_bytes"] == size && (most - 6000..=most).contains(&size), "{size}");
        assert!(number(&report["agreement"]) > 0.96);
        assert_eq!(
            widths(&scratch.json(&format!("{LENET} --limit 1 --max-size {most} --out {file}"))),
            widths(&report)
        );
    }
}

#[test]
fn a_looser_drop_gives_a_smaller_model_and_bits_cap_the_widths() {
    let run = |flags: &str| Scratch::new().json(&format!("{LENET} --limit 1000 --target c {flags}"));
    let [whole, tight, loose] = ["", "--max-drop 2", "--max-drop 10"].map(run);
    let sizes = [&whole, &tight, &loose].map(|report| number(&report["file_bytes"]));
    assert!(sizes[0] > 1.5 * sizes[1] && sizes[1] > sizes[2], "{sizes:?}");
    assert!(number(&tight["float_accuracy"]) - number(&tight["accuracy"]) <= 0.02);
    assert!(widths(&loose)[4] < Some(8), "the edges take part");
    assert!(widths(&run("--max-size 1MB --weight-bits 3")).iter().all(|&bits| bits == Some(3)));
}

#[test]
fn a_ratio_is_kept_by_narrower_weights_or_by_layers_in_float() {
    let Some(scratch) = any_model::models() else { return };
    let run = |flags: &str| {
        scratch.json(&format!("quantize patchwork.onnx --data patchwork.npz --raw --device cpu {flags}"))
    };
    let ratio = |report: &Value| number(&report["outputs"][0]["snr_db"]);
    let (whole, small) = (run(""), run("--min-snr 18"));
    assert!(ratio(&small) >= 18.0 && widths(&small).contains(&Some(4)));
    let fine = run(&format!("--min-snr {} --out m.onnx", ratio(&whole) + 3.0));
    assert!(widths(&fine).contains(&None) && widths(&fine).contains(&Some(7)));
    scratch.save_array("patchwork.npz", "x_test");
    assert!(scratch.decibels_in("onnxruntime", "m.onnx", "patchwork.onnx") > ratio(&whole) + 2.9);
    assert!(
        scratch
            .refusal("quantize patchwork.onnx --data patchwork.npz --raw --max-drop 1")
            .contains("--min-snr")
    );
}

#[test]
fn if_no_model_qualifies_the_exit_code_is_3_and_only_the_report_is_saved() {
    let scratch = Scratch::new();
    scratch.text("quantize --limit 1 --calibration 10 --out m.onnx");
    let before = scratch.read("m.onnx");
    for (flags, cause) in [
        ("--max-size 10kB", "no model fits 10,000 bytes"),
        ("--max-drop 0.1 --bits 2", "points of accuracy, and 0.1 are allowed"),
        ("--max-size 33kB --min-snr 60", "dB, and 60 are needed"),
    ] {
        let output = scratch
            .command(&format!("{LENET} --limit 500 {flags} --out m.onnx --report r.json"))
            .output()
            .unwrap();
        let message = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.code() == Some(3) && message.contains(cause), "{flags}: {message}");
        assert!(scratch.read("m.onnx") == before && fs::remove_file(scratch.path("r.json")).is_ok());
    }
}

#[test]
fn tables_of_equalization_give_way_where_they_cost_more_than_they_win() {
    let Some(data) = unpacked("cifar-10-batches-bin") else { return };
    let model = clipscope_testkit::files::repository("tests/fixtures/mobilenet-v3.safetensors");
    let line = format!(
        "quantize {} --data {} --device cpu --calibration 100 --limit 20 --target c",
        model.display(),
        data.display()
    );
    let run = |flags: &str| Scratch::new().json(&format!("{line} {flags}"));
    let (with, without) = (run(""), run("--equalize off"));
    assert!(number(&with["file_bytes"]) > 1.3 * number(&without["file_bytes"]));
    assert_eq!(run(&format!("--max-size {}", without["file_bytes"]))["sums_digest"], without["sums_digest"]);
}

#[test]
fn classes_have_no_ratio_to_keep() {
    let Some(fixtures) = needs::fixtures() else { return };
    let scratch = Scratch::new();
    scratch
        .copy(&fixtures.join("zoo/gestures.onnx"), "m.onnx")
        .copy(&fixtures.join("zoo/gestures.npz"), "d.npz");
    let message = scratch.refusal("quantize m.onnx --data d.npz --raw --min-snr 15");
    assert!(message.contains("only integers") && message.contains("--max-drop"), "{message}");
}
