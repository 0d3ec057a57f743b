//! ResNet-18's export and calibration, beside ONNX Runtime.

use anyhow::Result;
use clipscope_experiment::words::{number, percent};
use serde_json::json;

use crate::{
    race::race,
    setup::Setup,
    suite::RESNET,
    table::{self, Target},
};

pub(crate) const QUANTIZE: &str =
    "quantize float.onnx --plain --data test.npz --calibration-data calibration.npz";
/// On the larger of the two sets.
pub(crate) const CALIBRATE: &str =
    "quantize float.onnx --plain --data calibration.npz --calibration-data test.npz --limit 1";

pub(crate) fn export(setup: &Setup) -> Result<()> {
    let (folder, python) = (RESNET.folder(setup)?, setup.python()?);
    setup.report(&folder, &format!("{QUANTIZE} --limit 1 --target onnx --out ours.onnx"))?;
    let sides = ["ours.onnx", "int8.onnx", "float.onnx"]
        .map(|model| python.side(json!(["runtime.classify", folder, model, 48, 4])));
    let ([ours, own, float], work) =
        (race(setup.rounds, sides)?, "Our export of ResNet-18, in ONNX Runtime, 48 images");
    ours.agrees(&float, 0.0, 0.85, work)?;
    table::times(work, &ours, "its own quantization", &own, Target::Faster(0.9));
    table::times(work, &ours, "the float model", &float, Target::None);
    let [ours, own, float] =
        ["ours.onnx", "int8.onnx", "float.onnx"].map(|it| python.ask(&json!(["runtime.errors", folder, it])));
    let ([ours, own, float], work) =
        ([ours?.answer, own?.answer, float?.answer], "That export's top-1 error, 200 images");
    table::figures(work, "its own quantization", [ours[0], own[0]], percent, Target::Within(1.0));
    table::figures(work, "the float model", [ours[0], float[0]], percent, Target::None);
    let work = "That export's relative distance from the float logits";
    table::figures(work, "its own quantization", [ours[1], own[1]], number, Target::Within(1.0));
    Ok(())
}

/// Both sides are whole processes, from the float file to the quantized one.
pub(crate) fn calibration(setup: &Setup) -> Result<()> {
    let (folder, python) = (RESNET.folder(setup)?, setup.python()?);
    let octav = setup.watched(&folder, &format!("{CALIBRATE} --out octav.onnx"));
    let entropy = json!([
        "commands.run",
        folder,
        setup.interpreter(),
        ["-B", "-m", "runtime", "test.npz", "entropy.onnx"]
    ]);
    let [octav, entropy] = race(setup.rounds.min(3), [python.side(octav), python.side(entropy)])?;
    let (work, peer) = ("Calibrating ResNet-18 on 200 images", "ONNX Runtime's entropy");
    let classes = |model: &str| python.ask(&json!(["runtime.classify", folder, model, 200, 4]));
    classes("octav.onnx")?.agrees(&classes("entropy.onnx")?, 0.0, 0.8, work)?;
    table::times(work, &octav, peer, &entropy, Target::Faster(2.0));
    table::figures(work, peer, [octav.answer[0], entropy.answer[0]], table::bytes, Target::Within(0.25));
    Ok(())
}
