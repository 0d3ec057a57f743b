//! Integer inference, export and calibration, beside ONNX Runtime.

use std::{path::Path, sync::Arc};

use anyhow::{Result, bail};
use clipscope_engine::{DataOptions, Device, Unwatched, Workbench, top_class};
use clipscope_experiment::words::{count, number, percent};
use clipscope_formats::{Opened, read_model, read_tensors};
use clipscope_model::{Arithmetic, CpuProgram, Program, Settings};
use clipscope_quant::Cpu;
use serde_json::json;

use crate::{
    race::{Side, fastest, ours, race},
    setup::Setup,
    table::{self, Target},
};

pub(crate) const QUANTIZE: &str =
    "quantize float.onnx --plain --data test.npz --calibration-data calibration.npz";
/// On the larger of the two sets.
pub(crate) const CALIBRATE: &str =
    "quantize float.onnx --plain --data calibration.npz --calibration-data test.npz --limit 1";

pub(crate) fn lenet(setup: &Setup) -> Result<()> {
    beside_onnx_runtime(
        setup,
        &setup.lenet()?,
        "`lenet-cifar10`",
        10_000,
        [50, 250, 2000],
        Target::Faster(1.5),
    )
}

pub(crate) fn resnet(setup: &Setup) -> Result<()> {
    beside_onnx_runtime(setup, &setup.resnet()?, "ResNet-18", 48, [1, 4, 16], Target::Faster(1.0))
}

/// ONNX Runtime gets the best of some batch sizes.
fn beside_onnx_runtime(
    setup: &Setup,
    folder: &Path,
    name: &str,
    images: usize,
    batches: [usize; 3],
    target: Target,
) -> Result<()> {
    let python = setup.python()?;
    let peer = |model: &str| {
        batches.map(|batch| python.side(json!(["runtime.classify", folder, model, images, batch])))
    };
    let ([a, b, c], [d, e, f]) = (peer("float.onnx"), peer("int8.onnx"));
    let [integer, peers @ ..] = race(setup.rounds, [integer_side(folder, images)?, a, b, c, d, e, f])?;
    let (work, best) = (format!("{name} in int8, {} images", count(images)), fastest(0.., &peers).1.seconds);
    for (kind, turns) in ["float", "int8"].into_iter().zip(peers.chunks(3)) {
        let (batch, turn) = fastest(batches, turns);
        integer.agrees(turn, 0.0, 0.85, &work)?;
        let target = if turn.seconds == best { target } else { Target::None };
        table::times(&work, &integer, &format!("ONNX Runtime, {kind}, batch {batch}"), turn, target);
    }
    Ok(())
}

/// From normalized images to their classes.
fn integer_side(folder: &Path, images: usize) -> Result<Side<'static>> {
    let open = |name: &str| clipscope_store::open_dataset(&folder.join(name)).map(Arc::new);
    let Opened::Model(model) = read_model(&clipscope_store::read(&folder.join("float.onnx"))?, None)? else {
        bail!("the peer's float.onnx cannot be run");
    };
    let mut options = DataOptions::default();
    options.calibration_data = Some(open("calibration.npz")?);
    let mut workbench = Workbench::open(&model, open("test.npz")?, options)?;
    let (plan, _) = pollster::block_on(workbench.calibrate(
        &mut Device::cpu(Cpu::Simd),
        &Settings::plain(),
        &mut Unwatched,
    ))?;
    let network = workbench.network();
    let program = CpuProgram::new(Program::lower(network, &plan, Arithmetic::Integer)?, Cpu::Simd);

    let (shape, classes, output) =
        (network.input_shape(), network.classes(), program.program().slot_of(network.output()));
    let planes = read_tensors(&clipscope_store::read(&folder.join("test.npz"))?, Some("x"))?.swap_remove(0);
    let input: Vec<f32> =
        planes.values().chunks(shape.size()).take(images).flat_map(|it| shape.interleave(it)).collect();
    Ok(ours(move || {
        let logits = program.program().slots()[output].reals(&program.run(&input, &[output])[0]);
        logits.chunks(classes).map(|logits| top_class(logits) as f64).collect()
    }))
}

pub(crate) fn export(setup: &Setup) -> Result<()> {
    let (folder, python) = (setup.resnet()?, setup.python()?);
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
    let (folder, python) = (setup.resnet()?, setup.python()?);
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
