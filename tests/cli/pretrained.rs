//! On models from Hugging Face. `cargo xtask test --full` runs these.

use crate::*;

#[test]
#[ignore = "downloads 150 MB"]
fn imagenet_resnets_keep_their_answers_at_8_bits() {
    let Some(data) = unpacked("imagenet-sample") else { return };
    for model in ["resnet18", "resnet50"] {
        let report = json_of(
            Scratch::new()
                .command(&format!("quantize hf:timm/{model}.a1_in1k --device cpu --data"))
                .arg(&data),
        );
        println!(
            "{model}: float {}, int8 {}, agreement {}",
            report["float_accuracy"], report["accuracy"], report["agreement"]
        );
        assert_eq!([&report["data"]["calibration_samples"], &report["samples"]], [50, 200]);
        assert!(number(&report["agreement"]) >= 0.9 && number(&report["float_accuracy"]) > 0.7);
    }
}
