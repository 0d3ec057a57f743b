//! One face for the CPU and the GPU, and the choice between them.

use std::sync::atomic::{AtomicU64, Ordering};

use clipscope_experiment::{DeviceChoice, DeviceInfo, DeviceKind};
use clipscope_gpu::{Gpu, GpuError, GpuHistogram, GpuProgram};
use clipscope_model::{CpuProgram, Note, Program, SlotId, Values};
use clipscope_quant::{Cpu, Grid, Histogram, Method};

use crate::Error;

/// Where jobs compute.
pub struct Device {
    gpu: Option<Gpu>,
    cpu: Cpu,
    falls_back: bool,
    reason: Option<String>,
    failure: Option<String>,
    /// Changes with the back end, so that no cache passes one's results off as another's.
    id: u64,
}

fn next_id() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(1);
    NEXT.fetch_add(1, Ordering::Relaxed)
}

impl Device {
    /// The processor alone. No GPU is looked for.
    pub fn cpu(cpu: Cpu) -> Self {
        Self { gpu: None, cpu, falls_back: false, reason: None, failure: None, id: next_id() }
    }

    /// With [`DeviceChoice::Gpu`], a missing or lost GPU is an error. With [`DeviceChoice::Auto`], the CPU stands in
    /// for it, and for a software adapter.
    pub async fn open(choice: DeviceChoice) -> Result<Self, Error> {
        let device = Self::open_or_fall_back(choice).await;
        match (choice, device.gpu.is_some()) {
            (DeviceChoice::Gpu, false) => {
                let reason = device.reason.unwrap_or_default();
                Err(Error::Input(format!(
                    "{reason}. Install a Vulkan, Metal or Direct3D 12 driver, or use the CPU"
                )))
            }
            _ => Ok(Self { falls_back: choice == DeviceChoice::Auto, ..device }),
        }
    }

    /// The CPU stands in for a missing or lost GPU whatever the choice, and [`Device::info`] says so.
    pub async fn open_or_fall_back(choice: DeviceChoice) -> Self {
        let cpu = Self { falls_back: true, ..Self::cpu(Cpu::Simd) };
        if choice == DeviceChoice::Cpu {
            return cpu;
        }
        match Gpu::open().await {
            Ok(gpu) if gpu.adapter().software && choice == DeviceChoice::Auto => {
                let reason = format!("the only WebGPU adapter, {}, is a software one", gpu.adapter().name);
                Self { reason: Some(reason), ..cpu }
            }
            Ok(gpu) => Self { gpu: Some(gpu), ..cpu },
            Err(error) => Self { reason: Some(error.to_string()), ..cpu },
        }
    }

    /// What computes now, and why, if that is not the GPU.
    pub fn info(&self) -> DeviceInfo {
        let adapter = self.gpu.as_ref().map(Gpu::adapter);
        DeviceInfo {
            kind: if adapter.is_some() { DeviceKind::Gpu } else { DeviceKind::Cpu },
            name: adapter.map_or(CpuProgram::instruction_set(self.cpu), |adapter| &adapter.name).to_owned(),
            api: adapter.map(|adapter| adapter.api.to_owned()),
            software: adapter.is_some_and(|adapter| adapter.software),
            threads: self.cpu.threads(),
            shader_launches: self.gpu.as_ref().map_or(0, Gpu::dispatches),
            reason: self.reason.clone(),
            failure: self.failure.clone(),
        }
    }

    /// The GPU in use, if any.
    pub fn gpu(&self) -> Option<&Gpu> {
        self.gpu.as_ref()
    }

    pub(crate) fn id(&self) -> u64 {
        self.id
    }

    /// The processor, which does the work that has no shader.
    pub(crate) fn host(&self) -> Cpu {
        self.cpu
    }

