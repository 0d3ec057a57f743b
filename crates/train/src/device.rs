//! What one worker computes on.

use std::rc::Rc;

use burn_backend::tensor::Device as BurnDevice;
use burn_flex::FlexDevice;
use clipscope_experiment::{DeviceChoice, DeviceInfo};
use clipscope_model::{Network, Plan};
use clipscope_quant::Cpu;

#[cfg(feature = "gpu")]
use crate::kernels::{Adapter, GpuKernels};
use crate::{
    Run, TrainError,
    exchange::{Exchange, Residuals},
    kernels::{CpuKernels, Kernels},
    learner::{Learn, Learner},
    net::{Differentiate, Planned},
    optimizer::Optimizer,
};

/// The CPU or one GPU. The CPU has no threads of its own, and uses the rayon pool that it is called in.
#[derive(Clone, Debug)]
pub(crate) struct Device {
    pub(crate) info: DeviceInfo,
    #[cfg(feature = "gpu")]
    adapter: Option<Adapter>,
}

impl Device {
    pub(crate) fn cpu(reason: Option<String>) -> Self {
        Self {
            info: DeviceInfo { reason, ..clipscope_engine::Device::cpu(Cpu::Simd).info() },
            #[cfg(feature = "gpu")]
            adapter: None,
        }
    }

    /// Lists the devices that this process can choose from, of which there is at least one. [`DeviceChoice::Auto`]
    /// passes over a software adapter, and [`DeviceChoice::Gpu`] does not fall back.
    #[cfg(feature = "gpu")]
    pub(crate) fn all(choice: DeviceChoice, gpus: &[usize]) -> Result<Vec<Self>, TrainError> {
        // Days on the CPU are no stand-in for GPUs that were granted.
        if choice == DeviceChoice::Auto {
            Adapter::check_grant(gpus)?;
        }
        let found = pollster::block_on(clipscope_engine::Device::open_among(choice, gpus))?.info();
        if found.kind == clipscope_experiment::DeviceKind::Cpu {
            return Ok(vec![Self::cpu(found.reason.or(found.failure))]);
        }
        let device = |adapter: Adapter| Self {
            info: DeviceInfo { name: adapter.name.clone(), software: adapter.is_software, ..found.clone() },
            adapter: Some(adapter),
        };
        Ok(Adapter::all(gpus)?.into_iter().map(device).collect())
    }

    /// Without the `gpu` feature there is only the CPU.
    #[cfg(not(feature = "gpu"))]
    pub(crate) fn all(choice: DeviceChoice, gpus: &[usize]) -> Result<Vec<Self>, TrainError> {
        if choice == DeviceChoice::Gpu || choice == DeviceChoice::Auto && !gpus.is_empty() {
            let message = "this build trains only on the CPU. Install it again with `--features train-gpu`";
            return Err(TrainError::Input(message.into()));
        }
        Ok(vec![Self::cpu(
            (choice == DeviceChoice::Auto).then(|| "this build lacks the train-gpu feature".into()),
        )])
    }

    /// Tells a machine's adapters apart, even for processes that each see only their own.
    pub(crate) fn adapter_id(&self) -> Option<String> {
        #[cfg(feature = "gpu")]
        if let Some(adapter) = &self.adapter {
            return Some(adapter.id.clone());
        }
        None
    }

    /// The same device, for inference.
    pub(crate) async fn for_scoring(&self) -> Result<clipscope_engine::Device, clipscope_engine::Error> {
        #[cfg(feature = "gpu")]
        if let Some(adapter) = &self.adapter {
            return clipscope_engine::Device::open_among(DeviceChoice::Auto, &[adapter.number]).await;
        }
        clipscope_engine::Device::open(DeviceChoice::Cpu).await
    }

    /// See [`Planned::new`].
    pub(crate) fn planned(
        &self,
        network: &Network,
        plan: &Plan,
        given: &[usize],
        nodes: &[usize],
    ) -> Result<Box<dyn Differentiate>, TrainError> {
        #[cfg(feature = "gpu")]
        if let Some(adapter) = &self.adapter {
            return Ok(Box::new(Planned::<GpuKernels>::new(network, plan, given, nodes, &adapter.open()?)));
        }
        Ok(Box::new(Planned::<CpuKernels>::new(network, plan, given, nodes, &FlexDevice)))
    }

    pub(crate) fn learner(&self, run: &Run, exchange: Rc<Exchange>) -> Result<Box<dyn Learn>, TrainError> {
        #[cfg(feature = "gpu")]
        if let Some(adapter) = &self.adapter {
            return learner::<GpuKernels>(run, &adapter.open()?, exchange);
        }
        learner::<CpuKernels>(run, &FlexDevice, exchange)
    }
}

fn learner<K: Kernels>(
    run: &Run,
    device: &BurnDevice<K::Backend>,
    exchange: Rc<Exchange>,
) -> Result<Box<dyn Learn>, TrainError> {
    let (report, net) = (run.report(), run.task.net::<K>(run.report(), device)?);
    let optimizer = Optimizer::new(&report.recipe, report.steps, &net.parameters, &run.momentum);
    exchange.residuals.replace(Residuals::restored(&exchange.group, &net.parameters, &run.momentum));
    Ok(Box::new(Learner::new(net, optimizer, exchange)))
}
