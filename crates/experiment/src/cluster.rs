//! What a run ran on.

use std::fmt;

use clipscope_model::Note;
use clipscope_quant::keyword_enum;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::numbers::plural;

keyword_enum! {
    #[non_exhaustive]
    pub enum DeviceKind {
        Cpu = "cpu",
        Gpu = "gpu",
    }
}

/// What computed a report.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct DeviceInfo {
    pub kind: DeviceKind,
    /// This names the instruction set or the adapter.
    pub name: String,
    /// This names the graphics API, and is absent on the CPU.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub api: Option<String>,
    /// This is true of an adapter that runs shaders on the processor. Its speed says nothing about a GPU's.
    pub software: bool,
    pub threads: usize,
    /// Launches are counted from when the device was opened.
    pub shader_launches: u64,
    /// This says why the device was chosen, where it is not the obvious one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// The GPU's failure, if the CPU took over from it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub failure: Option<String>,
}

impl fmt::Display for DeviceInfo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.api {
            Some(api) if self.software => write!(f, "{} ({api}, software adapter)", self.name),
            Some(api) => write!(f, "{} ({api})", self.name),
            None if self.threads > 1 => write!(f, "CPU ({}, {} threads)", self.name, self.threads),
            None => write!(f, "CPU ({})", self.name),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Machine {
    pub processor: String,
    /// This counts only the cores that the run may use.
    pub cores: usize,
    pub system: String,
}

keyword_enum! {
    /// What carries the workers' messages.
    #[non_exhaustive]
    pub enum Transport {
        /// The workers share the memory of one process.
        Threads = "threads",
        Mpi = "mpi",
    }
}

/// The workers of a run, and what joins them.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Cluster {
    pub transport: Transport,
    /// The MPI library, and any network that it was told to use.
    pub library: Option<String>,
    /// Containers and network namespaces on one kernel count as one.
    pub machines: Vec<Machine>,
    /// The workers are in the order of their ranks.
    pub workers: Vec<Placement>,
}

/// Where one worker ran.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Placement {
    /// An index into `machines`.
    pub machine: usize,
    /// Adapters are numbered across all machines. Workers that share an adapter have the same number.
    pub adapter: Option<usize>,
    pub device: DeviceInfo,
}

impl Placement {
    fn is_on_gpu(&self) -> bool {
        self.device.kind == DeviceKind::Gpu && !self.device.software
    }
}

impl Cluster {
    /// Counts the GPUs, leaving out software adapters.
    fn gpus(&self) -> usize {
        let on_gpus = self.workers.iter().filter(|worker| worker.is_on_gpu());
        on_gpus.map(|worker| worker.adapter).collect::<std::collections::HashSet<_>>().len()
    }

    /// Returns words such as `CPU workers`.
    pub fn kind_of_workers(&self) -> &'static str {
        match self.workers.iter().filter(|worker| worker.is_on_gpu()).count() {
            0 => "CPU workers",
            on_gpus if on_gpus < self.workers.len() => "CPU and GPU workers",
            on_gpus if on_gpus == self.gpus() => "GPUs",
            _ => "workers sharing GPUs",
        }
    }

    pub(crate) fn is_crowded(&self) -> bool {
        !self.warnings().is_empty()
    }

    /// Warns where the workers outnumber their cores or GPUs.
    pub fn warnings(&self) -> Vec<Note> {
        let crowded = self.machines.iter().enumerate().find_map(|(nth, machine)| {
            let here = self.workers.iter().filter(|worker| worker.machine == nth && !worker.is_on_gpu());
            let workers = here.clone().count();
            let threads = here.map(|worker| worker.device.threads).fold(0, usize::saturating_add);
            let of_threads =
                if threads > workers { format!(" with {threads} threads in all") } else { String::new() };
            (workers > 1 && threads > machine.cores)
                .then(|| format!("{workers} CPU workers{of_threads} share {}", plural(machine.cores, "core")))
        });
        let on_gpus = self.workers.iter().filter(|worker| worker.is_on_gpu()).count();
        let shared = (on_gpus > self.gpus())
            .then(|| format!("{on_gpus} workers share {}", plural(self.gpus(), "GPU")));
        let warning = |what: String| {
            Note::warning(format!("{what}, so their times do not show how more devices would scale"))
        };
        crowded.into_iter().chain(shared).map(warning).collect()
    }

    /// Names the transport, as in `MPI (Open MPI v4.1.4)`.
    pub fn carrier(&self) -> String {
        self.library.as_ref().map_or(self.transport.to_string(), |library| format!("MPI ({library})"))
    }
}

/// Prints the cluster's devices, its transport and its cores.
impl fmt::Display for Cluster {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let distinct = |mut names: Vec<String>| {
            names.sort();
            names.dedup();
            names.join(" and ")
        };
        let devices = distinct(self.workers.iter().map(|worker| worker.device.to_string()).collect());
        let gpus = if self.gpus() > 0 { format!("{} × ", self.gpus()) } else { String::new() };
        write!(f, "{} on {gpus}{devices}", plural(self.workers.len(), "worker"))?;
        if self.workers.len() > 1 {
            write!(f, ", joined by {}", self.carrier())?;
        }
        let cores = self.machines.iter().map(|machine| machine.cores).fold(0, usize::saturating_add);
        let processors = distinct(self.machines.iter().map(|machine| machine.processor.clone()).collect());
        write!(
            f,
            ", in {} with {} of {processors}",
            plural(self.machines.len(), "machine"),
            plural(cores, "core")
        )
    }
}
