//! What `--out` saves, run in ONNX Runtime beside our own integers.

use clipscope_engine::{DataOptions, Device, Unwatched, Workbench};
use clipscope_formats::read_model;
use clipscope_model::{Arithmetic, Normalization, Program};
use clipscope_quant::Cpu;
use clipscope_testkit::{
    files::{npy, repository},
    programs,
};
use serde_json::json;

use crate::*;

/// Exports with these flags, and checks both kinds of session on the first images. Returns what the file holds.
pub(crate) fn check_export(
    model: &Path,
    data: &Path,
    flags: &str,
    images: usize,
    least_agreement: f64,
) -> Option<Value> {
    let (mut runtime, scratch) = (needs::peer_script("run_onnx.py")?, Scratch::new());
    let line = format!("quantize {flags} --calibration 200 --limit {images} --device cpu --out q.onnx");
    let report = json_of(scratch.command(&line).arg(model).arg("--data").arg(data));

    let data = std::sync::Arc::new(clipscope_store::open_dataset(data).unwrap());
    let normalization: Normalization = serde_json::from_value(report["data"].clone()).unwrap();
    let mut options = DataOptions::default();
    (options.calibration, options.normalization) = (200.try_into().unwrap(), Some(normalization.clone()));
    let opened = read_model(&clipscope_store::read(model).unwrap(), None).unwrap().runnable().unwrap();
    let mut workbench = Workbench::open(&opened, data.clone(), options).unwrap();
    let settings = serde_json::from_value(report["settings"].clone()).unwrap();
    let (plan, _) =
        pollster::block_on(workbench.calibrate(&mut Device::cpu(Cpu::Simd), &settings, &mut Unwatched))
            .unwrap();
    let (network, shape) = (workbench.network(), workbench.network().input_shape());
    let normalized = |index: usize| {
        let bytes = data.test.picture(index).unwrap().into_bytes().into_iter().enumerate();
        bytes.map(|(at, byte)| normalization.apply(at % shape.channels, f64::from(byte) / 255.0))
    };
    let input: Vec<f32> = (0..images).flat_map(normalized).collect();
    let ours =
        programs::logits(network, &Program::lower(network, &plan, Arithmetic::Integer).unwrap(), &input);
    let answers = |logits: &[f64]| -> Vec<u32> {
        logits
            .chunks(10)
            .map(|row| {
                (0..10).fold(0, |best, class| if row[class] > row[best] { class } else { best }) as u32
            })
            .collect()
    };
    let share = |first: &[u32], second: &[u32]| {
        first.iter().zip(second).filter(|(a, b)| a == b).count() as f64 / images as f64
    };
    assert_eq!(
        share(&answers(&ours), data.test.labels().unwrap()),
        report["accuracy"],
        "these are the scored logits"
    );
    assert!(number(&report["float_accuracy"]) > 0.4);

    let planes = input.chunks(shape.size()).flat_map(|image| {
        (0..shape.channels).flat_map(move |channel| image[channel..].iter().step_by(shape.channels))
    });
    scratch
        .write("input.npy", npy(&[images as u64, shape.size() as u64], &planes.copied().collect::<Vec<_>>()));
    let held: Value =
        serde_json::from_str(&stdout_of(runtime.args([scratch.path("q.onnx"), scratch.path("input.npy")])))
            .unwrap();
    for session in ["default", "plain"] {
        let theirs: Vec<f64> =
            floats(&scratch.path(&format!("q.{session}.npy"))).into_iter().map(f64::from).collect();
        let (agreement, error) =
            (share(&answers(&ours), &answers(&theirs)), clipscope_testkit::relative_error(&theirs, &ours));
        println!(
            "{:?} {flags}, {session} session: agreement {agreement}, logits off by {error:.4}",
            model.file_name().unwrap()
        );
        assert!(agreement >= least_agreement && error < 2.0 * (1.0 - least_agreement));
    }
    assert_eq!(held[0]["metadata"]["clipscope.preprocessing"]["mean"], report["data"]["mean"]);
    Some(held[0].clone())
}

