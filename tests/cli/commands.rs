//! What the commands print and save.

use clipscope_experiment::Document;
use clipscope_testkit::files::{f32_bytes, npy, repository, safetensors};
use serde_json::json;

use crate::*;

#[test]
fn quantize_defaults_to_the_built_in_model_at_8_bits() {
    let report = Scratch::new().json("quantize --device cpu");
    assert_eq!(
        [&report["format"], &report["version"], &report["kind"]],
        [&json!("clipscope-experiment"), &json!(1), &json!("quantize")]
    );
    assert_eq!(
        (&report["settings"]["method"], &report["settings"]["weight_bits"]),
        (&json!("octav"), &json!(8))
    );
    assert_eq!(
        (&report["data"]["scored_samples"], &report["data"]["calibration_samples"]),
        (&json!(10_000), &json!(1000))
    );
    // PyTorch and the NumPy reference give these.
    assert_eq!(report["float_accuracy"], 0.9083);
    assert!((number(&report["accuracy"]) - 0.9078).abs() <= 0.003);
    let layers = list(&report["layers"])
        .iter()
        .map(|layer| json!([layer["name"], list(&layer["weight_clips"]).len()]));
    assert_eq!(
        layers.collect::<Value>(),
        json!([["conv1", 6], ["conv2", 16], ["fc1", 120], ["fc2", 84], ["fc3", 10]])
    );
}

#[test]
fn the_table_and_the_saved_report_tell_the_same_result() {
    let scratch = Scratch::new();
    scratch.write("out/report.json", scratch.text("quantize --limit 1 --json"));
    let table = scratch.text("quantize --bits 3 --limit 400 --baseline max --report out/report.json");
    let report: Value = serde_json::from_slice(&scratch.read("out/report.json")).unwrap();
    for run in [&report, &report["baseline"]] {
        let row = table.lines().find(|line| line.starts_with(run["method"].as_str().unwrap())).unwrap();
        assert!(row.contains(&format!(" {:.2}% ", 100.0 * number(&run["accuracy"]))), "{table}");
    }
    assert_eq!(fs::read_dir(scratch.0.path().join("out")).unwrap().count(), 1);
}

#[test]
fn documents_read_back_whole() {
    let analyses = "--ladder --bits-sweep --snr --sensitivity --fit-size 20kB --answers --trace 3 --histograms --inspect fc1:2";
    let quantize = format!(
        "quantize --bits 3 --limit 50 --calibration 20 --baseline max --layer fc2:float --layer fc1:weight-clip.2=0.1 {analyses}"
    );
    for line in [&quantize, "clip sample:laplace --explain"] {
        let text = Scratch::new().text(&format!("{line} --json"));
        assert!(serde_json::from_str::<Document>(&text).unwrap().to_json() == text, "{line}");
    }
}

#[test]
fn saved_clips_give_the_same_sums_on_every_device() {
    let scratch = Scratch::new();
    let saved = scratch
        .json("quantize --plain --bits 4 --limit 300 --method entropy --device cpu --report saved.json");
    // As Windows PowerShell's `>` would have saved it.
    let text =
        format!("\u{feff}{}", String::from_utf8(scratch.read("saved.json")).unwrap().replace('\n', "\r\n"));
    scratch.write("saved.json", text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>());
    for device in devices() {
        let again =
            scratch.json(&format!("quantize --bits 4 --limit 300 --clips saved.json --device {device}"));
        assert_eq!(again["sums_digest"], saved["sums_digest"]);
        assert_eq!(number(&again["device"]["shader_launches"]) > 0.0, device == "gpu");
    }
    assert!(scratch.text("quantize --limit 9 --clips saved.json").contains("\ngiven clips "));
    let mixed = scratch.json("quantize --limit 9 --clips saved.json --layer conv2:method=max");
    assert_eq!([&mixed["layers"][0]["given_clips"], &mixed["layers"][1]["given_clips"]], [true, false]);
    assert_ne!(scratch.json("quantize --bits 4 --limit 300")["sums_digest"], saved["sums_digest"]);
}

#[test]
fn a_data_set_is_found_where_torchvision_keeps_it() {
    let scratch = Scratch::new();
    for name in ["t10k-images-idx3-ubyte.gz", "t10k-labels-idx1-ubyte.gz"] {
        scratch.write(
            &format!("data/FashionMNIST/raw/{name}"),
            fs::read(repository("www/data/fashion-mnist").join(name)).unwrap(),
        );
    }
    let data = &scratch.json("quantize --data data --calibration 5000 --device cpu")["data"];
    assert_eq!(
        [&data["scored_samples"], &data["calibration_samples"], &data["class_names"][9]],
        [&json!(8000), &json!(2000), &json!("Ankle boot")]
    );
}

#[test]
fn clip_reads_one_tensor_or_all_of_a_file() {
    let scratch = Scratch::new();
    let tensors = [
        ("b\u{1b}[2J", "F32", &[2, 2][..], f32_bytes(&[1.0, -7.0, 3.5, 0.0])),
        ("a", "F32", &[1], f32_bytes(&[2.0])),
    ];
    scratch.write("w.safetensors", safetensors(&tensors)).write("x.npy", npy(&[2], &[7.0, -0.5]));
    assert_eq!(
        scratch.json("clip w.safetensors --method max --granularity channel")["clips"],
        json!([2.0, 7.0, 3.5])
    );
    assert_eq!(scratch.json("clip w.safetensors --tensor a")["clips"], json!([2.0]));
    assert!(!scratch.text("clip w.safetensors").contains('\u{1b}'));

    assert_eq!(scratch.json("clip x.npy --method max --bits 4")["mse"], 0.125);
    assert!(scratch.text("clip x.npy --unsigned").contains("note: the grid is unsigned"));
}

#[test]
fn a_job_keeps_to_the_gpus_that_it_was_given() {
    let scratch = Scratch::new();
    if devices().len() < 2 {
        return;
    }
    let clip = |granted: &str, flags: &str| {
        let output = scratch
            .command(&format!("clip sample:gaussian --json {flags}"))
            .env("CUDA_VISIBLE_DEVICES", granted)
            .output()
            .unwrap();
        let report = serde_json::from_slice::<Value>(&output.stdout).unwrap_or_default();
        (output.status.code(), format!("{}{}", report["device"], String::from_utf8_lossy(&output.stderr)))
    };
    for (granted, flags, code, words) in [
        ("", "", 0, "grants no GPU"),
        ("", "--device gpu", 2, "grants no GPU"),
        ("", "--gpus 0", 2, "not among those"),
        ("99", "--device gpu", 2, "--gpus"),
        ("99", "--device gpu --gpus 0", 0, r#""kind":"gpu""#),
        ("99", "--gpus 98", 2, "no GPU 98"),
    ] {
        let (found, text) = clip(granted, flags);
        assert!(found == Some(code) && text.contains(words), "{granted} {flags}: {text}");
    }
    let listed = scratch.text("gpus");
    assert!(listed.lines().nth(1).is_some_and(|first| first.starts_with("0  ")), "{listed}");
}
