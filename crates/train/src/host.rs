//! What a process can tell of the machine that it runs on.

use std::fs;

use clipscope_experiment::Machine;
use serde::{Deserialize, Serialize};
use sysinfo::{CpuRefreshKind, MemoryRefreshKind, RefreshKind, System};

/// One process's share of a machine.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Host {
    /// This is equal for processes that share a kernel, whatever their containers call it.
    pub(crate) id: String,
    /// This is equal for processes that a launcher has bound to the same cores, or to none.
    pub(crate) binding: String,
    /// Only the cores of that binding are counted.
    pub(crate) machine: Machine,
}

impl Host {
    pub(crate) fn this() -> Self {
        let system = System::new_with_specifics(RefreshKind::nothing().with_cpu(CpuRefreshKind::nothing()));
        Self {
            id: fs::read_to_string("/proc/sys/kernel/random/boot_id")
                .ok()
                .or_else(System::host_name)
                .unwrap_or_default(),
            binding: own_figure("status", "Cpus_allowed_list:").unwrap_or_default(),
            machine: Machine {
                processor: system
                    .cpus()
                    .first()
                    .map_or(std::env::consts::ARCH, |cpu| cpu.brand())
                    .trim()
                    .to_owned(),
                cores: std::thread::available_parallelism().map_or(1, usize::from),
                system: std::env::consts::OS.to_owned(),
            },
        }
    }
}

/// The machine's memory in bytes, or the container's if that has a limit.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Memory {
    /// This includes swap.
    pub(crate) total: u64,
    /// What is free now, without swap, and within any `ulimit -v`.
    pub(crate) available: u64,
}

/// Returns `None` where the system does not tell.
pub(crate) fn memory() -> Option<Memory> {
    let system =
        System::new_with_specifics(RefreshKind::nothing().with_memory(MemoryRefreshKind::everything()));
    let limits = system.cgroup_limits().map(|limits| (limits.total_memory, limits.rss));
    let (total, resident) = limits.unwrap_or((system.total_memory(), 0));
    let number = |file, name| own_figure(file, name)?.parse::<u64>().ok();
    let addresses = number("limits", "Max address space").zip(number("status", "VmSize:"));
    let addresses = addresses.map_or(u64::MAX, |(limit, kibibytes)| limit.saturating_sub(kibibytes << 10));
    let available = system.available_memory().min(total.saturating_sub(resident)).min(addresses);
    (total > 0).then(|| Memory { total: total + system.total_swap(), available })
}

/// The first word after `name` in one of Linux's files about this process.
fn own_figure(file: &str, name: &str) -> Option<String> {
    let text = fs::read_to_string(format!("/proc/self/{file}")).ok()?;
    Some(text.lines().find_map(|line| line.strip_prefix(name))?.split_whitespace().next()?.to_owned())
}
