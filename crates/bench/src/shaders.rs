//! OCTAV in WGSL, on a tensor that is on the device already.

use std::time::Instant;

use anyhow::Result;
use clipscope_engine::sample_values;
use clipscope_experiment::Sample;
use clipscope_gpu::{Gpu, GpuError, GpuTensor};
use clipscope_quant::{Bits, Grid, GridKind, Method};
use pollster::block_on;

use crate::{
    clips::VALUES,
    race::{Side, Turn, race, repeated},
    setup::{Missing, Setup},
    table::{self, Target},
};

pub(crate) fn octav(setup: &Setup) -> Result<()> {
    let gpu = &block_on(Gpu::open()).or(Err(Missing("a GPU, or a software adapter such as lavapipe")))?;
    let tensor = GpuTensor::new(gpu, &sample_values(Sample::Gaussian, VALUES))?;
    let grid = Grid::signed(Bits::FOUR, GridKind::Standard);
    let [octav, recursion, max] = race(
        setup.rounds,
        [
            side(gpu, async || tensor.clip(gpu, grid, Method::Octav).await),
            side(gpu, async || tensor.recursion(gpu, grid, 10).await),
            side(gpu, async || tensor.clip(gpu, grid, Method::Max).await),
        ],
    )?;
    let adapter = gpu.adapter();
    let work = format!(
        "OCTAV in WGSL, on {}{}",
        adapter.name,
        if adapter.software { ", a software adapter" } else { "" }
    );
    octav.agrees(&recursion, 1e-4, 1.0, &work)?;
    table::times(&work, &octav, "ten passes in WGSL", &recursion, Target::Faster(3.0));
    table::times(&work, &octav, "our max in WGSL", &max, Target::None);
    Ok(())
}

/// By the device's timestamps, if it has any.
fn side<'a>(gpu: &'a Gpu, clip: impl AsyncFn() -> Result<f32, GpuError> + 'a) -> Side<'a> {
    repeated(move || {
        let start = Instant::now();
        let (clip, seconds) = block_on(gpu.timed(clip()));
        Ok(Turn { seconds: seconds.unwrap_or(start.elapsed().as_secs_f64()), answer: vec![clip?.into()] })
    })
}
