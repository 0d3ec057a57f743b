//! The whole job: this process alone, or all that `mpirun` or `srun` has started.

use std::{env, time::Duration};

use crate::Group;

/// `mpirun`, other MPI launchers and `srun` put the number of processes in these variables.
const SIZE_VARIABLES: [&str; 3] = ["OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS"];

/// This process is one of several, and cannot reach the others.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum JoinError {
    #[error(
        "{variable} says that this is one of {processes} processes, but this build has no MPI. Install it again with `--features mpi`, or unset {variable} to run alone"
    )]
    NotBuilt { variable: &'static str, processes: usize },
    #[error(
        "{variable} says that this is one of {processes} processes, but MPI found {found}. Start it with the mpirun of the Open MPI that it was built with, or with `srun --mpi=pmix`"
    )]
    Unconnected { variable: &'static str, processes: usize, found: usize },
    #[error(
        "this MPI library cannot be called from several threads. Use an Open MPI with MPI_THREAD_MULTIPLE"
    )]
    Unthreaded,
}

/// The processes of a job.
///
/// Dropping it waits for the other processes. One that has failed must call [`World::abort`] instead.
pub struct World {
    processes: Group,
    #[cfg(feature = "mpi")]
    runtime: Option<crate::mpi::Runtime>,
}

impl World {
    /// Makes a world of this process alone, whatever started it. Its workers are threads.
    pub fn alone() -> Self {
        Self {
            processes: Group::alone(),
            #[cfg(feature = "mpi")]
            runtime: None,
        }
    }

    /// Joins the processes that a launcher started with this one, or is alone if there are none.
    ///
    /// Call it once in a process. If another process is silent for `patience`, `on_silence` is called with this
    /// one's rank on another thread. It must end the process, whose other threads may wait for ever.
    pub fn join(patience: Duration, on_silence: fn(usize, Duration) -> !) -> Result<Self, JoinError> {
        match launched(|name| env::var(name).ok()) {
            Some((variable, size)) => Self::connect(variable, size, patience, on_silence),
            None => Ok(Self::alone()),
        }
    }

    /// The group that has one member in each process.
    pub fn processes(&self) -> &Group {
        &self.processes
    }

    /// Makes a group, and returns this process's members: all of them if it is alone, and otherwise one or none. Every
    /// process must call it, and there must be a process for each worker.
    pub fn groups(&self, workers: usize) -> Vec<Group> {
        #[cfg(feature = "mpi")]
        if let Some(runtime) = &self.runtime {
            return runtime.group(workers).into_iter().collect();
        }
        Group::of_threads(workers)
    }

    /// The MPI library and its choice of network, if the workers are processes.
    pub fn library(&self) -> Option<String> {
        #[cfg(feature = "mpi")]
        if self.runtime.is_some() {
            return Some(crate::mpi::library());
        }
        None
    }

    /// Ends every process with this exit code. Returns if this one is alone.
    #[cfg_attr(not(feature = "mpi"), expect(unused_variables, reason = "there is no other process"))]
    pub fn abort(&self, code: u8) {
        #[cfg(feature = "mpi")]
        if self.runtime.is_some() {
            crate::mpi::abort(code);
        }
    }

    #[cfg(feature = "mpi")]
    fn connect(
        variable: &'static str,
        size: usize,
        patience: Duration,
        on_silence: fn(usize, Duration) -> !,
    ) -> Result<Self, JoinError> {
        let runtime = crate::mpi::Runtime::join(patience, on_silence).ok_or(JoinError::Unthreaded)?;
        if runtime.size() != size {
            return Err(JoinError::Unconnected { variable, processes: size, found: runtime.size() });
        }
        Ok(Self {
            processes: runtime.group(size).expect("every process is a member"),
            runtime: Some(runtime),
        })
    }

    #[cfg(not(feature = "mpi"))]
    fn connect(
        variable: &'static str,
        size: usize,
        _: Duration,
        _: fn(usize, Duration) -> !,
    ) -> Result<Self, JoinError> {
        Err(JoinError::NotBuilt { variable, processes: size })
    }
}

/// The innermost launcher's variable and its number of processes, if that is more than one.
fn launched(variable: impl Fn(&str) -> Option<String>) -> Option<(&'static str, usize)> {
    let found = SIZE_VARIABLES.into_iter().find_map(|name| Some((name, variable(name)?.parse().ok()?)));
    found.filter(|found| found.1 > 1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn mpirun_counts_before_the_slurm_step_that_it_runs_in() {
        let launched_with = |set: &[(&str, &str)]| {
            launched(|name| set.iter().find(|pair| pair.0 == name).map(|pair| pair.1.to_owned()))
        };
        assert_eq!(launched_with(&[("SLURM_NTASKS", "8")]), None, "a batch script is one process");
        assert_eq!(launched_with(&[("SLURM_STEP_NUM_TASKS", "8")]), Some(("SLURM_STEP_NUM_TASKS", 8)));
        assert_eq!(launched_with(&[("SLURM_STEP_NUM_TASKS", "8"), ("OMPI_COMM_WORLD_SIZE", "1")]), None);
    }
}
