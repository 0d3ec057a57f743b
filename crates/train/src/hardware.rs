//! Giving each worker its device and its threads, and starting it.

use std::{num::NonZeroUsize, rc::Rc, thread};

use clipscope_dist::{Group, GroupError, World};
use clipscope_experiment::{
    BucketSizes, Cluster, DeviceChoice, DeviceInfo, DeviceKind, Machine, Placement, Transport,
};
use clipscope_model::Note;

use crate::{TrainError, device::Device, host::Host};

/// Each thread has a channel to every other, so their cost grows with the square of this.
const MOST_THREAD_WORKERS: usize = 256;
const STACK_BYTES: usize = 8 << 20;

/// What the workers may use. It may differ when a run resumes.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Resources {
    pub device: DeviceChoice,
    /// The numbers of the GPUs that the workers take in turn. Without any, they are those that the process was granted.
    pub gpus: Vec<usize>,
    /// Each worker gets this many threads. Without it, the workers of a machine share out its cores.
    pub threads: Option<NonZeroUsize>,
    /// Gradients are averaged in buckets of these sizes.
    pub buckets: BucketSizes,
}

impl Resources {
    /// Uses this device, with the default threads and buckets.
    pub fn on(device: DeviceChoice) -> Self {
        Self { device, gpus: Vec::new(), threads: None, buckets: BucketSizes::default() }
    }

    /// Sets the sizes that are given. The first bucket is meant to start early, so by default it is never the larger.
    pub fn with_buckets(mut self, bucket_bytes: Option<usize>, first_bucket_bytes: Option<usize>) -> Self {
        let buckets = &mut self.buckets;
        buckets.bucket_bytes = bucket_bytes.unwrap_or(buckets.bucket_bytes);
        buckets.first_bucket_bytes =
            first_bucket_bytes.unwrap_or(buckets.first_bucket_bytes.min(buckets.bucket_bytes));
        self
    }
}

/// This process's part of a job. If it is the only one, its workers are threads. Otherwise each process is a worker,
/// and all of them must make the same calls.
pub struct Hardware<'a> {
    pub(crate) world: &'a World,
    pub(crate) resources: Resources,
    /// There is always at least one.
    devices: Vec<Device>,
    /// There is one for each process, by rank.
    hosts: Vec<Host>,
}

pub(crate) struct Worker {
    pub(crate) group: Rc<Group>,
    pub(crate) device: Device,
    pub(crate) cluster: Cluster,
    pub(crate) buckets: BucketSizes,
}

impl<'a> Hardware<'a> {
    /// Finds this process's devices. It waits until every process has called it.
    pub fn open(world: &'a World, resources: Resources) -> Result<Self, TrainError> {
        let devices = Device::all(resources.device, &resources.gpus)?;
        Ok(Self { world, resources, devices, hosts: world.processes().exchange(&Host::this())? })
    }

    /// The number of processes, if there are several.
    pub fn processes(&self) -> Option<usize> {
        Some(self.hosts.len()).filter(|&processes| processes > 1)
    }

    /// This process's place in the job, from 0.
    pub fn rank(&self) -> usize {
        self.world.processes().shard().rank
    }

    /// Whether this process has the first worker, which reads and writes the files.
    pub fn is_leader(&self) -> bool {
        self.world.processes().is_leader()
    }

    /// Every process calls it, so that the leader alone can refuse what all would.
    pub fn wait_for_leader(&self) -> Result<(), TrainError> {
        Ok(self.world.processes().rest()?)
    }

    /// How many workers can each have a process, a GPU or a core of their own.
    pub fn capacity(&self) -> usize {
        self.processes().unwrap_or(if self.is_on_cpu() {
            self.host().machine.cores
        } else {
            self.devices.len()
        })
    }

    /// Fails if this job cannot have so many workers.
    pub fn check_workers(&self, workers: usize) -> Result<(), TrainError> {
        Err(TrainError::Input(match self.processes() {
            Some(processes) if workers > processes => {
                format!("{workers} workers need as many processes, and this job has {processes}. Start more")
            }
            None if workers > MOST_THREAD_WORKERS => {
                format!(
                    "one process runs at most {MOST_THREAD_WORKERS} workers, not {workers}. For more, use MPI"
                )
            }
            _ => return Ok(()),
        }))
    }

    /// Whether the workers compute in the host's memory.
    pub(crate) fn is_on_cpu(&self) -> bool {
        self.device_info().kind == DeviceKind::Cpu || self.device_info().software
    }

    /// That of the first worker.
    pub(crate) fn device(&self) -> &Device {
        &self.devices[0]
    }

    pub(crate) fn device_info(&self) -> &DeviceInfo {
        &self.device().info
    }

    pub(crate) fn host(&self) -> &Host {
        &self.hosts[self.rank()]
    }

