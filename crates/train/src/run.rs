//! A run that is ready to train, and what it tells its caller.

use std::{
    sync::{Mutex, PoisonError},
    time::Duration,
};

use clipscope_engine::Cancelled;
use clipscope_experiment::TrainReport;
use clipscope_formats::Checkpoint;
use clipscope_model::Tensor;
use serde::{Deserialize, Serialize};

use crate::{
    Folder, Hardware, TrainError,
    clips::NodeClips,
    loss::Tally,
    replica::{Duties, Replica},
    selection::Selection,
    task::Task,
};

/// What a run is doing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Stage {
    /// The workers have their devices.
    Starting,
    Training,
    Testing,
    /// The trained model runs as an integer program.
    ScoringIntegers,
}

/// Where a run stands.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Update<'a> {
    pub report: &'a TrainReport,
    pub stage: Stage,
    /// The mean training loss over the present epoch so far.
    pub loss: f64,
}

/// Follows a run, on the thread of this process's first worker.
pub trait Watcher: Send {
    /// Called after every batch. [`Cancelled`] saves the run and ends it.
    fn update(&mut self, update: Update) -> Result<(), Cancelled>;
}

/// All that a checkpoint holds beside the model and the momentum. Its fields' names are stored, as are those of its
/// parts, so a field that is added needs a default.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Progress {
    pub(crate) report: TrainReport,
    pub(crate) origin: serde_json::Value,
    pub(crate) data_digest: String,
    /// Of every image. A checkpoint need not have this.
    #[serde(default)]
    pub(crate) contents_digest: Option<String>,
    #[serde(default)]
    pub(crate) selection: Selection,
    /// By the graph's node, for the weights as they are trained. Empty in a dynamic run.
    pub(crate) static_clips: Vec<NodeClips>,
    pub(crate) first_loss: Option<f64>,
    pub(crate) epoch_so_far: Tally,
    pub(crate) since_probe: Tally,
    pub(crate) epoch_seconds: f64,
}

/// A model with its data and settings, ready to train: from [`Run::new`] or [`crate::SavedRun::resume`].
#[derive(Clone, Debug)]
pub struct Run {
    /// Its model and the momentum are the last that were sound.
    pub(crate) task: Task,
    pub(crate) momentum: Vec<Tensor>,
    pub(crate) progress: Progress,
}

impl Run {
    /// As the run stands before [`Run::train`].
    pub fn report(&self) -> &TrainReport {
        &self.progress.report
    }

    /// In the leading process. Trains until the run finishes, diverges or is cancelled, as its report's status then
    /// tells. It saves before its first step, after every epoch, whenever `save_interval` has passed, and at its end.
    /// A run that replaces another saves nothing until its first epoch has ended well.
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

    /// In any other process, with the run that [`crate::SavedRun::announced`] gave.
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

    /// As a checkpoint.
    pub(crate) fn to_bytes(&self) -> Vec<u8> {
        let (model, momentum) = (self.task.model(), self.momentum.clone());
        Checkpoint { model, momentum, progress: serde_json::json!(self.progress) }.to_bytes()
    }

    /// The duties are those of this process's first worker.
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
