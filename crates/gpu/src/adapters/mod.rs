//! A machine's adapters, and those that this process may use.

mod grant;

use std::fs;

use wgpu::DeviceType;

use crate::GpuError;

/// The kinds of adapter, the most capable first.
const KINDS: [DeviceType; 5] = [
    DeviceType::DiscreteGpu,
    DeviceType::IntegratedGpu,
    DeviceType::VirtualGpu,
    DeviceType::Other,
    DeviceType::Cpu,
];
const NVIDIA: u32 = 0x10de;

/// One of the machine's adapters.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Listed {
    /// Adapters are numbered by their kind and then along the PCI bus, as `nvidia-smi` numbers them.
    pub number: usize,
    pub name: String,
    pub kind: DeviceType,
    /// Its address on the PCI bus. It is empty where the driver does not tell.
    pub bus: String,
    /// Its place among those of its kind, in the driver's order.
    pub nth_of_kind: usize,
    is_nvidia: bool,
    uuid: Option<String>,
}

impl Listed {
    pub fn is_software(&self) -> bool {
        self.kind == DeviceType::Cpu
    }
}

/// The adapters of a machine.
pub struct Adapters(Vec<(Listed, wgpu::Adapter)>);

impl Adapters {
    /// A GPU that two APIs offer is listed for the first alone, and a software adapter only if there is no other.
    pub async fn find() -> Self {
        Self::of(&crate::instance::instance()).await
    }

    pub(crate) async fn of(instance: &wgpu::Instance) -> Self {
        let all = instance.enumerate_adapters(wgpu::Backends::PRIMARY).await;
        let mut all = Vec::from_iter(all.into_iter().map(|adapter| (adapter.get_info(), adapter)));
        let rank = |kind: DeviceType| KINDS.iter().position(|&it| it == kind);
        if let Some(best) = all.iter().map(|it| it.0.clone()).min_by_key(|info| rank(info.device_type)) {
            let is_wanted = |kind: DeviceType| kind != DeviceType::Cpu || kind == best.device_type;
            all.retain(|(info, _)| info.backend == best.backend && is_wanted(info.device_type));
        }
        let mut listed = Vec::from_iter(all.iter().enumerate().map(|(nth, (info, adapter))| {
            let listed = Listed {
                number: 0,
                name: info.name.clone(),
                kind: info.device_type,
                bus: info.device_pci_bus_id.clone(),
                nth_of_kind: all[..nth]
                    .iter()
                    .filter(|other| other.0.device_type == info.device_type)
                    .count(),
                is_nvidia: info.vendor == NVIDIA,
                uuid: uuid_at(&info.device_pci_bus_id),
            };
            (listed, adapter.clone())
        }));
        listed.sort_by_key(|(it, _)| (rank(it.kind), it.bus.clone()));
        listed.iter_mut().enumerate().for_each(|(number, it)| it.0.number = number);
        Self(listed)
    }

    pub fn all(&self) -> Vec<Listed> {
        self.0.iter().map(|it| it.0.clone()).collect()
    }

    /// Those with these numbers. Without any, they are those that `CUDA_VISIBLE_DEVICES` or Slurm has granted, or else all
    /// of the most capable kind. It gives at least one, and none that lies outside a grant.
    pub fn choose(&self, numbers: &[usize]) -> Result<Vec<Listed>, GpuError> {
        grant::choose(&self.all(), numbers, |name| std::env::var(name).ok())
    }

    pub(crate) fn get(mut self, number: usize) -> wgpu::Adapter {
        self.0.swap_remove(number).1
    }
}

/// NVIDIA's driver for Linux tells it, and wgpu does not.
fn uuid_at(bus: &str) -> Option<String> {
    let text = fs::read_to_string(format!("/proc/driver/nvidia/gpus/{bus}/information")).ok()?;
    Some(text.lines().find_map(|line| line.strip_prefix("GPU UUID:"))?.trim().to_owned())
}
