//! Files that other people saved, with the accuracies that PyTorch gives them.

use crate::*;

#[test]
fn wild_files_give_their_listed_accuracy_with_no_flags() {
    let Some((fixtures, cifar)) = needs::fixtures().zip(unpacked("cifar-10-batches-bin")) else { return };
    let run = |name: &str, flags: &str| {
        let data = if name.starts_with("fashion") { Path::new("fashion-mnist") } else { &cifar };
        json_of(
            Scratch::new()
                .command(&format!("quantize --device cpu {flags} --data"))
                .arg(data)
                .arg(fixtures.join("wild").join(name)),
        )
    };
    for (name, accuracy) in [
        ("lenet-zip.pth", 0.5480),
        ("lenet-legacy-cuda.pth", 0.5492),
        ("lenet-wide.pth", 0.5644),
        ("resnet20-dataparallel.th", 0.8103),
        ("lenet-opset9-batch1.onnx", 0.5639),
        ("fashion-mlp-opset20-batch1.onnx", 0.8740),
    ] {
        let report = run(name, "");
        assert!(
            (number(&report["float_accuracy"]) - accuracy).abs() <= 0.0003,
            "{name}: {}",
            report["float_accuracy"]
        );
        assert!((number(&report["accuracy"]) - accuracy).abs() <= 0.005, "{name}: {}", report["accuracy"]);
        assert!(report["notes"].to_string().contains("usual normalizations were tried"));
    }
    assert_eq!(run("fashion-mlp-opset20-batch1.onnx", "--mean 0 --std 1")["float_accuracy"], 0.7112);
    let method = run("lenet-method-not-called.pth", "--limit 1000");
    assert!(
        number(&method["float_accuracy"]) > 0.5
            && method["notes"].to_string().contains("the method state_dict itself")
    );
}

#[test]
fn deep_models_give_the_same_sums_on_every_device() {
    let Some((fixtures, cifar)) = needs::fixtures().zip(unpacked("cifar-10-batches-bin")) else { return };
    let mobilenet = clipscope_testkit::files::repository("tests/fixtures/mobilenet-v3.safetensors");
    for model in [fixtures.join("wild/resnet20-dataparallel.th"), mobilenet] {
        let scratch = Scratch::new();
        let line = "quantize --mean 0.5 --calibration 8 --limit 8 --bits 6";
        let run = |flags: &str| {
            json_of(scratch.command(&format!("{line} {flags} --data")).arg(&cifar).arg(&model))["sums_digest"]
                .clone()
        };
        let digest = run("--device cpu --report clips.json");
        assert!(digest.is_string());
        for device in devices() {
            assert_eq!(
                run(&format!("--device {device} --clips clips.json --method max")),
                digest,
                "{model:?} on {device}"
            );
        }
    }
}
