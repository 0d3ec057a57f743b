//! Taking a run up where it stopped.

use std::{hash::Hasher, path::Path};

use clipscope_engine::training_splits;
use clipscope_experiment::{Status, TrainReport};
use clipscope_formats::{Checkpoint, Dataset, File};
use fnv::FnvHasher;

use crate::{Hardware, Run, TrainError, checks::check_recipe, run::Progress, setup::train_split};

/// A run as its folder holds it.
#[derive(Debug)]
pub struct SavedRun {
    checkpoint: Checkpoint,
    progress: Progress,
}

impl SavedRun {
    /// `None` if the folder has no checkpoint.
    pub fn read(folder: &Path) -> Result<Option<Self>, TrainError> {
        let path = folder.join(Checkpoint::FILE_NAME);
        path.exists().then(|| Self::from_file(&clipscope_store::read(&path)?)).transpose()
    }

    /// In a process that does not lead: waits for the leader's next run. `None` once it has no more.
    pub fn announced(hardware: &Hardware) -> Result<Option<Self>, TrainError> {
        let bytes = hardware.world.processes().announce(Vec::new())?;
        (!bytes.is_empty())
            .then(|| Self::from_file(&File::new("the first worker's checkpoint", bytes)))
            .transpose()
    }

    /// In the leading process: tells the others that there are no more runs.
    pub fn announce_end(hardware: &Hardware) -> Result<(), TrainError> {
        Ok(hardware.world.processes().announce(Vec::new()).map(drop)?)
    }

    fn from_file(file: &File) -> Result<Self, TrainError> {
        let mut checkpoint = Checkpoint::read(file)?;
        let damaged = |cause: &dyn std::fmt::Display| {
            let way_out = "Start a new run from its weights with --init";
            TrainError::Input(format!("{}: its record of the run is damaged ({cause}). {way_out}", file.name))
        };
        let progress: Progress =
            serde_json::from_value(checkpoint.progress.take()).map_err(|error| damaged(&error))?;
        let report = &progress.report;
        check_recipe(&report.recipe).map_err(|error| damaged(&error))?;
        report
            .data
            .normalization
            .check(checkpoint.model.network.input_shape().channels)
            .map_err(|error| damaged(&error))?;
        let into_epoch =
            report.steps.checked_sub(report.epochs.len().saturating_mul(report.steps_per_epoch()));
        if into_epoch.is_none_or(|steps| steps > report.steps_per_epoch()) {
            return Err(damaged(&"its steps do not match its epochs"));
        }
        Ok(Self { checkpoint, progress })
    }

    pub fn report(&self) -> &TrainReport {
        &self.progress.report
    }

    /// What [`crate::Options::origin`] was.
    pub fn origin(&self) -> &serde_json::Value {
        &self.progress.origin
    }

    /// Returns the data as the run splits it, unless it is not what the run started with.
    pub fn check_data(
        &self,
        data: &Dataset,
        train_limit: Option<usize>,
        test_limit: Option<usize>,
    ) -> Result<Dataset, TrainError> {
        let data = training_splits(data, train_limit, test_limit)?;
        if digest(&data)? != self.progress.data_digest {
            return Err(TrainError::Input(format!(
                "{}: these are not the images that the run started with. Give those, or start a new run in another folder",
                data.name
            )));
        }
        Ok(data)
    }

    /// The limits must be those that the run started with.
    pub fn resume(
        mut self,
        data: &Dataset,
        train_limit: Option<usize>,
        test_limit: Option<usize>,
        hardware: &Hardware,
    ) -> Result<Run, TrainError> {
        let data = self.check_data(data, train_limit, test_limit)?;
        self.progress.report.status = Status::Running;
        Run { saved: self.checkpoint, progress: self.progress, data }.checked(hardware)
    }
}

/// Of every label, and of each split's first and last image.
pub(crate) fn digest(data: &Dataset) -> Result<String, TrainError> {
    let mut hasher = FnvHasher::default();
    for images in [train_split(data), &data.test] {
        images.labels().unwrap_or_default().iter().for_each(|label| hasher.write(&label.to_le_bytes()));
        for index in [0, images.count() - 1] {
            hasher.write(&images.picture(index)?.into_bytes());
        }
    }
    Ok(format!("{:016x}", hasher.finish()))
}