fn check_both_widths(
    model: &Path,
    data: &Path,
    narrow: &str,
    images: usize,
    least_agreement: f64,
) -> Option<Value> {
    let wide = check_export(model, data, "--bits 8", images, least_agreement)?;
    let (types, kernels) = (wide["weight_types"].as_object().unwrap(), &wide["kernels"]);
    assert_eq!(types.keys().collect::<Vec<_>>(), ["INT8"]);
    assert_eq!(
        kernels["QLinearConv"].as_u64().unwrap() + kernels["QGemm"].as_u64().unwrap(),
        types["INT8"],
        "{kernels}"
    );
    let narrow = check_export(model, data, narrow, images, least_agreement)?;
    assert_eq!(narrow["weight_types"], json!({ "INT8": 2, "INT4": types["INT8"].as_u64().unwrap() - 2 }));
    Some(wide)
}

#[test]
fn lenet_exports_agree() {
    let (model, data) =
        (repository("www/models/lenet-fashion.safetensors"), repository("www/data/fashion-mnist"));
    check_both_widths(&model, &data, "--bits 4", 2000, 0.99);
    for flags in [
        "--bits 3 --edge-bits 2 --granularity tensor --grid paper",
        "--plain",
        "--bits 6 --activations signed --bias-correction --layer fc1:float",
    ] {
        check_export(&model, &data, flags, 500, 0.99);
    }
    // A default session may saturate with these, so only their type is checked.
    let (Some(mut runtime), scratch) = (needs::peer_script("run_onnx.py"), Scratch::new()) else { return };
    scratch
        .write("input.npy", npy(&[1, 784], &[0.0; 784]))
        .text("quantize --limit 1 --signed-weights --out q.onnx");
    assert!(
        stdout_of(runtime.args([scratch.path("q.onnx"), scratch.path("input.npy")]))
            .contains(r#""weight_types": {"INT8": 5}"#)
    );
}

#[test]
fn resnet20_exports_agree() {
    let Some((fixtures, data)) = needs::fixtures().zip(unpacked("cifar-10-batches-bin")) else { return };
    check_both_widths(&fixtures.join("wild/resnet20-dataparallel.th"), &data, "--bits 4", 1000, 0.97);
}

#[test]
fn mobilenet_exports_agree() {
    let Some(data) = unpacked("cifar-10-batches-bin") else { return };
    // With 4-bit activations, one value that a runtime rounds the other way changes many of this model's answers.
    check_both_widths(
        &repository("tests/fixtures/mobilenet-v3.safetensors"),
        &data,
        "--weight-bits 4",
        2000,
        0.97,
    );
}

#[test]
fn an_export_keeps_the_names_and_layout_of_its_source() {
    let (Some(mut runtime), scratch) = (needs::peer_script("run_onnx.py"), Scratch::new()) else { return };
    scratch.write("images.npy", npy(&[10, 16, 16, 3], &clipscope_testkit::tensors::gaussian(7680, 1)));
    for name in ["keras-15", "torchscript-13-batch4"] {
        stdout_of(
            scratch
                .command(&format!("quantize --data images.npy --out {name}.onnx"))
                .arg(repository(&format!("tests/fixtures/{name}.onnx"))),
        );
        runtime.args([scratch.path(&format!("{name}.onnx")), scratch.path("images.npy")]);
    }
    let held: Value = serde_json::from_str(&stdout_of(&mut runtime)).unwrap();
    assert_eq!(list(&held[0]["inputs"]["image"])[1..], [16, 16, 3]);
    assert_eq!(
        [&held[1]["inputs"], &held[1]["outputs"]],
        [&json!({ "pixels": ["batch", 3, 16, 16] }), &json!({ "scores": ["batch", 5] })]
    );
    let total = |name: &str, convert: fn(f32) -> f32| {
        floats(&scratch.path(name)).into_iter().map(convert).sum::<f32>()
    };
    assert!((total("keras-15.default.npy", |p| p) - 10.0).abs() < 1e-3, "the softmax is kept");
    assert!((total("torchscript-13-batch4.default.npy", f32::exp) - 10.0).abs() < 1e-3);
}
