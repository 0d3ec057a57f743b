//! The device's speed: at clipping a large tensor, and at running this model.

use clipscope_experiment::{Benchmark, Lap, Sample, Work};
use clipscope_gpu::GpuTensor;
use clipscope_model::Arithmetic;
use clipscope_quant::{Grid, Method};

use crate::{
    Error, Monitor,
    job::Job,
    quantize::Basis,
    sample::sample_values,
    timing::{Timed, time},
};

const VALUES: usize = 1 << 24;
/// A software adapter would take minutes over more.
const SOFTWARE_VALUES: usize = 1 << 20;
const RECURSION_STEPS: usize = 10;

impl<M: Monitor> Job<'_, M> {
    pub(crate) async fn benchmark(&mut self, basis: &Basis<'_>) -> Result<Benchmark, Error> {
        self.begin("Timing", 4 + usize::from(self.device.gpu().is_some()));
        let mut laps = self.time_clips(Grid::signed(basis.settings.weight_bits, basis.settings.grid)).await?;
        for (work, plan) in [(Work::FloatModel, &basis.float.plan), (Work::IntegerModel, &basis.main.plan)] {
            let mut runner = self.device.load(self.lower(plan, Arithmetic::Integer)?)?;
            let images = &self.scored[..self.device.batch(runner.program()).min(self.scored.len())];
            let (input, output) =
                (self.test_input(images)?, runner.program().slot_of(self.network().output()));
            let run = async || Ok(runner.run(&input, &[output]).await.map(|_| None)?);
            laps.push(self.lap(work, images.len(), run).await?);
        }
        Ok(Benchmark { laps, browser: None })
    }

    async fn time_clips(&mut self, grid: Grid) -> Result<Vec<Lap>, Error> {
        let device = self.device;
        let values =
            sample_values(Sample::Gaussian, if device.info().software { SOFTWARE_VALUES } else { VALUES });
        let uploaded =
            device.gpu().map(|gpu| GpuTensor::new(gpu, &values).map(|it| (gpu, it))).transpose()?;
        let mut laps = Vec::new();
        for (work, method) in [(Work::Max, Method::Max), (Work::Octav, Method::Octav)] {
            let clip = async || match &uploaded {
                Some((gpu, tensor)) => Ok(Some(tensor.clip(gpu, grid, method).await?)),
                None => Ok(Some(device.host().clip(&values, grid, method))),
            };
            laps.push(self.lap(work, values.len(), clip).await?);
        }
        if let Some((gpu, tensor)) = &uploaded {
            let clip = async || Ok(Some(tensor.recursion(gpu, grid, RECURSION_STEPS).await?));
            laps.push(self.lap(Work::Recursion, values.len(), clip).await?);
        }
        Ok(laps)
    }

    async fn lap(
        &mut self,
        work: Work,
        items: usize,
        run: impl AsyncFnMut() -> Result<Option<f32>, Error>,
    ) -> Result<Lap, Error> {
        let Timed { answer, seconds, shader_seconds } =
            time(self.device.gpu(), run, async || self.check_in(0, 1).await).await?;
        self.finish_part();
        Ok(Lap { work, items, seconds, shader_seconds, clip: answer })
    }
}
