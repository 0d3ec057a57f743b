//! A program that is loaded on a device.

use clipscope_gpu::{Gpu, GpuError, GpuHistogram, GpuProgram};
use clipscope_model::{CpuProgram, Program, SlotId, Values};
use clipscope_quant::{Cpu, Histogram};

use crate::{Error, Monitor, batches::Batches, crew::Shared, observer::Observer, progress::Tracker};

pub(crate) enum Runner<'device> {
    Cpu(CpuProgram, Option<Shared<'device>>),
    Gpu(&'device Gpu, GpuProgram),
}

impl Runner<'_> {
    pub(crate) fn program(&self) -> &Program {
        match self {
            Self::Cpu(loaded, _) => loaded.program(),
            Self::Gpu(_, loaded) => loaded.program(),
        }
    }

    pub(crate) async fn run(&mut self, input: &[f32], wanted: &[SlotId]) -> Result<Vec<Values>, GpuError> {
        match self {
            Self::Cpu(loaded, shared) => Ok(on_cpu(loaded, shared, input, wanted, CpuProgram::run).await),
            Self::Gpu(gpu, loaded) => loaded.run(gpu, input, wanted).await,
        }
    }

    /// As [`Runner::run`], for a program whose samples are codes.
    pub(crate) async fn run_codes(
        &mut self,
        input: &[i16],
        wanted: &[SlotId],
    ) -> Result<Vec<Values>, GpuError> {
        match self {
            Self::Cpu(loaded, shared) => {
                Ok(on_cpu(loaded, shared, input, wanted, CpuProgram::run_codes).await)
            }
            Self::Gpu(gpu, loaded) => loaded.run_codes(gpu, input, wanted).await,
        }
    }

    /// Shows float slots to `see`, as [`CpuProgram::observe`] does.
    pub(crate) async fn observe(
        &mut self,
        input: &[f32],
        wanted: &[SlotId],
        see: impl Fn(usize, &[f32]) + Sync,
    ) -> Result<(), GpuError> {
        match self {
            Self::Cpu(loaded, _) => loaded.observe(input, wanted, see),
            Self::Gpu(gpu, loaded) => {
                let values = Vec::from_iter(loaded.run(gpu, input, wanted).await?.into_iter().enumerate());
                Cpu::Simd.map_chunks(&values, 1, |one| see(one[0].0, one[0].1.floats()));
            }
        }
        Ok(())
    }

    /// The real values of network nodes.
    pub(crate) async fn reals(&mut self, input: &[f32], nodes: &[usize]) -> Result<Vec<Vec<f64>>, GpuError> {
        let slots: Vec<SlotId> = nodes.iter().map(|&node| self.program().slot_of(node)).collect();
        let values = self.run(input, &slots).await?;
        Ok(slots
            .iter()
            .zip(&values)
            .map(|(&slot, values)| self.program().slots()[slot].reals(values))
            .collect())
    }

    /// Histograms of float slots over all the batches.
    pub(crate) async fn histograms(
        &mut self,
        slots: &[SlotId],
        mut batches: Batches<'_>,
        progress: &mut Tracker<'_, impl Monitor>,
    ) -> Result<Vec<Histogram>, Error> {
        match self {
            Self::Cpu(loaded, shared) => {
                let (observer, lost) =
                    (Observer::new(slots), || Error::Input("a helping worker has stopped".into()));
                while let Some(batch) = batches.next(progress).await? {
                    let is_done = match shared {
                        Some(shared) => {
                            batches.during(shared.observe(loaded.program(), &batch.input, slots)).await
                        }
                        None => Some(false),
                    };
                    if !is_done.ok_or_else(lost)? {
                        observer.add(loaded, &batch.input);
                    }
                }
                let mut histograms = observer.finish();
                if let Some(shared) = shared {
                    shared.merge_into(&mut histograms).await.ok_or_else(lost)?;
                }
                Ok(histograms)
            }
            Self::Gpu(gpu, loaded) => {
                let taps =
                    slots.iter().map(|&slot| GpuHistogram::new(gpu).map(|histogram| (slot, histogram)));
                let mut taps = taps.collect::<Result<Vec<_>, _>>()?;
                while let Some(batch) = batches.next(progress).await? {
                    batches.during(loaded.observe(gpu, &batch.input, &mut taps)).await?;
                }
                Ok(GpuHistogram::read(gpu, &Vec::from_iter(taps.into_iter().map(|tap| tap.1))).await?)
            }
        }
    }
}

/// `alone` runs it where there are no helpers, or they would save no time.
async fn on_cpu<T: bytemuck::Pod>(
    loaded: &CpuProgram,
    shared: &mut Option<Shared<'_>>,
    input: &[T],
    wanted: &[SlotId],
    alone: fn(&CpuProgram, &[T], &[SlotId]) -> Vec<Values>,
) -> Vec<Values> {
    if let Some(shared) = shared
        && let Some(values) = shared.run(loaded.program(), input, wanted).await
    {
        return values;
    }
    alone(loaded, input, wanted)
}
