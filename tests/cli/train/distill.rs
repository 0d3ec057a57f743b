//! `clipscope train --distill`.

use clipscope_testkit::files::repository;

use super::*;
use crate::any_model::{assert_runs_as_reported, models};

const LENET: &str =
    "train --distill --init lenet-fashion --bits 2 --rounding nearest --test-limit 2000 --device cpu";

fn divergences(report: &Value) -> Vec<f64> {
    list(&report["distillation"]["checks"]).iter().map(|check| number(&check["divergence"])).collect()
}

#[test]
fn it_starts_where_quantize_ends_and_saves_what_it_scored() {
    let scratch = Scratch::new();
    let (report, start) = (
        scratch.json(&format!("{LENET} --epochs 15 --out run")),
        scratch.json("quantize --bits 2 --rounding nearest --limit 2000 --device cpu"),
    );
    assert_eq!(report["distillation"]["before"]["kl_divergence"], start["kl_divergence"]);
    assert!(
        number(&report["kl_divergence"]) < 0.9 * number(&start["kl_divergence"]),
        "{}",
        report["distillation"]
    );
    assert_eq!(scratch.experiment("run"), report);
    for flags in ["", "--out model.onnx", "--out model.c", "--baseline max --snr --ladder --trace 0"] {
        let opened = scratch.json(&format!("quantize run --limit 2000 --device cpu {flags}"));
        assert_eq!(
            [&opened["sums_digest"], &opened["float_accuracy"]],
            [&report["sums_digest"], &start["float_accuracy"]],
            "{flags}"
        );
    }
    for flags in ["--out model.tflite", "--target tensorrt"] {
        let refusal = scratch.refusal(&format!("quantize run {flags}"));
        assert!(refusal.contains("distilled for the target onnx"), "{refusal}");
    }
    for (flags, note) in [
        ("--bits 4", "its training is set aside"),
        ("--plain", "its training is set aside"),
        ("--baseline max", "is not distilled"),
    ] {
        assert!(
            scratch.text(&format!("quantize run {flags} --limit 10 --device cpu")).contains(note),
            "{flags}"
        );
    }
    let stages =
        |model: &str| scratch.json(&format!("quantize {model} --bits 2 --stages --limit 200 --device cpu"));
    assert_eq!(list(&stages("run")["stages"]), list(&stages("lenet-fashion")["stages"]));
    assert_eq!(
        scratch.json("clip run --device cpu")["tensors"],
        scratch.json("clip lenet-fashion --device cpu")["tensors"]
    );
    assert!(scratch.refusal("train --distill --init lenet-fashion --out x.onnx").contains("saves a folder"));
    assert!(scratch.refusal("train --resume --out run").contains("--distill"));
    assert_eq!(scratch.json(&format!("{LENET} --out run --resume")), report);

    let again =
        scratch.json("train --distill --init run --epochs 1 --test-limit 2000 --device cpu --out again");
    assert_eq!(again["distillation"]["before"]["kl_divergence"], report["kl_divergence"]);
    assert!(
        scratch.read("again/checkpoint.safetensors").len()
            < scratch.read("run/checkpoint.safetensors").len() * 11 / 10
    );
}

#[test]
fn a_rate_that_does_harm_leaves_the_model_as_it_began() {
    let scratch = Scratch::new();
    let report =
        scratch.json("train --distill --init lenet-fashion --epochs 2 --lr 1 --test-limit 200 --device cpu");
    let checks = divergences(&report);
    assert!(checks[1..].iter().all(|&later| later > checks[0]), "{checks:?}");
    assert_eq!(report["sums_digest"], scratch.json("quantize --limit 200 --device cpu")["sums_digest"]);
    assert!(report["notes"].to_string().contains("saved as it began"));
}

#[test]
fn the_advised_command_runs_on_unlabelled_files_and_never_scores_what_it_trained_on() {
    let scratch = Scratch::new();
    scratch.copy(&repository("www/models/lenet-fashion.safetensors"), "mine.safetensors");
    let images = clipscope_store::open_dataset(&repository("www/data/fashion-mnist")).unwrap().test;
    (0..400).for_each(|nth| {
        _ = scratch.write(&format!("photos/{nth}.png"), images.picture(nth).unwrap().into_png())
    });
    let text = scratch.text("quantize mine.safetensors --data photos --mean 0.5 --std 0.5 --variant relu-max --bits 2 --edge-bits 2 --target c --device cpu");
    let (_, advised) = text.split_once("clipscope train").unwrap_or_else(|| panic!("{text}"));
    let report =
        scratch.json(&format!("train {} --epochs 2 --device cpu --out run", advised.lines().next().unwrap()));
    assert_eq!(
        [&report["settings"]["target"], &report["settings"]["edge_bits"]],
        [&Value::from("c"), &2.into()]
    );
    assert_eq!([&report["samples"], &report["distillation"]["train_samples"]], [40, 288]);
    fs::remove_file(scratch.path("mine.safetensors")).unwrap();
    let opened = scratch.json("quantize run --data photos --device cpu");
    assert_eq!([&opened["samples"], &opened["sums_digest"]], [&report["samples"], &report["sums_digest"]]);
}

