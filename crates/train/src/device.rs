//! Where a run trains, and what it records of the machine.

use burn_backend::tensor::Device as BurnDevice;
use burn_flex::FlexDevice;
use clipscope_experiment::{DeviceChoice, DeviceInfo, Machine, TrainReport};
use clipscope_formats::Checkpoint;
use clipscope_model::ModelError;
use clipscope_quant::Cpu;
use sysinfo::{CpuRefreshKind, MemoryRefreshKind, RefreshKind, System};

#[cfg(feature = "gpu")]
use crate::kernels::GpuKernels;
use crate::{
    TrainError,
    kernels::{CpuKernels, Kernels},
    learner::{Learn, Learner},
    net::Net,
};

/// The CPU uses rayon's global pool.
#[derive(Clone, Debug)]
pub struct Device {
    info: DeviceInfo,
    #[cfg(feature = "gpu")]
    gpu: Option<cubecl::Device>,
}

impl Device {
    fn cpu(reason: Option<String>) -> Self {
        Self {
            info: DeviceInfo { reason, ..clipscope_engine::Device::cpu(Cpu::Simd).info() },
            #[cfg(feature = "gpu")]
            gpu: None,
        }
    }

    /// [`DeviceChoice::Auto`] passes over a software adapter, and [`DeviceChoice::Gpu`] does not fall back.
    #[cfg(feature = "gpu")]
    pub fn open(choice: DeviceChoice) -> Result<Self, TrainError> {
        let found = pollster::block_on(clipscope_engine::Device::open(choice))?;
        if found.gpu().is_none() {
            return Ok(Self::cpu(found.info().reason));
        }
        let (gpu, adapter) = GpuKernels::open()?;
        let (name, software) = (adapter.name, adapter.device_type == burn_wgpu::wgpu::DeviceType::Cpu);
        Ok(Self { info: DeviceInfo { name, software, ..found.info() }, gpu: Some(gpu) })
    }

    /// Without the `gpu` feature there is only the CPU.
    #[cfg(not(feature = "gpu"))]
    pub fn open(choice: DeviceChoice) -> Result<Self, TrainError> {
        if choice == DeviceChoice::Gpu {
            let message = "this build trains only on the CPU. Install it again with `--features train-gpu`";
            return Err(TrainError::Input(message.into()));
        }
        Ok(Self::cpu((choice == DeviceChoice::Auto).then(|| "this build lacks the train-gpu feature".into())))
    }

    pub fn info(&self) -> &DeviceInfo {
        &self.info
    }

    pub(crate) fn learner(
        &self,
        from: &Checkpoint,
        report: &TrainReport,
    ) -> Result<Box<dyn Learn>, ModelError> {
        #[cfg(feature = "gpu")]
        if let Some(gpu) = &self.gpu {
            return learner::<GpuKernels>(from, report, gpu.clone());
        }
        learner::<CpuKernels>(from, report, FlexDevice)
    }
}

fn learner<K: Kernels>(
    from: &Checkpoint,
    report: &TrainReport,
    device: BurnDevice<K::Backend>,
) -> Result<Box<dyn Learn>, ModelError> {
    let net = Net::<K>::new(&from.model.graph, report.quantization.as_ref(), report.recipe.dropout, &device)?;
    Ok(Box::new(Learner::new(net, &report.recipe, &from.momentum, device)))
}

pub(crate) fn machine() -> Machine {
    let system = System::new_with_specifics(RefreshKind::nothing().with_cpu(CpuRefreshKind::nothing()));
    Machine {
        processor: system.cpus().first().map_or(std::env::consts::ARCH, |cpu| cpu.brand()).trim().to_owned(),
        cores: std::thread::available_parallelism().map_or(1, usize::from),
        system: std::env::consts::OS.to_owned(),
    }
}

/// In bytes, with swap. `None` where the system does not tell.
pub(crate) fn memory() -> Option<u64> {
    let system =
        System::new_with_specifics(RefreshKind::nothing().with_memory(MemoryRefreshKind::everything()));
    let memory = system.cgroup_limits().map_or(system.total_memory(), |limits| limits.total_memory);
    (memory > 0).then(|| memory + system.total_swap())
}
