//! The adapters that Burn can train on.

use std::sync::{Mutex, PoisonError};

use burn_wgpu::{RuntimeOptions, WgpuDevice, graphics::AutoGraphicsApi, wgpu::DeviceType};
use clipscope_engine::Error;
use clipscope_gpu::{Adapters, GpuError, Listed};
use clipscope_model::Note;
use cubecl::{Device, wgpu::WgpuDeviceKind};

use crate::TrainError;

#[derive(Clone, Debug)]
pub(crate) struct Adapter {
    pub(crate) number: usize,
    pub(crate) name: String,
    /// Its place on the PCI bus, where that is known.
    pub(crate) id: String,
    pub(crate) is_software: bool,
    device: WgpuDevice,
}

impl Adapter {
    /// Those with these numbers, or else those that this process was granted. There is at least one.
    pub(crate) fn all(gpus: &[usize]) -> Result<Vec<Self>, TrainError> {
        let adapter = |it: Listed| Self {
            number: it.number,
            id: Some(it.bus.clone()).filter(|id| !id.is_empty()).unwrap_or(it.number.to_string()),
            is_software: it.is_software(),
            device: WgpuDevice::new(match it.kind {
                DeviceType::DiscreteGpu => WgpuDeviceKind::DiscreteGpu(it.nth_of_kind),
                DeviceType::IntegratedGpu => WgpuDeviceKind::IntegratedGpu(it.nth_of_kind),
                DeviceType::VirtualGpu => WgpuDeviceKind::VirtualGpu(it.nth_of_kind),
                DeviceType::Other => WgpuDeviceKind::Other(it.nth_of_kind),
                DeviceType::Cpu => WgpuDeviceKind::Cpu,
            }),
            name: it.name,
        };
        let chosen = pollster::block_on(Adapters::find()).choose(gpus);
        Ok(chosen.map_err(|error| Error::about_gpus(&error))?.into_iter().map(adapter).collect())
    }

    /// Asks if there are real GPUs, and it cannot be told which of them were granted.
    pub(crate) fn check_grant(gpus: &[usize]) -> Result<(), TrainError> {
        let adapters = pollster::block_on(Adapters::find());
        match adapters.choose(gpus) {
            Err(error @ GpuError::UnmatchedGrant { .. }) if !adapters.all()[0].is_software() => {
                Err(Error::about_gpus(&error).into())
            }
            _ => Ok(()),
        }
    }

    /// Burn keeps a device for the life of the process, and refuses to open it twice.
    pub(crate) fn open(&self) -> Result<Device, TrainError> {
        static OPENED: Mutex<Vec<WgpuDevice>> = Mutex::new(Vec::new());
        let mut opened = OPENED.lock().unwrap_or_else(PoisonError::into_inner);
        if !opened.contains(&self.device) {
            burn_wgpu::try_init_setup::<AutoGraphicsApi>(&self.device, RuntimeOptions::default())
                .map_err(|error| cannot_train(&error))?;
            opened.push(self.device.clone());
        }
        Ok(Device::Wgpu(self.device.clone()))
    }
}

fn cannot_train(cause: &dyn std::fmt::Display) -> TrainError {
    TrainError::asking(
        format!("the GPU cannot train ({cause})"),
        [Note::advice("Use the CPU").set("device", "cpu")],
    )
}
