//! Taking a run up where it stopped.

use std::{hash::Hasher, path::Path, rc::Rc};

use clipscope_engine::{DataOptions, Workbench, training_splits};
use clipscope_experiment::{Status, TrainReport};
use clipscope_formats::{Checkpoint, Dataset};
use fnv::FnvHasher;

use crate::{Device, Run, TrainError, checks::check_recipe, device, run::Progress, setup::train_split};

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
        if !path.exists() {
            return Ok(None);
        }
        let mut checkpoint = Checkpoint::read(&clipscope_store::read(&path)?)?;
        let damaged = |cause: &dyn std::fmt::Display| {
            let way_out = "Start a new run from its weights with --init";
            TrainError::Input(format!(
                "{}: its record of the run is damaged ({cause}). {way_out}",
                path.display()
            ))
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
        Ok(Some(Self { checkpoint, progress }))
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
        device: &Device,
    ) -> Result<Run, TrainError> {
        let data = Rc::new(self.check_data(data, train_limit, test_limit)?);
        let (report, now) = (&mut self.progress.report, device.info());
        if report.device.to_string() != now.to_string() {
            report.notes.push(format!(
                "the run moved from {} to {now} at step {}, so its last digits differ from an unbroken run's",
                report.device, report.steps
            ));
        }
        (report.device, report.machine, report.status) = (now.clone(), device::machine(), Status::Running);
        let workbench = Workbench::new(
            &report.model.name,
            self.checkpoint.model.clone(),
            data.clone(),
            DataOptions::default(),
        )?;
        Run::assemble(self.checkpoint, self.progress, data, workbench.intake(), device)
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
