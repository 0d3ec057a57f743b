//! Training a run: the leading process announces it to the others, and each starts a replica on each of its workers.

use std::{
    sync::{Mutex, PoisonError},
    time::Duration,
};

use clipscope_experiment::TrainReport;

use crate::{
    Folder, Hardware, Run, TrainError, Watcher,
    replica::{Duties, Replica},
};

impl Run {
    /// The leading process calls this. It trains until the run finishes, diverges or is cancelled, as the report's
    /// status then tells. It saves before its first step, after every epoch, whenever `save_interval` has passed, and
    /// at its end. A run that replaces another saves nothing until its first epoch has ended well.
    pub fn train(
        self,
        hardware: &Hardware,
        folder: &Folder,
        save_interval: Duration,
        watcher: &mut dyn Watcher,
    ) -> Result<TrainReport, TrainError> {
        self.announce(hardware)?;
        let report = self.start_workers(
            hardware,
            Duties { saving: Some((folder, save_interval)), watcher: Some(watcher) },
        )?;
        Ok(report.expect("the leading process has a worker"))
    }

    /// Every process but the leader calls this, with the run that [`crate::SavedRun::announced`] gave.
    pub fn follow(self, hardware: &Hardware, watcher: &mut dyn Watcher) -> Result<(), TrainError> {
        self.start_workers(hardware, Duties { saving: None, watcher: Some(watcher) }).map(drop)
    }

    /// Gives every other process the weights, the momentum and the settings, so that only this one needs the files.
    pub(crate) fn announce(&self, hardware: &Hardware) -> Result<(), TrainError> {
        if hardware.processes().is_some() && hardware.is_leader() {
            hardware.world.processes().announce(self.to_bytes())?;
        }
        Ok(())
    }

    /// This process's first worker gets the duties, and any others get none.
    fn start_workers(self, hardware: &Hardware, duties: Duties) -> Result<Option<TrainReport>, TrainError> {
        let (duties, first) = (Mutex::new(duties), hardware.rank());
        hardware.each([self.report().recipe.workers; 2], |worker| {
            let mut own = Duties::default();
            if worker.group.shard().rank == first {
                std::mem::swap(&mut own, &mut duties.lock().unwrap_or_else(PoisonError::into_inner));
            }
            Replica::new(self.clone(), worker, own)?.train()
        })
    }
}
