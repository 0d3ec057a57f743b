//! A training step on the CPU, beside eager PyTorch.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde_json::json;

use crate::{
    race::{Side, Turn, fastest, race},
    setup::Setup,
    table::{self, Target},
};

const LAYOUTS: [&str; 2] = ["nchw", "nhwc"];

pub(crate) fn steps(setup: &Setup) -> Result<()> {
    // Untrained weights give no evidence of whether the stem strides, so it is named.
    for (model, name, variant, batch, steps) in [
        ("resnet20", "ResNet-20", "", 128, 8),
        ("cifar-resnet18", "CIFAR ResNet-18", "--variant plain", 32, 3),
    ] {
        let (folder, python) = (weights_and_images(setup, model)?, setup.python()?);
        let ours = |flags: &str| step_side(setup, &folder, batch, steps, &format!("{variant} {flags}"));
        let peer = |quantizer: &str| {
            LAYOUTS.map(|layout| {
                python.side(json!(["training.step", model, folder, batch, quantizer, layout, "cpu"]))
            })
        };
        let [[a, b], [c, d], [e, f]] = ["float", "octav", "brevitas"].map(peer);
        let [float, max, octav, peers @ ..] = race(
            setup.rounds,
            [ours("")?, ours("--bits 4 --method max")?, ours("--bits 4")?, a, b, c, d, e, f],
        )?;
        let [pytorch, eager, brevitas] = [0, 2, 4].map(|first| fastest(LAYOUTS, &peers[first..]));

        let work = format!("A 4-bit OCTAV step, {name}, batch {batch}");
        float.agrees(pytorch.1, 1e-4, 1.0, &work)?;
        // A code that rounds the other way changes more in each layer after it, and the others choose other clips.
        octav.agrees(eager.1, 0.02, 1.0, &work)?;
        for quantized in [&octav, &max, eager.1, brevitas.1] {
            ensure!(
                quantized.agrees(&float, 1e-5, 1.0, &work).is_err(),
                "{work}: a side has the float model's loss"
            );
        }
        octav.agrees(&max, 0.1, 1.0, &work)?;
        octav.agrees(brevitas.1, 0.1, 1.0, &work)?;
        table::times(&work, &octav, "our max-scaled step", &max, Target::Within(1.1));
        table::times(
            &work,
            &octav,
            &format!("the same in PyTorch, {}", eager.0),
            eager.1,
            Target::Faster(1.0),
        );
        table::times(&work, &octav, &format!("Brevitas, {}", brevitas.0), brevitas.1, Target::None);
        let work = format!("A float step, {name}, batch {batch}");
        table::times(&work, &float, &format!("PyTorch, {}", pytorch.0), pytorch.1, Target::Within(1.2));
    }
    Ok(())
}

pub(crate) fn weights_and_images(setup: &Setup, model: &str) -> Result<PathBuf> {
    setup.prepared(model, |folder| json!(["training.save", model, 2560, folder]))
}

/// Its answer is the loss of the first batch.
fn step_side<'a>(
    setup: &'a Setup,
    folder: &'a Path,
    batch: usize,
    steps: usize,
    flags: &str,
) -> Result<Side<'a>> {
    let shared = format!("--data data.npz --mean 0.5 --batch {batch} {flags}");
    let first =
        format!("train --init start.safetensors {shared} --limit {batch} --epochs 1 --out run --overwrite");
    let loss =
        setup.report(folder, &first)?["epochs"][0]["train_loss"].as_f64().context("a run has no loss")?;
    let timing =
        format!("scale --model start.safetensors {shared} --workers 1 --warmup-steps 2 --steps {steps}");
    Ok(Box::new(move || {
        let row = &setup.report(folder, &timing)?["rows"][0];
        let (seconds, steps) =
            row["epoch_seconds"].as_f64().zip(row["steps"].as_f64()).context("a row has no time")?;
        Ok(Turn { seconds: seconds / steps, answer: vec![loss] })
    }))
}
