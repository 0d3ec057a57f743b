//! Workers as the processes of an MPI job.

mod channel;
mod heartbeat;

use std::{env, thread, time::Duration};

use mpi::{
    Threading,
    environment::Universe,
    topology::{Color, SimpleCommunicator},
    traits::Communicator,
};

use self::{channel::Channel, heartbeat::Heartbeat};
use crate::{Group, Shard};

/// MPI as this process has initialized it. Dropping it waits for the other processes and finalizes MPI.
pub(crate) struct Runtime {
    /// Fields drop in order, so the heartbeat stops before MPI is finalized.
    _heartbeat: Heartbeat,
    universe: Universe,
}

impl Runtime {
    /// Starts MPI. Returns `None` if the library cannot be called from several threads.
    pub(crate) fn join(patience: Duration, on_silence: fn(usize, Duration) -> !) -> Option<Self> {
        let started = mpi::initialize_with_threading(Threading::Multiple);
        let (universe, _) = started.filter(|started| started.1 == Threading::Multiple)?;
        let (world, rank) = (universe.world(), universe.world().rank() as usize);
        let heartbeat =
            Heartbeat::start(Channel(world.duplicate()), patience, move || on_silence(rank, patience));
        Some(Self { _heartbeat: heartbeat, universe })
    }

    pub(crate) fn size(&self) -> usize {
        self.universe.world().size() as usize
    }

    /// Makes a group of the first `workers` processes. The others must call it too, and get `None`.
    pub(crate) fn group(&self, workers: usize) -> Option<Group> {
        let (world, rank) = (self.universe.world(), self.universe.world().rank() as usize);
        let members =
            world.split_by_color(if rank < workers { Color::with_value(0) } else { Color::undefined() })?;
        let second = Channel(members.duplicate());
        Some(Group::new(Shard { rank, workers }, [Box::new(Channel(members)), Box::new(second)]))
    }
}

/// The others would wait for ever for a process that has panicked, since it still has a heartbeat.
impl Drop for Runtime {
    fn drop(&mut self) {
        if thread::panicking() {
            abort(1);
        }
    }
}

pub(crate) fn abort(code: u8) -> ! {
    SimpleCommunicator::world().abort(code.into())
}

/// Describes the library and its chosen network, such as `Open MPI v4.1.4, btl tcp,self`.
pub(crate) fn library() -> String {
    let version = mpi::environment::library_version().unwrap_or_default();
    let name = version.split([',', '\n', '\0']).next().unwrap_or_default().trim().to_owned();
    let chosen =
        ["pml", "btl"].map(|layer| Some(format!("{layer} {}", env::var(format!("OMPI_MCA_{layer}")).ok()?)));
    [name].into_iter().chain(chosen.into_iter().flatten()).collect::<Vec<_>>().join(", ")
}
