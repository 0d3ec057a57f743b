//! Against PyTorch, and on models from Hugging Face. `cargo xtask test --full` runs these.

use clipscope_formats::read_model;
use clipscope_model::{Program, Shape};
use clipscope_testkit::programs;

use crate::*;

#[test]
#[ignore = "needs PyTorch"]
fn each_architecture_gives_pytorchs_logits_under_both_sets_of_names() {
    let (Some(mut save), scratch) = (needs::peer_script("save_architectures.py"), Scratch::new()) else {
        return;
    };
    stdout_of(save.arg(scratch.path("")));
    let paths = fs::read_dir(scratch.path("")).unwrap().map(|entry| entry.unwrap().path());
    let models: Vec<PathBuf> = paths.filter(|path| path.extension().unwrap() == "pth").collect();
    assert_eq!(models.len(), 13);
    for path in models {
        let shape = Shape::new(3, 64, 64);
        let model = read_model(&clipscope_store::read(&path).unwrap(), None)
            .unwrap()
            .runnable()
            .unwrap()
            .fit(shape)
            .unwrap();
        assert_eq!(
            model.architecture.as_deref(),
            path.file_name().unwrap().to_str().unwrap().split('.').next()
        );
        let input = shape.interleave(&floats(&path.with_extension("input.npy")));
        let expected: Vec<f64> =
            floats(&path.with_extension("output.npy")).into_iter().map(f64::from).collect();
        let error = clipscope_testkit::relative_error(
            &programs::logits(&model.network, &Program::float(&model.network), &input),
            &expected,
        );
        assert!(error < 2e-4, "{path:?}: {error}");
    }
}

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