    /// How many of the first `workers` are on this machine.
    pub(crate) fn workers_here(&self, workers: usize) -> usize {
        self.hosts_of(workers).filter(|host| host.id == self.host().id).count()
    }

    /// Runs this process's workers, and returns the result of its first, if it has any. Each gets the threads that it
    /// would among `sharing` workers.
    pub(crate) fn each<T: Send>(
        &self,
        [workers, sharing]: [usize; 2],
        work: impl Fn(Worker) -> Result<T, TrainError> + Sync,
    ) -> Result<Option<T>, TrainError> {
        self.check_workers(sharing.max(workers))?;
        let (hosts, library) = (self.hosts_of(workers).collect::<Vec<_>>(), self.world.library());
        let (machines, buckets) = (self.machines(workers), self.resources.buckets);
        let start = |group: Group, device: Device| {
            let cluster = describe(&group, &device, &hosts, &machines, library.clone())?;
            work(Worker { group: Rc::new(group), device, cluster, buckets })
        };
        let mut outcomes: Vec<Result<T, TrainError>> = thread::scope(|scope| {
            let spawn = |group: Group| {
                let (device, start) = (self.device_of(group.shard().rank, sharing), &start);
                scope.spawn(move || pool(device.info.threads)?.install(|| start(group, device)))
            };
            let threads: Vec<_> = self.world.groups(workers).into_iter().map(spawn).collect();
            threads
                .into_iter()
                .map(|thread| thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
                .collect()
        });
        // When one worker fails the others lose it, and only its own error tells why.
        outcomes.sort_by_key(|outcome| match outcome {
            Err(TrainError::Group(GroupError::Lost)) => 1,
            Err(_) => 0,
            Ok(_) => 2,
        });
        outcomes.into_iter().next().transpose()
    }

    fn hosts_of(&self, workers: usize) -> impl Iterator<Item = &Host> {
        self.hosts.iter().cycle().take(workers)
    }

    /// The workers of a machine take its GPUs in turn.
    fn device_of(&self, rank: usize, sharing: usize) -> Device {
        let mut device = self.devices[self.workers_here(rank) % self.devices.len()].clone();
        let own_share = self.host().machine.cores
            / self.hosts_of(sharing).filter(|&host| host == self.host()).count().max(1);
        device.info.threads = self.resources.threads.map_or(own_share.max(1), usize::from);
        device
    }

    /// Lists the machines of the first `workers` with their ids. Processes may be bound to different cores of one
    /// machine, so its cores are added up over the bindings.
    fn machines(&self, workers: usize) -> Vec<(&str, Machine)> {
        let (mut bindings, mut machines) = (Vec::new(), Vec::<(&str, Machine)>::new());
        for host in self.hosts_of(workers) {
            let nth = place(
                &mut machines,
                |known| known.0 == host.id,
                (&host.id, Machine { cores: 0, ..host.machine.clone() }),
            );
            if !bindings.contains(&host) {
                bindings.push(host);
                machines[nth].1.cores += host.machine.cores;
            }
        }
        machines
    }
}

fn describe(
    group: &Group,
    own: &Device,
    hosts: &[&Host],
    machines: &[(&str, Machine)],
    library: Option<String>,
) -> Result<Cluster, GroupError> {
    let mut adapters = Vec::new();
    let placement = |((device, adapter), host): ((DeviceInfo, Option<String>), &&Host)| {
        let machine = machines.iter().position(|known| known.0 == host.id).unwrap_or_default();
        let adapter = adapter
            .map(|id| (machine, id))
            .map(|key| place(&mut adapters, |known| *known == key, key.clone()));
        Placement { machine, adapter, device }
    };
    Ok(Cluster {
        transport: if library.is_some() { Transport::Mpi } else { Transport::Threads },
        library,
        machines: machines.iter().map(|known| known.1.clone()).collect(),
        workers: group
            .exchange(&(own.info.clone(), own.adapter_id()))?
            .into_iter()
            .zip(hosts)
            .map(placement)
            .collect(),
    })
}

/// Returns the index of the wanted item, after adding `new` if there is none.
fn place<T>(items: &mut Vec<T>, is_wanted: impl Fn(&T) -> bool, new: T) -> usize {
    items.iter().position(is_wanted).unwrap_or_else(|| {
        items.push(new);
        items.len() - 1
    })
}

/// A worker runs on one of its pool's threads, so that no short kernel waits for another to wake.
fn pool(threads: usize) -> Result<rayon::ThreadPool, TrainError> {
    let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).stack_size(STACK_BYTES).build();
    pool.map_err(|error| {
        TrainError::asking(
            format!("cannot start {threads} threads ({error})"),
            [Note::advice("Ask for fewer").give("threads")],
        )
    })
}
