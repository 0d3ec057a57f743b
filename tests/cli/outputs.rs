//! Models that are more than an image in and class scores out, against ONNX Runtime.

use clipscope_testkit::files::{npy, repository};

use crate::*;

/// Exports `model.onnx` with `data.npz`, checks the report against ONNX Runtime, and returns the export's outputs.
fn agrees_with_onnx_runtime(scratch: &Scratch, flags: &str) -> Option<(Value, Vec<String>)> {
    let mut compare = needs::peer_script("compare_outputs.py")?;
    let report =
        scratch.json(&format!("quantize model.onnx --data data.npz --device cpu --out q.onnx {flags}"));
    compare.current_dir(scratch.path("")).args(["model.onnx", "q.onnx", "data.npz"]);
    let theirs: Value = serde_json::from_str(&stdout_of(&mut compare)).unwrap();
    assert_eq!(list(&theirs).len(), list(&report["outputs"]).len());
    for (nth, ours) in list(&report["outputs"]).iter().enumerate() {
        let theirs = list(&theirs).iter().find(|it| it["name"] == ours["name"]).unwrap();
        let [own, measured] = [ours, theirs].map(|it| number(&it["snr_db"]));
        assert!(own > 20.0 && (own - measured).abs() < 0.5, "{ours} against {theirs}");
        if nth == 0 {
            assert_eq!(report["float_accuracy"], theirs["accuracies"][0]);
            assert!(
                (number(&report["accuracy"]) - number(&theirs["accuracies"][1])).abs() < 0.011,
                "{theirs}"
            );
        }
    }
    Some((report, list(&theirs).iter().map(|it| format!("{} {}", it["name"], it["shape"])).collect()))
}

fn case(name: &str) -> Option<Scratch> {
    let scratch = Scratch::new();
    scratch.copy(&needs::fixtures()?.join("cases").join(name), ".");
    Some(scratch)
}

fn branching() -> Scratch {
    let scratch = Scratch::new();
    scratch.copy(&repository("tests/fixtures/branching.onnx"), "model.onnx");
    scratch.copy(&repository("tests/fixtures/branching.npz"), "data.npz");
    scratch
}

#[test]
fn scores_and_a_box_are_both_exported() {
    let Some(scratch) = case("two-outputs") else { return };
    let Some((report, outputs)) = agrees_with_onnx_runtime(&scratch, "--mean 0 --std 1") else { return };
    assert_eq!(outputs, [r#""gemm9" [4]"#, r#""gemm11" [4]"#]);
    assert!(number(&report["float_accuracy"]) == 0.775 && number(&report["accuracy"]) >= 0.755);
}

#[test]
fn rows_of_features_enter_as_they_are() {
    let Some(scratch) = case("tabular") else { return };
    let Some((report, _)) = agrees_with_onnx_runtime(&scratch, "") else { return };
    assert!(number(&report["float_accuracy"]) == 0.99 && number(&report["accuracy"]) >= 0.97);
    assert!(scratch.refusal("quantize model.onnx --data data.npz --mean 1 --std 2").contains("are features"));
    scratch.write("wide.npy", npy(&[40, 21], &[0.5; 840]));
    let refusal = scratch.refusal("quantize model.onnx --data wide.npy");
    assert!(refusal.contains("takes 20 values") && refusal.contains("each row here has 21"), "{refusal}");
}

#[test]
fn outputs_of_any_rank_keep_their_order_and_each_head_is_an_edge() {
    let scratch = branching();
    let narrow = scratch.json("quantize model.onnx --data data.npz --device cpu --bits 4");
    let widths =
        list(&narrow["layers"]).iter().map(|it| format!("{} {}", it["name"], it["weight_grid"]["bits"]));
    let expected = r#""stem" 8, "left" 4, "right" 4, "mix" 4, "fc" 8, "box" 8"#;
    assert_eq!(widths.collect::<Vec<_>>().join(", "), expected);
    let Some((report, outputs)) = agrees_with_onnx_runtime(&scratch, "") else { return };
    assert_eq!(outputs, [r#""map" [5,3,3]"#, r#""probabilities" [3]"#, r#""box" [4]"#]);
    assert_eq!(
        (&report["outputs"][0]["name"], number(&report["float_accuracy"])),
        (&"probabilities".into(), 1.0)
    );
}

#[cfg(feature = "train")]
#[test]
fn retraining_keeps_the_activations_and_says_which_outputs_it_drops() {
    let scratch = branching();
    let run = scratch
        .json("train --init model.onnx --data data.npz --device cpu --bits 8 --epochs 1 --lr 1e-4 --out run");
    assert!(run["notes"].to_string().contains(r#"no labels train the output \"box\""#), "{}", run["notes"]);
    let report = scratch.json("quantize run --data data.npz --device cpu --out q.onnx");
    assert!(list(&report["outputs"]).len() == 1 && number(&report["float_accuracy"]) > 0.95);
}
