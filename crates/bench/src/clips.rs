//! OCTAV on the CPU.

use std::fs;

use anyhow::{Result, ensure};
use clipscope_engine::sample_values;
use clipscope_experiment::{Sample, words::count};
use clipscope_formats::read_tensors;
use clipscope_model::Tensor;
use clipscope_quant::{Bits, Cpu, Grid, GridKind, Method};
use serde_json::json;

use crate::{
    race::{Side, ours, race},
    setup::Setup,
    table::{self, Target},
};

pub(crate) const VALUES: usize = 1 << 24;

pub(crate) fn clip_side(values: &[f32], grid: Grid, method: Method) -> Side<'_> {
    ours(move || vec![Cpu::Simd.clip(values, grid, method).into()])
}

pub(crate) fn of_tensors(setup: &Setup) -> Result<()> {
    let python = setup.python()?;
    for (sample, name) in
        [(Sample::Gaussian, "Gaussian"), (Sample::StudentT, "heavy-tailed"), (Sample::Relu, "post-ReLU")]
    {
        let (values, file) = (sample_values(sample, VALUES), setup.path(name));
        fs::write(&file, bytemuck::cast_slice(&values))?;
        for bits in [Bits::FOUR, Bits::EIGHT] {
            let grid = Grid { bits, signed: sample != Sample::Relu, kind: GridKind::Standard };
            let [max, octav, sweep] =
                [Method::Max, Method::Octav, Method::Sweep].map(|it| clip_side(&values, grid, it));
            let aminmax = python.side(json!(["clipping.aminmax", file]));
            let recursion = python.side(json!(["clipping.recursion", file, grid.steps(), grid.signed]));
            let [max, aminmax, octav, recursion, sweep] =
                race(setup.rounds, [max, aminmax, octav, recursion, sweep])?;

            let work = format!("OCTAV, {name}, {bits} bits");
            max.agrees(&aminmax, 0.0, 1.0, &work)?;
            octav.agrees(&recursion, 1e-4, 1.0, &work)?;
            let [error, least] =
                [&octav, &sweep].map(|turn| Cpu::Simd.mse(&values, &[turn.answer[0] as f32], grid));
            ensure!(error < 1.1 * least, "{work}: its error is {error}, and the sweep's {least}");
            if bits == Bits::FOUR {
                table::times(&format!("Max, {name}"), &max, "`torch.aminmax`", &aminmax, Target::Within(1.3));
            }
            table::times(&work, &octav, "our max", &max, Target::Within(1.2));
            table::times(&work, &octav, "ten steps in PyTorch", &recursion, Target::Faster(20.0));
            table::times(&work, &octav, "our sweep", &sweep, Target::Faster(30.0));
        }
    }
    Ok(())
}

pub(crate) fn of_channels(setup: &Setup) -> Result<()> {
    // As many as NumPy uses.
    let one_thread = rayon::ThreadPoolBuilder::new().num_threads(1).build()?;
    for (name, model) in
        [("ResNet-50", "timm/resnet50.a1_in1k"), ("BERT-Base", "google-bert/bert-base-uncased")]
    {
        let folder = setup.prepared(name, |folder| json!(["clipping.save_weights", model, folder]))?;
        let file = folder.join("weights.safetensors");
        let (python, mut tensors) = (setup.python()?, read_tensors(&clipscope_store::read(&file)?, None)?);
        tensors.sort_by(|a, b| a.name().cmp(b.name()));
        // The peer knows only the paper's constant.
        let grid = Grid::signed(Bits::FOUR, GridKind::Paper);
        let of_rows = |it: &Tensor| Cpu::Simd.clips(it.values(), it.shape()[0], grid, Method::Octav);
        let octav = ours(|| one_thread.install(|| tensors.iter().flat_map(of_rows).map(f64::from).collect()));
        let [octav, edge] = race(setup.rounds, [octav, python.side(json!(["clipping.ai_edge", file, 4]))])?;
        let weights = count(tensors.iter().map(|tensor| tensor.values().len()).sum());
        let work = format!("OCTAV per channel, {name}'s {weights} weights, 4 bits, one thread");
        // The peer stops after ten steps, and on some short rows it cycles.
        octav.agrees(&edge, 1e-2, 0.98, &work)?;
        table::times(&work, &octav, "`ai-edge-quantizer`", &edge, Target::Faster(20.0));
    }
    Ok(())
}
