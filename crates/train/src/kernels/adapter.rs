//! The adapters that Burn can train on.

use std::sync::{Mutex, PoisonError};

use burn_wgpu::{
    RuntimeOptions, WgpuDevice,
    graphics::AutoGraphicsApi,
    wgpu::{self, DeviceType},
};
use clipscope_model::Note;
use cubecl::{Device, wgpu::WgpuDeviceKind};

use crate::TrainError;

/// The kinds of adapter, the most capable first.
const KINDS: [DeviceType; 5] = [
    DeviceType::DiscreteGpu,
    DeviceType::IntegratedGpu,
    DeviceType::VirtualGpu,
    DeviceType::Other,
    DeviceType::Cpu,
];

#[derive(Clone, Debug)]
pub(crate) struct Adapter {
    pub(crate) name: String,
    /// Its place on the PCI bus, where that is known.
    pub(crate) id: String,
    pub(crate) is_software: bool,
    device: WgpuDevice,
}

impl Adapter {
    /// The machine's adapters of the most capable kind that it has. There is at least one.
    pub(crate) fn all() -> Result<Vec<Self>, TrainError> {
        let instance = wgpu::Instance::new(wgpu::InstanceDescriptor::new_without_display_handle());
        let found = pollster::block_on(instance.enumerate_adapters(wgpu::Backends::PRIMARY));
        let found: Vec<_> = found.iter().map(wgpu::Adapter::get_info).collect();
        let best = KINDS.iter().find_map(|&kind| found.iter().find(|info| info.device_type == kind));
        let best = best.ok_or_else(|| cannot_train(&"there is no adapter"))?;
        let alike =
            found.iter().filter(|info| (info.device_type, info.backend) == (best.device_type, best.backend));
        let adapter = |(nth, info): (usize, &wgpu::AdapterInfo)| Self {
            name: info.name.clone(),
            id: Some(info.device_pci_bus_id.clone()).filter(|id| !id.is_empty()).unwrap_or(nth.to_string()),
            is_software: info.device_type == DeviceType::Cpu,
            device: WgpuDevice::new(match info.device_type {
                DeviceType::DiscreteGpu => WgpuDeviceKind::DiscreteGpu(nth),
                DeviceType::IntegratedGpu => WgpuDeviceKind::IntegratedGpu(nth),
                DeviceType::VirtualGpu => WgpuDeviceKind::VirtualGpu(nth),
                DeviceType::Other => WgpuDeviceKind::Other(nth),
                DeviceType::Cpu => WgpuDeviceKind::Cpu,
            }),
        };
        Ok(alike.enumerate().map(adapter).collect())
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
