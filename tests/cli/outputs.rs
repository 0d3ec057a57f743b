//! Models that are more than an image in and class scores out, against ONNX Runtime.

use clipscope_testkit::files::{npy, npy_raw, repository};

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
    let expected = r#""stem" 7, "left" 4, "right" 4, "mix" 4, "fc" 7, "box" 7"#;
    assert_eq!(widths.collect::<Vec<_>>().join(", "), expected);
    let Some((report, outputs)) = agrees_with_onnx_runtime(&scratch, "") else { return };
    assert_eq!(outputs, [r#""map" [5,3,3]"#, r#""probabilities" [3]"#, r#""box" [4]"#]);
    assert_eq!(
        (&report["outputs"][0]["name"], number(&report["float_accuracy"])),
        (&"probabilities".into(), 1.0)
    );
}

#[test]
fn rows_of_any_type_enter_raw_and_no_neighbour_stands_in_for_a_table() {
    let Some(scratch) = case("tabular") else { return };
    let one_hot: Vec<u8> = (0..40 * 20).map(|at| u8::from(at % 20 == at / 20 % 20)).collect();
    scratch
        .write("bytes/x.npy", npy_raw("|u1", false, &[40, 20], &one_hot))
        .write("bytes/y.npy", npy(&[40], &[0.0; 40]));
    assert_eq!(scratch.json("quantize model.onnx --data bytes --numbering as-is")["data"]["raw"], true);
    scratch.write("rows.csv", "a,b,label\n1.5,2,0\n");
    assert!(
        scratch
            .refusal("quantize model.onnx --data rows.csv")
            .contains("rows.csv: it has 3 columns of features")
    );
    #[cfg(feature = "train")]
    assert!(
        scratch.refusal("train --init model.onnx --data data.npz --augment flip").contains("--augment none")
    );
}

#[test]
fn fitting_a_size_spares_every_head_and_reports_the_model_that_is_saved() {
    let (Some(mut compare), scratch) = (needs::peer_script("compare_outputs.py"), branching()) else {
        return;
    };
    let flags = "--device cpu --edge-bits 2 --fit-size 7bits --out q.onnx";
    let report = scratch.json(&format!("quantize model.onnx --data data.npz {flags}"));
    compare.current_dir(scratch.path("")).args(["model.onnx", "q.onnx", "data.npz"]);
    let theirs: Value = serde_json::from_str(&stdout_of(&mut compare)).unwrap();
    let [ours, theirs] =
        [&report["fit_size"]["fitted"]["outputs"][2], &theirs[2]].map(|it| number(&it["snr_db"]));
    assert!(theirs > 25.0 && (ours - theirs).abs() < 0.5, "the box has {theirs} dB, and {ours} are reported");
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