#[test]
fn it_is_not_advised_where_its_command_would_train_another_model() {
    let (scratch, line) = (Scratch::new(), "quantize --bits 2 --edge-bits 2 --limit 500 --device cpu");
    assert!(scratch.text(line).contains("--distill"));
    assert!(!scratch.text(&format!("{line} --layer fc1:bits=3")).contains("--distill"));
}

#[test]
fn a_checkpoint_holds_the_files_beside_its_model() {
    let scratch = Scratch::new();
    for name in ["dynamo.onnx", "dynamo.onnx.data"] {
        scratch.copy(&repository(&format!("tests/fixtures/{name}")), &format!("in/{name}"));
    }
    let shape =
        clipscope_formats::read_model(&clipscope_store::read(&scratch.path("in/dynamo.onnx")).unwrap(), None)
            .unwrap()
            .runnable()
            .unwrap()
            .usual_input()
            .unwrap();
    let sides = [40, shape.channels, shape.height, shape.width].map(|side| side as u64);
    scratch.write("x.npy", clipscope_testkit::files::npy(&sides, &gaussian(40 * shape.size(), 1)));
    let report = scratch.json(
        "train --distill --init in/dynamo.onnx --data x.npy --raw --bits 3 --epochs 2 --device cpu --out run",
    );
    fs::remove_dir_all(scratch.path("in")).unwrap();
    assert_eq!(
        scratch.json("quantize run --data x.npy --raw --device cpu --out m.onnx")["sums_digest"],
        report["sums_digest"]
    );
}

#[test]
fn other_kinds_of_model_gain_and_run_as_reported_in_onnx_runtime() {
    let Some(scratch) = models() else { return };
    let line = |name: &str| {
        format!(
            "train --distill --init {name}.onnx --data {name}.npz --raw --bits 3 --edge-bits 3 --rounding nearest --device cpu --out {name}"
        )
    };
    for name in ["detector", "segmenter", "upscaler"] {
        let report = scratch.json(&line(name));
        assert!(
            number(&report["distillation"]["before"]["gain"]["estimate"]) > 0.0,
            "{name}: {}",
            report["distillation"]
        );
        let opened =
            scratch.json(&format!("quantize {name} --data {name}.npz --raw --device cpu --out out.onnx"));
        assert_eq!(opened["outputs"], report["outputs"]);
        assert_runs_as_reported(name, &report, &scratch.judged(name, &format!("{name}.npz")));
    }
    assert!(scratch.refusal(&line("transformer")).contains("has no gradient"));
    assert!(!scratch.path("transformer").exists());
}

#[cfg(unix)]
#[test]
fn ctrl_c_keeps_the_best_so_far_and_the_run_continues() {
    let (scratch, line) = (Scratch::new(), format!("{LENET} --out run --checkpoint-every 0"));
    let mut child = scratch
        .command(&format!("{line} --epochs 1000"))
        .stdout(std::process::Stdio::null())
        .spawn()
        .unwrap();
    while !scratch.path("run/checkpoint.safetensors").exists() {
        assert!(child.try_wait().unwrap().is_none(), "the run ended early");
        std::thread::sleep(std::time::Duration::from_millis(5));
    }
    resuming::interrupt(child);
    assert!(scratch.text("quantize run --limit 10 --device cpu").contains("not fully trained"));
    assert!(scratch.refusal(&format!("{line} --resume --weight-bits 4")).contains("was started with"));
    for flags in ["--calibration 500", "--mean 0.4 --std 0.5"] {
        assert!(scratch.refusal(&format!("{line} --resume {flags}")).contains("other samples"), "{flags}");
    }
    let other = line.replace("lenet-fashion", "lenet-cifar10");
    assert!(scratch.refusal(&format!("{other} --resume")).contains("another model"));
    let report = scratch.json(&format!("{LENET} --out run --resume --epochs 1"));
    assert!(divergences(&report).len() > 1 && !report["notes"].to_string().contains("not fully trained"));
}

#[test]
fn what_it_cannot_do_is_named() {
    let scratch = Scratch::new();
    scratch.text("quantize --limit 10 --out int8.onnx --device cpu");
    scratch.text("train --bits 4 --limit 32 --test-limit 16 --epochs 1 --device cpu --out qat");
    scratch.write("study/experiment.json", "{}");
    for (flags, cause) in [
        ("", "--init"),
        ("--init int8.onnx", "already quantized"),
        ("--init qat", "trained with its quantizers"),
        ("--init lenet-fashion --resume --out study", "no run to continue"),
        ("--init lenet-fashion --method lsq", "--method"),
        ("--init lenet-fashion --lr 0", "--lr"),
        ("--init lenet-fashion --calibration 4", "at least five"),
    ] {
        assert!(scratch.refusal(&format!("train --distill --device cpu {flags}")).contains(cause), "{flags}");
    }
    for line in ["train --distill --init lenet-fashion --workers 2", "train --equalize off"] {
        assert_eq!(scratch.command(line).output().unwrap().status.code(), Some(2), "{line}");
    }
}
