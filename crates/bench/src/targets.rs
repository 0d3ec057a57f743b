//! Each target's file in its runtimes: its speed beside ONNX Runtime's own quantization, and the accuracy that was shown.

use std::path::Path;

use anyhow::{Context, Result};
use clipscope_experiment::words::{decibels, percent};
use serde_json::json;

use crate::{
    peer::Peer,
    race::race,
    setup::Setup,
    suite::LENET,
    table::{self, Target},
};

const QUANTIZE: &str = "quantize float.onnx --data test.npz --calibration-data calibration.npz --calibration 100 --raw --numbering as-is";
const IMAGENET_MODELS: [(&str, &str); 3] = [
    ("mobilenetv2_100.ra_in1k", "MobileNet-V2"),
    ("mobilenetv3_small_100.lamb_in1k", "MobileNet-V3-Small"),
    ("efficientnet_b0.ra_in1k", "EfficientNet-B0"),
];

pub(crate) fn of_classifiers(setup: &Setup) -> Result<()> {
    let ([calibration, test], python) = (setup.imagenet_splits()?, setup.python()?);
    let without_vnni = Peer::start(setup.python_command()?.env("ONEDNN_MAX_CPU_ISA", "AVX2"))?;
    let mut folders = vec![(LENET.folder(setup)?, LENET.name)];
    for (model, name) in IMAGENET_MODELS {
        folders.push((
            setup.prepared(model, |folder| json!(["accuracy.save", model, calibration, test, folder]))?,
            name,
        ));
    }
    for (folder, name) in folders {
        let onnx = [
            (&python, "onnxruntime", ""),
            (&python, "openvino", ""),
            (&without_vnni, "openvino", " without VNNI"),
        ];
        for (target, file, runtimes) in [
            ("onnx", "ours.onnx", &onnx[..]),
            ("xnnpack", "arm.onnx", &onnx[..1]),
            ("tensorrt", "symmetric.onnx", &[(&python, "onnxruntime_as_written", "")]),
            ("litert", "ours.tflite", &[(&python, "litert", "")]),
        ] {
            let report = setup.report(&folder, &format!("{QUANTIZE} --target {target} --out {file}"))?;
            let shown = report["accuracy"].as_f64().context("the report has no accuracy")?;
            for (peer, runtime, how) in runtimes {
                let found = peer.ask(&json!(["targets.accuracy", folder, runtime, file]))?.answer[0];
                let work = format!("{name} for `{target}`: its accuracy in {runtime}{how}");
                table::figures(&work, "what was shown", [found, shown], percent, Target::None);
            }
        }
        times(setup, &python, &folder, name, ["int8.onnx", "test.npz", "x"])?;
    }
    Ok(())
}

pub(crate) fn of_small_models(setup: &Setup) -> Result<()> {
    let python = setup.python()?;
    for (model, name) in [("resnet20", "ResNet-20"), ("table", "A model of tables")] {
        let folder = setup.prepared(model, |folder| json!(["models.untrained", model, folder]))?;
        setup.report(&folder, &format!("{QUANTIZE} --out ours.onnx"))?;
        times(setup, &python, &folder, name, ["int8.onnx", "test.npz", "x"])?;
    }
    Ok(())
}

pub(crate) fn of_a_detector(setup: &Setup) -> Result<()> {
    let ([zoo, photographs], python) = (setup.zoo()?, setup.python()?);
    let folder =
        setup.prepared("yunet", |folder| json!(["zoo.save", zoo.join("yunet.onnx"), photographs, folder]))?;
    for (target, file) in [("onnx", "ours.onnx"), ("xnnpack", "arm.onnx"), ("tensorrt", "symmetric.onnx")] {
        let line = format!("quantize float.onnx --data data.npz --raw --target {target} --out {file}");
        let report = setup.report(&folder, &line)?;
        let outputs = report["outputs"].as_array().context("the report has no outputs")?;
        let shown = outputs.iter().filter_map(|output| output["snr_db"].as_f64()).fold(f64::MAX, f64::min);
        let found = python.ask(&json!(["zoo.lowest", folder, file, target != "tensorrt"]))?.answer[0];
        let work = format!("YuNet for `{target}`: its lowest signal to noise in ONNX Runtime");
        table::lead(
            &work,
            "what was shown",
            [found, shown].map(|it| decibels(Some(it))),
            found - shown,
            -0.5,
        );
    }
    python.ask(&json!(["zoo.runtime", folder, "MinMax", "QInt8"]))?;
    times(setup, &python, &folder, "YuNet", ["theirs.onnx", "data.npz", "input_test"])
}

/// The last argument has ONNX Runtime's own file, the arrays, and the name of the images among them.
fn times(
    setup: &Setup,
    python: &Peer,
    folder: &Path,
    name: &str,
    [theirs, arrays, key]: [&str; 3],
) -> Result<()> {
    for runtime in ["onnxruntime", "openvino"] {
        let side = |file| python.side(json!(["targets.run", folder, runtime, file, arrays, key]));
        let [ours, theirs, float] = race(setup.rounds, ["ours.onnx", theirs, "float.onnx"].map(side))?;
        let work = format!("{name} for `onnx`: 8 images in {runtime}");
        table::times(&work, &ours, "ONNX Runtime's own quantization", &theirs, Target::Faster(0.9));
        table::times(&work, &ours, "the float model", &float, Target::None);
    }
    Ok(())
}
