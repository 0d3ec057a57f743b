//! On models from Hugging Face. `cargo xtask test --full` runs these.

use clipscope_testkit::files::npy;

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

#[test]
#[ignore = "needs PyTorch, and downloads 10 MB"]
fn a_hub_model_gives_timms_own_answers_with_no_flags() {
    let Some((photographs, mut label)) =
        unpacked("coco-sample").zip(needs::peer_script("label_with_timm.py"))
    else {
        return;
    };
    let (scratch, model) = (Scratch::new(), "timm/mobilenetv3_small_100.lamb_in1k");
    let labels = stdout_of(label.arg(model).arg(scratch.copy(&photographs, "photos").path("photos")));
    scratch
        .write("photos/labels.csv", labels)
        .write("zeros.npy", npy(&[1, 3, 224, 224], &vec![0.0; 3 * 224 * 224]));
    let report =
        scratch.json(&format!("quantize hf:{model} --data photos --calibration-data zeros.npy --device cpu"));
    println!("timm's answer on {} of {}", report["float_accuracy"], report["samples"]);
    assert!(report["samples"] == 100 && number(&report["float_accuracy"]) >= 0.99);
}
