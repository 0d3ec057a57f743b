//! Joining the other processes of a job, if there are any, and leaving it.

use std::{
    collections::BTreeMap,
    num::NonZeroUsize,
    process::{self, ExitCode},
    time::Duration,
};

use anyhow::{Result, bail};
use clap::{Args, CommandFactory};
use clipscope_dist::{Group, World};
use clipscope_experiment::DeviceChoice;
use clipscope_train::{Hardware, Resources};

use super::size;
use crate::{inputs, options::DeviceFlag};

/// These flags may differ between the processes of a job. The data is compared by its contents.
const OWN_FLAGS: [&str; 10] =
    ["data", "init", "device", "gpus", "threads", "out", "report", "csv", "json", "file"];

/// What does not belong to a run's settings.
#[derive(Args)]
#[command(next_help_heading = "Machine")]
pub(super) struct Machine {
    #[command(flatten)]
    device: DeviceFlag,
    /// For each worker. [default: the workers share out the cores]
    #[arg(long, value_name = "N", value_parser = inputs::count)]
    threads: Option<NonZeroUsize>,
    /// Gradients are averaged in buckets of this size. [default: 25MiB]
    #[arg(long, value_name = "BYTES", value_parser = size::bytes)]
    bucket_size: Option<usize>,
    /// The first is small, so that it starts early. [default: 1MiB, or --bucket-size if that is less]
    #[arg(long, value_name = "BYTES", value_parser = size::bytes)]
    first_bucket_size: Option<usize>,
    #[command(flatten)]
    patience: Patience,
}

#[derive(Args)]
pub(super) struct Patience {
    /// Under MPI, end the job when a process has been silent for this long.
    #[arg(long, default_value = "20", value_name = "SECONDS", value_parser = clap::value_parser!(u64).range(2..))]
    worker_timeout: u64,
}

impl Machine {
    pub(super) fn launch(&self, work: impl FnOnce(&Hardware) -> Result<ExitCode>) -> Result<ExitCode> {
        let mut resources =
            Resources::on(self.device.choice).with_buckets(self.bucket_size, self.first_bucket_size);
        (resources.threads, resources.gpus) = (self.threads, self.device.gpus.clone());
        self.patience.launch(resources, work)
    }
}

impl Patience {
    pub(super) fn launch_on_cpu(&self, work: impl FnOnce(&Hardware) -> Result<ExitCode>) -> Result<ExitCode> {
        self.launch(Resources::on(DeviceChoice::Cpu), work)
    }

    /// An error in any process ends them all, since the others may be waiting for it.
    fn launch(
        &self,
        resources: Resources,
        work: impl FnOnce(&Hardware) -> Result<ExitCode>,
    ) -> Result<ExitCode> {
        #[cfg(all(target_os = "linux", target_env = "gnu"))]
        keep_freed_memory();
        let world = World::join(Duration::from_secs(self.worker_timeout), on_silence)?;
        let rank = world.processes().shard().rank;
        let outcome = check_same_flags(world.processes()).and_then(|()| {
            // The global pool serves the work before training. Each worker has a pool of its own.
            rayon::ThreadPoolBuilder::new()
                .num_threads(resources.threads.map_or(0, usize::from))
                .build_global()?;
            work(&Hardware::open(&world, resources)?)
        });
        Ok(outcome.unwrap_or_else(|error| {
            let code =
                crate::complain(&if rank > 0 { error.context(format!("worker {rank}")) } else { error });
            world.abort(code);
            code.into()
        }))
    }
}

fn on_silence(rank: usize, patience: Duration) -> ! {
    say!(
        "error: worker {rank} has waited {} s for another, which has died or been cut off. A run keeps its last checkpoint: continue it with --resume",
        patience.as_secs()
    );
    process::exit(1)
}

/// Only the leader fails, so that there is one message. The others then wait for it to end the job.
fn check_same_flags(processes: &Group) -> Result<()> {
    let all = processes.exchange(&given_flags())?;
    for (rank, theirs) in all.iter().enumerate().filter(|_| processes.is_leader()) {
        if let Some(name) =
            all[0].keys().chain(theirs.keys()).find(|&name| all[0].get(name) != theirs.get(name))
        {
            let [ours, theirs] =
                [&all[0], theirs].map(|flags| flags.get(name).map_or("left out", String::as_str));
            bail!(
                "the workers were started with different settings: {} is {ours} on worker 0, but {theirs} on worker {rank}. Start all with the same command",
                name.trim_start()
            );
        }
    }
    Ok(processes.rest()?)
}

/// Lists by name what all processes must agree on. Leading spaces sort the version and the command first, as those
/// would explain any other difference.
fn given_flags() -> BTreeMap<String, String> {
    let (program, matches) = (crate::Command::command(), crate::Command::command().get_matches());
    let mut given = BTreeMap::from([("  the version".to_owned(), env!("CARGO_PKG_VERSION").to_owned())]);
    let Some((name, matches)) = matches.subcommand() else { return given };
    given.insert(" the command".into(), name.into());
    let flags = program.find_subcommand(name).into_iter().flat_map(|command| command.get_arguments());
    for flag in flags.filter(|flag| !OWN_FLAGS.contains(&flag.get_id().as_str())) {
        if let (Some(long), Ok(Some(values))) = (flag.get_long(), matches.try_get_raw(flag.get_id().as_str()))
        {
            given.insert(
                format!("--{long}"),
                values.map(|value| value.to_string_lossy()).collect::<Vec<_>>().join(","),
            );
        }
    }
    given
}

/// A step frees and takes again hundreds of megabytes. By default glibc hands them back each time, and a quarter of
/// the step then goes to page faults. Only its first arena can be told not to, so all threads use that.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
#[expect(unsafe_code, reason = "a binding: the allocator has no other setting")]
fn keep_freed_memory() {
    for (setting, value) in [(libc::M_MMAP_MAX, 0), (libc::M_TRIM_THRESHOLD, -1), (libc::M_ARENA_MAX, 1)] {
        // SAFETY: `mallopt` takes no pointers, and no other thread has started.
        unsafe { libc::mallopt(setting, value) };
    }
}

/// Hands back what [`keep_freed_memory`] has kept, for the other processes of this machine.
#[cfg_attr(all(target_os = "linux", target_env = "gnu"), expect(unsafe_code, reason = "a binding"))]
pub(super) fn release_freed_memory() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: `malloc_trim` takes no pointers, and locks the heap.
    unsafe {
        libc::malloc_trim(0)
    };
}
