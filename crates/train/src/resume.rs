//! Taking a run up where it stopped.

use std::path::Path;

use clipscope_engine::fingerprints;
use clipscope_experiment::{Status, TrainReport};
use clipscope_formats::{Bert, Checkpoint, File, Reading, SplitRecord, Trainable};
use clipscope_model::Note;

use crate::{
    Data, Hardware, Options, Run, TrainError,
    images::options_of,
    recipes::check_recipe,
    run::Progress,
    selection::{contents_digest, labels_digest, train_split},
    task::Task,
};

/// A run as its folder holds it.
#[derive(Debug)]
pub struct SavedRun {
    checkpoint: Checkpoint,
    progress: Progress,
}

impl SavedRun {
    /// Returns `None` if the folder has no checkpoint.
    pub fn read(folder: &Path) -> Result<Option<Self>, TrainError> {
        let path = folder.join(Checkpoint::FILE_NAME);
        path.exists().then(|| Self::from_file(&clipscope_store::read(&path)?)).transpose()
    }

    /// A process that does not lead calls this to wait for the leader's next run. It gets `None` once there are no
    /// more.
    pub fn announced(hardware: &Hardware) -> Result<Option<Self>, TrainError> {
        let bytes = hardware.world.processes().announce(Vec::new())?;
        (!bytes.is_empty())
            .then(|| Self::from_file(&File::new("the first worker's checkpoint", bytes)))
            .transpose()
    }

    /// The leading process calls this to tell the others that there are no more runs.
    pub fn announce_end(hardware: &Hardware) -> Result<(), TrainError> {
        Ok(hardware.world.processes().announce(Vec::new()).map(drop)?)
    }

    fn from_file(file: &File) -> Result<Self, TrainError> {
        let mut checkpoint = Checkpoint::read(file)?;
        let damaged = |cause: &dyn std::fmt::Display| {
            let cause = format!("{}: its record of the run is damaged ({cause})", file.name);
            TrainError::asking(cause, [Note::advice("Start a new run from its weights").give("init")])
        };
        let progress: Progress =
            serde_json::from_value(checkpoint.progress.take()).map_err(|error| damaged(&error))?;
        let report = &progress.report;
        check_recipe(&report.recipe).map_err(|error| damaged(&error))?;
        match (&checkpoint.model, &report.data.images) {
            (Trainable::Graph(model), Some(images)) => {
                images
                    .normalization
                    .check(model.network.input_shape().channels)
                    .map_err(|error| damaged(&error))?;
            }
            (Trainable::Bert(model), None) if model.parameter(&format!("{}.bias", Bert::HEAD)).is_some() => {}
            _ => return Err(damaged(&"it is not of this model")),
        }
        let into_epoch =
            report.steps.checked_sub(report.epochs.len().saturating_mul(report.steps_per_epoch()));
        if into_epoch.is_none_or(|steps| steps > report.steps_per_epoch()) {
            return Err(damaged(&"its steps do not match its epochs"));
        }
        Ok(Self { checkpoint, progress })
    }

    /// The report as it was when the run was last saved.
    pub fn report(&self) -> &TrainReport {
        &self.progress.report
    }

    /// What [`crate::Options::origin`] was.
    pub fn origin(&self) -> &serde_json::Value {
        &self.progress.origin
    }

    /// Whether [`SavedRun::check_data`] compares every sample. Format version 1 need not record them all.
    pub fn knows_its_data(&self) -> bool {
        self.progress.contents_digest.is_some() || self.report().data.images.is_none()
    }

    /// Fails unless the data and the limits are those that the run started with. The run is not resumed.
    pub fn check_data(
        &self,
        data: &Data,
        train_limit: Option<usize>,
        test_limit: Option<usize>,
    ) -> Result<(), TrainError> {
        self.task(data, train_limit, test_limit).map(drop)
    }

    /// Makes the run ready to go on. Fails unless the data and the limits are those that it started with.
    pub fn resume(
        mut self,
        data: &Data,
        train_limit: Option<usize>,
        test_limit: Option<usize>,
        hardware: &Hardware,
    ) -> Result<Run, TrainError> {
        let mut task = self.task(data, train_limit, test_limit)?;
        if let Task::Images { model, data } = &mut task
            && let Some(trained) =
                model.trained.as_mut().filter(|it| it.single_split_images.is_some() && it.split.is_none())
        {
            trained.split =
                SplitRecord::new(&fingerprints(train_split(data))?, &fingerprints(&data.test)?, None);
        }
        self.progress.report.status = Status::Running;
        Run { task, momentum: self.checkpoint.momentum, progress: self.progress }.checked(hardware)
    }

    fn task(
        &self,
        data: &Data,
        train_limit: Option<usize>,
        test_limit: Option<usize>,
    ) -> Result<Task, TrainError> {
        let TrainReport { recipe, quantization, model, data: started, .. } = self.report().clone();
        let (name, kind, is_same, task) = match (self.checkpoint.model.clone(), data) {
            (Trainable::Graph(model), Data::Images(whole)) => {
                let reading = Reading::of(&options_of(&model).preprocessing);
                let mut data = self.progress.selection.apply(whole, reading, [train_limit, test_limit])?;
                if let Some(trained) = &model.trained {
                    data.classes = trained.classes.clone();
                }
                let contents = self.progress.contents_digest.as_ref();
                let is_same = labels_digest(&data)? == self.progress.data_digest
                    && (contents.is_none() || contents == Some(&contents_digest(&data, None)?));
                (&whole.name, "images", is_same, Task::Images { model, data: data.into() })
            }
            (Trainable::Bert(model), Data::Questions(data)) => {
                let (max_length, overlap) = started.questions.map(|it| (it.max_length, it.overlap)).unzip();
                let options = Options {
                    recipe,
                    quantization,
                    train_limit,
                    test_limit,
                    max_length,
                    overlap,
                    ..Options::default()
                };
                let splits = data.split(&model, &options)?;
                (
                    &data.name,
                    "questions",
                    splits.digest == self.progress.data_digest,
                    Task::Questions { model, splits },
                )
            }
            _ => return Err(data.misfit(&model.name)),
        };
        if !is_same {
            return Err(TrainError::OtherData { name: name.clone(), kind });
        }
        Ok(task)
    }
}
