//! Zero points, equalization and compensated rounding, which `quantize` takes by default.

use clipscope_quant::{Bits, Cpu, Grid, GridKind, Method};
use clipscope_rounding::{Clipping, Problem, Processor, compensate};
use clipscope_testkit::{
    files::{npy, repository},
    tensors::{gaussian, heavy_tailed},
};
use serde_json::json;

use crate::*;

const QUICK: &str = "quantize --bits 3 --calibration 200 --limit 300 --device cpu";

fn has_note(report: &Value, words: &str) -> bool {
    report["notes"].to_string().contains(words)
}

#[test]
fn one_layer_and_one_range_match_the_reference() {
    let Some(fixtures) = needs::fixtures() else { return };
    let (width, outputs, rows) = (150, 48, 2000);
    let (shared, own, weights) =
        (gaussian(5 * rows, 1), gaussian(width * rows, 2), gaussian(outputs * width, 3));
    let input = |at: usize| {
        (20.0 * shared[at / rows % 5 * rows + at % rows] + (3 + at / rows % 11) as f32 * own[at]).max(0.0)
            as i8
    };
    let inputs: Vec<i8> = (0..width * rows).map(input).collect();
    let errors: Vec<f32> = heavy_tailed(outputs * rows, 4)
        .iter()
        .zip(inputs.iter().cycle())
        .map(|(noise, &x)| noise + 0.3 * f32::from(x))
        .collect();
    let silu: Vec<f32> = heavy_tailed(100_000, 5).into_iter().map(|x| x / (1.0 + (-x).exp())).collect();
    for (bits, tensor) in [(2, silu.clone()), (4, heavy_tailed(50_000, 6)), (8, silu)] {
        let (Some(mut script), scratch) = (needs::peer_script("compensate_layer.py"), Scratch::new()) else {
            return;
        };
        let grid = Grid::signed(Bits::new(bits).unwrap(), GridKind::Standard);
        let problem = Problem { weights: &weights, rows, inputs: &inputs, offset: 0, errors: errors.clone() };
        let clipping = Clipping { grid, method: Method::Octav, given: &vec![None; outputs] };
        let channels =
            pollster::block_on(compensate(&mut Processor(Cpu::Simd), problem, clipping)).unwrap().unwrap();
        let levels: Vec<f32> = channels
            .iter()
            .flat_map(|it| it.codes.iter().map(|&code| f32::from(code) * grid.step(it.clip)))
            .collect();
        let codes: Vec<f32> = inputs.iter().map(|&code| code.into()).collect();
        for (name, values, across) in [
            ("inputs", &codes, rows),
            ("errors", &errors, rows),
            ("weights", &weights, width),
            ("levels", &levels, width),
            ("tensor", &tensor, 1),
        ] {
            scratch
                .write(&format!("{name}.npy"), npy(&[(values.len() / across) as u64, across as u64], values));
        }
        script.arg(fixtures.join("reference")).arg(scratch.path("")).arg(bits.to_string());
        let reference: Value = serde_json::from_str(&stdout_of(&mut script)).unwrap();
        assert!(
            (number(&reference["ours"]) / number(&reference["theirs"]) - 1.0).abs() < 0.01,
            "{reference}"
        );

        let report = scratch
            .json(&format!("clip tensor.npy --bits {bits} --granularity tensor --explain --device cpu"));
        let two_sided = &report["tensors"][0]["two_sided"];
        let [low, high] = [0, 1].map(|end| number(&reference["range"][end]));
        for found in [&two_sided["choices"][1], list(&two_sided["iterates"]).last().unwrap()] {
            let off = (number(&found["low"]) - low).abs().max((number(&found["clip"]) - high).abs());
            assert!(off < 2e-3 * (high - low), "{found} for {low} to {high}");
        }
    }
}

#[test]
fn the_lenets_survive_two_bits() {
    let scratch = Scratch::new();
    assert!(number(&scratch.json("quantize --bits 2 --device cpu")["accuracy"]) >= 0.865);
    let Some(data) = unpacked("cifar-10-batches-bin") else { return };
    let report = json_of(scratch.command("quantize lenet-cifar10 --bits 2 --device cpu --data").arg(data));
    assert!(number(&report["accuracy"]) >= 0.6, "{}", report["accuracy"]);
}

#[test]
fn a_depthwise_layers_uneven_inputs_keep_their_accuracy() {
    let Some(case) = needs::fixtures().map(|fixtures| fixtures.join("cases/depthwise-ranges")) else {
        return;
    };
    let scratch = Scratch::new();
    let [plain, default] = ["--plain", ""].map(|flag| {
        let mut command = scratch.command(&format!("quantize --device cpu {flag}"));
        number(&json_of(command.arg(case.join("model.onnx")).arg("--data").arg(case.join("data.npz")))["accuracy"])
    });
    assert!(plain < 0.5 && default >= 0.79, "{plain} and {default}");
}

#[test]
fn each_step_has_a_flag_and_without_all_three_it_is_plain() {
    let scratch = Scratch::new();
    let run = |flags: &str| scratch.json(&format!("{QUICK} {flags}"));
    let (default, plain) = (run("--stages"), run("--plain"));
    assert_eq!(run("--zero-points off --equalize off --rounding nearest --target none"), plain);
    assert_eq!(
        run("--plain --target onnx --zero-points on --equalize on --rounding compensated")["sums_digest"],
        default["sums_digest"]
    );
    assert!(plain["steps"].is_null() && plain["layers"][0]["input_low"].is_null());
    assert!(
        number(&default["layers"][0]["input_low"]) < 0.0
            && run("--activations signed")["layers"][0]["input_low"].is_null()
    );
    assert!(number(&default["kl_divergence"]) < 0.5 * number(&plain["kl_divergence"]));
    let stages = list(&default["stages"]);
    assert_eq!(
        [&stages[1]["kl_divergence"], &stages[4]["kl_divergence"]],
        [&run("--plain --target onnx")["kl_divergence"], &default["kl_divergence"]]
    );
}