    /// Runs a job, and runs it again on the CPU if the GPU fails under it, so that a report is one device's.
    pub(crate) async fn with_fallback<T>(
        &mut self,
        mut job: impl AsyncFnMut(&Self) -> Result<T, Error>,
    ) -> Result<T, Error> {
        loop {
            match job(self).await {
                Err(Error::Gpu(failure)) if self.falls_back && self.gpu.is_some() => {
                    (self.gpu, self.failure, self.id) = (None, Some(failure.to_string()), next_id());
                }
                outcome => return outcome,
            }
        }
    }

    pub(crate) async fn clips(
        &self,
        values: &[f32],
        rows: usize,
        grid: Grid,
        method: Method,
    ) -> Result<Vec<f32>, GpuError> {
        match &self.gpu {
            Some(gpu) if Gpu::has_kernel(method) => gpu.clips(values, rows, grid, method).await,
            _ => Ok(self.cpu.clips(values, rows, grid, method)),
        }
    }

    /// The note for a report whose device did not choose this method's clips.
    pub(crate) fn host_method_note(&self, method: Method) -> Option<Note> {
        (self.gpu.is_some() && !Gpu::has_kernel(method))
            .then(|| Note::info(format!("{method} has no shader: the CPU chose its clips")))
    }

    /// How many samples make a batch: some tens of milliseconds of work, in bounded memory.
    pub(crate) fn batch(&self, program: &Program) -> usize {
        let work: u64 = match self.gpu.as_ref().map(Gpu::adapter) {
            Some(adapter) if adapter.software => 1 << 25,
            Some(_) => 1 << 30,
            None => (1 << 27) * self.cpu.threads() as u64,
        };
        let by_work = (work / program.work_per_sample().max(1)) as usize;
        by_work.min((1 << 24) / program.values_per_sample()).max(self.cpu.threads())
    }

    pub(crate) fn load(&self, program: Program) -> Result<Runner<'_>, GpuError> {
        Ok(match &self.gpu {
            Some(gpu) => Runner::Gpu(gpu, GpuProgram::new(gpu, program)?),
            None => Runner::Cpu(CpuProgram::new(program, self.cpu)),
        })
    }
}

/// A program on a device.
pub(crate) enum Runner<'device> {
    Cpu(CpuProgram),
    Gpu(&'device Gpu, GpuProgram),
}

impl Runner<'_> {
    pub(crate) fn program(&self) -> &Program {
        match self {
            Self::Cpu(loaded) => loaded.program(),
            Self::Gpu(_, loaded) => loaded.program(),
        }
    }

    pub(crate) async fn run(&mut self, input: &[f32], wanted: &[SlotId]) -> Result<Vec<Values>, GpuError> {
        match self {
            Self::Cpu(loaded) => Ok(loaded.run(input, wanted)),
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
            Self::Cpu(loaded) => Ok(loaded.run_codes(input, wanted)),
            Self::Gpu(gpu, loaded) => loaded.run_codes(gpu, input, wanted).await,
        }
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

    /// Histograms of float slots over all the batches that `next_batch` gives.
    pub(crate) async fn histograms(
        &mut self,
        slots: &[SlotId],
        mut next_batch: impl AsyncFnMut() -> Result<Option<Vec<f32>>, Error>,
    ) -> Result<Vec<Histogram>, Error> {
        let mut histograms = vec![Histogram::default(); slots.len()];
        match self {
            Self::Cpu(loaded) => {
                while let Some(input) = next_batch().await? {
                    let values = loaded.run(&input, slots);
                    loaded
                        .cpu()
                        .change_chunks(&mut histograms, 1, |nth, one| one[0].add(values[nth].floats()));
                }
            }
            Self::Gpu(gpu, loaded) => {
                let taps =
                    slots.iter().map(|&slot| GpuHistogram::new(gpu).map(|histogram| (slot, histogram)));
                let mut taps = taps.collect::<Result<Vec<_>, _>>()?;
                while let Some(input) = next_batch().await? {
                    loaded.observe(gpu, &input, &mut taps).await?;
                }
                for (histogram, (_, filled)) in histograms.iter_mut().zip(taps) {
                    *histogram = filled.read(gpu).await?;
                }
            }
        }
        Ok(histograms)
    }
}
