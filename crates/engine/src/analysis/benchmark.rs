//! The device's speed: at clipping a large tensor, and at running this model.

use clipscope_experiment::{Benchmark, Lap, Sample, Work};
use clipscope_gpu::GpuTensor;
use clipscope_model::{Arithmetic, Program};
use clipscope_quant::{Grid, Method};

use super::Basis;
use crate::{
    Error, Monitor,
    batches::Samples,
    context::Context,
    synthetic::sample_values,
    timing::{Timed, time},
};

const VALUES: usize = 1 << 24;
/// The number of values that a software adapter is timed on. It would take minutes over more.
const SOFTWARE_VALUES: usize = 1 << 20;
const RECURSION_STEPS: usize = 10;

pub(super) async fn benchmark(
    cx: &mut Context<'_, impl Monitor>,
    basis: &Basis<'_>,
) -> Result<Benchmark, Error> {
    cx.progress.begin("Timing", 4 + usize::from(cx.device.gpu().is_some()));
    let mut laps = time_clips(cx, Grid::signed(basis.settings.weight_bits, basis.settings.grid)).await?;
    let programs =
        [Program::float(cx.network()).only_scoring(), cx.lower(basis.main.plan, Arithmetic::Integer)?];
    for (work, program) in [Work::FloatModel, Work::IntegerModel].into_iter().zip(programs) {
        let mut runner = cx.device.load(program)?;
        let samples = cx.device.batch_for_outputs(runner.program()).min(cx.scored.count());
        let (input, outputs) = (cx.scored.read(0..samples)?, runner.program().outputs().to_vec());
        let run = async || Ok(runner.run(&input, &outputs).await.map(|_| None)?);
        laps.push(lap(cx, work, samples, run).await?);
    }
    Ok(Benchmark { laps, browser: None })
}

async fn time_clips(cx: &mut Context<'_, impl Monitor>, grid: Grid) -> Result<Vec<Lap>, Error> {
    let device = cx.device;
    let values =
        sample_values(Sample::Gaussian, if device.info().software { SOFTWARE_VALUES } else { VALUES });
    let uploaded = device.gpu().map(|gpu| GpuTensor::new(gpu, &values).map(|it| (gpu, it))).transpose()?;
    let mut laps = Vec::new();
    for (work, method) in [(Work::Max, Method::Max), (Work::Octav, Method::Octav)] {
        let clip = async || match &uploaded {
            Some((gpu, tensor)) => Ok(Some(tensor.clip(gpu, grid, method).await?)),
            None => Ok(Some(device.host().clip(&values, grid, method))),
        };
        laps.push(lap(cx, work, values.len(), clip).await?);
    }
    if let Some((gpu, tensor)) = &uploaded {
        let clip = async || Ok(Some(tensor.recursion(gpu, grid, RECURSION_STEPS).await?));
        laps.push(lap(cx, Work::Recursion, values.len(), clip).await?);
    }
    Ok(laps)
}

async fn lap(
    cx: &mut Context<'_, impl Monitor>,
    work: Work,
    items: usize,
    run: impl AsyncFnMut() -> Result<Option<f32>, Error>,
) -> Result<Lap, Error> {
    let Timed { answer, seconds, shader_seconds } =
        time(cx.device.gpu(), run, async || cx.progress.check_in(0, 1).await).await?;
    cx.progress.finish_part();
    Ok(Lap { work, items, seconds, shader_seconds, clip: answer })
}
