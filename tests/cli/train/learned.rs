//! Clips that training learns.

use super::{resuming::*, *};

#[test]
fn learned_clips_move_and_are_the_ones_that_run_in_integers() {
    let scratch = Scratch::new();
    scratch.bands("d", 16, 128, 64);
    for method in ["lsq", "pact"] {
        let line = format!(
            "train --model resnet8 --data d --bits 4 --method {method} --epochs 6 --batch 16 --device cpu"
        );
        let report = scratch.json(&format!("{line} --out {method}"));
        assert!(number(&report["integer_accuracy"]) > 0.8, "{method}: {}", report["integer_accuracy"]);
        let probes = list(&report["probes"]);
        let [first, last] = [&probes[0], &probes[probes.len() - 1]].map(|probe| list(&probe["input_clips"]));
        assert!(first[1..].iter().zip(&last[1..]).all(|(first, last)| first != last), "{method}");

        let quantized =
            |flags: &str| scratch.json(&format!("quantize {method} --data d --device cpu {flags}"));
        let (kept, learned) = (quantized(""), scratch.checkpoint(method).progress["static_clips"].take());
        let of_layers = list(&learned).iter().filter(|node| !list(&node["weights"]).is_empty());
        for (layer, node) in list(&kept["layers"]).iter().zip(of_layers) {
            assert_eq!(number(&layer["input_clip"]) as f32, number(&node["inputs"][0]) as f32, "{method}");
        }
        assert_eq!(kept["accuracy"], report["integer_accuracy"]);
        assert_eq!(
            quantized("--bits 6")["layers"][1]["input_clip"],
            quantized("--bits 6 --method octav")["layers"][1]["input_clip"]
        );
    }
    for (line, cause) in [
        ("quantize lsq --data d --method pact", "not trained with it"),
        ("quantize lenet-fashion --method lsq", "not trained with it"),
        ("clip sample:gaussian --method lsq", "not trained with it"),
        ("train --bits 4 --method lsq --static", "static clips"),
        ("train --bits 4 --method pact --estimator ste", "an estimator"),
    ] {
        assert!(scratch.refusal(line).contains(cause), "{line}");
    }
}

#[cfg(unix)]
#[test]
fn workers_share_learned_clips_and_continue_with_them() {
    let scratch = Scratch::new();
    scratch.bands("d", 16, 120, 8);
    for flags in ["--method lsq --gradient-bits 8", "--method pact --scheme gather"] {
        let line = format!(
            "train --model resnet8 --data d --bits 3 --epochs 3 --workers 2 --batch 2 --threads 1 --device cpu --overwrite {flags}"
        );
        let whole = scratch.json(&format!("{line} --out whole"));
        assert_eq!(whole["parallel"]["replica_digests"][0], whole["parallel"]["replica_digests"][1]);
        fs::remove_dir_all(scratch.path("run")).ok();
        interrupt(start_until(&scratch, &format!("{line} --out run --checkpoint-every 0"), "run", 3.0));
        scratch.json("train --resume --out run --threads 1 --device cpu");
        assert!(scratch.weights("run") == scratch.weights("whole"), "{flags}");
    }
}
