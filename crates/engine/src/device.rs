//! One face for the CPU and the GPU, and the choice between them.

use std::sync::{
    Arc,
    atomic::{AtomicU64, Ordering},
};

use clipscope_experiment::{DeviceChoice, DeviceInfo, DeviceKind};
use clipscope_gpu::{Gpu, GpuError, GpuProgram};
use clipscope_model::{CpuProgram, Note, Program, SlotId};
use clipscope_quant::{Cpu, Grid, Method};

use crate::{
    Error,
    crew::{Crew, Helpers},
    runner::Runner,
    trial::{Verdict, self_test},
};

/// Where jobs compute.
pub struct Device {
    gpu: Option<Gpu>,
    cpu: Cpu,
    crew: Option<Arc<Crew>>,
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
        Self { gpu: None, cpu, crew: None, falls_back: false, reason: None, failure: None, id: next_id() }
    }

    /// With [`DeviceChoice::Gpu`], a GPU that is missing, lost or fails its self-test is an error. With
    /// [`DeviceChoice::Auto`], the CPU stands in for it, and for one that is slower.
    pub async fn open(choice: DeviceChoice) -> Result<Self, Error> {
        Self::open_among(choice, &[]).await
    }

    /// As [`Device::open`], on the first of the GPUs with these numbers. Without any, it is the first that
    /// `CUDA_VISIBLE_DEVICES` or Slurm has granted.
    pub async fn open_among(choice: DeviceChoice, gpus: &[usize]) -> Result<Self, Error> {
        let opened = if choice == DeviceChoice::Cpu { None } else { Some(Gpu::open_among(gpus).await) };
        if let Some(Err(error)) = &opened {
            Error::check_choice_of_gpus(error, choice, gpus)?;
        }
        let device = Self::cpu(Cpu::Simd).with_gpu(choice, opened).await;
        match (choice, device.gpu.is_some()) {
            (DeviceChoice::Gpu, false) => {
                let reason = device.reason.or(device.failure).unwrap_or_default();
                Err(Error::Input(format!(
                    "{reason}. Install a Vulkan, Metal or Direct3D 12 driver, or use the CPU"
                )))
            }
            _ => Ok(Self { falls_back: choice == DeviceChoice::Auto, ..device }),
        }
    }

    /// The CPU stands in for a missing or lost GPU whatever the choice, and [`Device::info`] says so.
    pub async fn open_or_fall_back(choice: DeviceChoice) -> Self {
        Self::cpu(Cpu::Simd).reopened(choice).await
    }

    /// As [`Device::open_or_fall_back`], with this one's helpers.
    pub async fn reopened(&self, choice: DeviceChoice) -> Self {
        self.with_gpu(choice, if choice == DeviceChoice::Cpu { None } else { Some(Gpu::open().await) }).await
    }

    async fn with_gpu(&self, choice: DeviceChoice, opened: Option<Result<Gpu, GpuError>>) -> Self {
        let cpu = Self { falls_back: true, ..self.without_gpu() };
        let gpu = match opened {
            Some(Ok(gpu)) => gpu,
            Some(Err(error)) => return Self { reason: Some(error.to_string()), ..cpu },
            None => return cpu,
        };
        let verdict = match gpu.adapter().software && choice == DeviceChoice::Auto {
            true => Verdict::Right(None),
            false => match self_test(&gpu, cpu.cpu, cpu.threads() / cpu.cpu.threads()).await {
                Ok(verdict) => verdict,
                Err(error) => return Self { failure: Some(error.to_string()), ..cpu },
            },
        };
        let (is_advised, why) = verdict.advice(&gpu.adapter().name);
        match (choice, verdict) {
            (_, Verdict::Wrong) => Self { failure: Some(why), ..cpu },
            (DeviceChoice::Gpu, Verdict::Right(_)) => Self { gpu: Some(gpu), ..cpu },
            (_, Verdict::Right(_)) => Self { gpu: is_advised.then_some(gpu), reason: Some(why), ..cpu },
        }
    }

    /// What computes now, and why, unless it was asked for.
    pub fn info(&self) -> DeviceInfo {
        let adapter = self.gpu.as_ref().map(Gpu::adapter);
        DeviceInfo {
            kind: if adapter.is_some() { DeviceKind::Gpu } else { DeviceKind::Cpu },
            name: adapter.map_or(CpuProgram::instruction_set(self.cpu), |adapter| &adapter.name).to_owned(),
            api: adapter.map(|adapter| adapter.api.to_owned()),
            software: adapter.is_some_and(|adapter| adapter.software),
            threads: self.threads(),
            shader_launches: self.gpu.as_ref().map_or(0, |gpu| gpu.counts().launches),
            reason: self.reason.clone(),
            failure: self.failure.clone(),
        }
    }

    /// Lets other workers share the processor's work, where there are no threads.
    pub fn with_helpers(self, helpers: impl Helpers + 'static) -> Self {
        Self { crew: Some(Crew::new(Box::new(helpers)).into()), ..self }
    }

    /// Its processor and its helpers.
    pub(crate) fn without_gpu(&self) -> Self {
        Self { crew: self.crew.clone(), ..Self::cpu(self.cpu) }
    }

    /// Its threads, or its helpers where it has more of those.
    pub(crate) fn threads(&self) -> usize {
        self.cpu.threads().max(self.crew.as_deref().map_or(0, Crew::count))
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

    /// Runs a job, and runs it again on the CPU if the GPU fails under it, so that a report is one device's. Likewise,
    /// it runs again alone if a helper stops.
    pub(crate) async fn with_fallback<T>(
        &mut self,
        mut job: impl AsyncFnMut(&Self) -> Result<T, Error>,
    ) -> Result<T, Error> {
        loop {
            let helpers = self.crew.as_deref().map(Crew::count);
            match job(self).await {
                Err(Error::Input(_)) if self.crew.as_deref().map(Crew::count) != helpers => {}
                Err(Error::Gpu(failure)) if self.falls_back && self.gpu.is_some() => {
                    (self.gpu, self.failure, self.id) = (None, Some(failure.to_string()), next_id());
                    self.reason = None;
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

    /// How many samples make a batch: some tens of milliseconds of work, in bounded memory even if every slot is read.
    pub(crate) fn batch(&self, program: &Program) -> usize {
        self.batch_holding(program, program.values_per_sample())
    }

    /// As [`Device::batch`], for a caller that reads no more than the outputs.
    pub(crate) fn batch_for_outputs(&self, program: &Program) -> usize {
        let size = |&slot: &SlotId| program.slots()[slot].shape.size();
        // Outputs become f64, of which a comparison holds several.
        self.batch_holding(program, size(&0) + 8 * program.outputs().iter().map(size).sum::<usize>())
    }

    fn batch_holding(&self, program: &Program, values: usize) -> usize {
        // A GPU gets a few submissions' worth, so that one is always under way.
        let work =
            self.gpu.as_ref().map_or((1 << 28) * self.threads() as u64, |gpu| 4 * gpu.work_per_submission());
        // With one sample each, threads would spend much of their time waiting for the slowest.
        let each = program.work_per_sample().max(1);
        let by_work = (work / each).max((4 * work / each).min(4 * self.threads() as u64));
        let samples = by_work.min((1 << 24) / values as u64) as usize;
        (samples / self.threads()).max(1) * self.threads()
    }

    pub(crate) fn load(&self, program: Program) -> Result<Runner<'_>, GpuError> {
        Ok(match &self.gpu {
            Some(gpu) => Runner::Gpu(gpu, GpuProgram::new(gpu, program)?),
            None => Runner::Cpu(CpuProgram::new(program, self.cpu), self.crew.as_deref().map(Crew::share)),
        })
    }
}