#[test]
fn a_saved_run_repeats_with_the_steps_that_it_records() {
    let scratch = Scratch::new();
    for flags in [
        "",
        "--plain",
        "--rounding nearest",
        "--equalize off",
        "--layer fc*:input-clip=2,keep-codes",
        "--layer fc1:input-clip=-0.5/3",
    ] {
        let saved = scratch.json(&format!("{QUICK} {flags} --report r.json"));
        let again = scratch.json(&format!("{QUICK} --clips r.json"));
        assert_eq!(again["sums_digest"], saved["sums_digest"], "{flags}");
    }
    let saved = scratch.json(&format!("{QUICK} --report r.json"));
    let own_clip = format!("--layer fc1:input-clip={},keep-codes", saved["layers"][2]["input_clip"]);
    let by_wildcard = own_clip.replace(",keep-codes", " --layer fc*:keep-codes");
    for flags in [format!("{own_clip} --clips r.json"), own_clip, by_wildcard] {
        assert_eq!(scratch.json(&format!("{QUICK} {flags}"))["sums_digest"], saved["sums_digest"], "{flags}");
    }
    for flags in ["--plain", "--equalize off"] {
        assert!(
            scratch.refusal(&format!("{QUICK} {flags} --clips r.json")).contains("steps that it records")
        );
    }
    assert!(
        scratch
            .refusal("quantize --bits 3 --calibration 20 --clips r.json")
            .contains("200 calibration samples")
    );
}

#[test]
fn any_device_and_any_number_of_threads_repeats_itself() {
    let (scratch, line) = (Scratch::new(), "quantize --bits 3 --calibration 60 --limit 100 --device");
    let on_cpu = scratch.json(&format!("{line} cpu"));
    for device in devices() {
        let [one, three] = ["1", "3"].map(|threads| {
            json_of(scratch.command(&format!("{line} {device}")).env("RAYON_NUM_THREADS", threads))
        });
        assert_eq!(
            [&one["sums_digest"], &one["steps"]["rounding"]],
            [&three["sums_digest"], &json!("compensated")]
        );
        assert!(number(&one["kl_divergence"]) < 1.5 * number(&on_cpu["kl_divergence"]), "{device}");
    }
}

#[test]
fn a_clip_that_keeps_the_codes_changes_no_other_layer() {
    let scratch = Scratch::new();
    let codes = |layer: &str| {
        let report = scratch.json(&format!(
            "{QUICK} --equalize on --trace 0 --trace-output fc1:0 --trace-output fc2:0 {layer}"
        ));
        (
            report["sums_digest"].clone(),
            [2, 3].map(|nth| report["trace"]["layers"][nth]["weight_codes"].clone()),
        )
    };
    let [before, kept, redone] =
        ["", "--layer fc1:input-clip=1,keep-codes", "--layer fc1:input-clip=1"].map(codes);
    assert!(kept.0 != before.0 && kept.1 == before.1);
    assert!(redone.1[0] != before.1[0] && redone.1[1] != before.1[1]);
}

#[test]
fn a_clip_given_by_hand_keeps_the_models_own_units() {
    let report = Scratch::new().json(&format!("{QUICK} --layer conv2:weight-clip=0.25"));
    assert_eq!(
        [&report["settings"]["equalize"], &report["layers"][1]["weight_clips"]],
        [&json!(false), &json!([0.25])]
    );
}

#[test]
fn few_or_blank_calibration_images_give_a_sound_model() {
    let scratch = Scratch::new();
    for images in [1, 2, 5, 20] {
        let run = |flag: &str| {
            scratch
                .json(&format!("quantize --bits 4 --calibration {images} --limit 1000 --device cpu {flag}"))
        };
        let (default, plain) = (run(""), run("--plain"));
        let [ours, textbook] = [&default, &plain].map(|report| number(&report["kl_divergence"]));
        assert!(ours < 1.1 * textbook, "{images} images: {ours} against {textbook}");
        assert_eq!(has_note(&default, "too few"), images < 5);
    }
    scratch.write("blank.npy", npy(&[10, 28, 28], &[0.0; 7840]));
    let report = json_of(
        scratch
            .command("quantize --limit 50 --device cpu --calibration-data blank.npy --data")
            .arg(repository("www/data/fashion-mnist")),
    );
    assert!(number(&report["kl_divergence"]).is_finite());
}

#[test]
fn sweeps_say_that_they_round_to_the_nearest_and_wildcards_reach_several_layers() {
    let scratch = Scratch::new();
    let report = scratch.json("quantize --limit 50 --calibration 50 --device cpu --bits 3 --bits-sweep --sensitivity --layer conv*:bits=5");
    assert!(
        has_note(&report, "sweep of widths is scored with nearest")
            && has_note(&report, "sensitivity is scored with nearest")
    );
    assert_eq!(
        Vec::from_iter(list(&report["layers"]).iter().map(|layer| number(&layer["weight_grid"]["bits"]))),
        [5.0, 5.0, 3.0, 3.0, 7.0]
    );
    assert!(scratch.refusal("quantize --layer block*:float").contains("no layer \"block*\""));
}
