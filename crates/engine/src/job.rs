//! One piece of work on one device: what it works on, and how it reports its progress.

use clipscope_experiment::Progress;
use clipscope_formats::Images;
use clipscope_model::Network;

use crate::{Device, Error, Monitor, cache::Caches, intake, subject::Subject};

/// Work of equal parts, for a progress bar.
#[derive(Default)]
pub(crate) struct Stage {
    name: &'static str,
    parts: usize,
    done: usize,
}

/// One call of a [`crate::Workbench`] on one device.
pub(crate) struct Job<'a, M> {
    pub(crate) subject: &'a Subject,
    pub(crate) caches: &'a mut Caches,
    pub(crate) device: &'a Device,
    pub(crate) monitor: &'a mut M,
    /// Indices into the test split.
    pub(crate) scored: &'a [usize],
    /// The float model's answers, where they stand in for labels.
    pub(crate) float_classes: Vec<u32>,
    pub(crate) stage: Stage,
}

impl<'a, M: Monitor> Job<'a, M> {
    pub(crate) fn network(&self) -> &'a Network {
        &self.subject.network
    }

    pub(crate) fn calibration_input(&self, indices: &[usize]) -> Result<Vec<f32>, Error> {
        self.input(self.subject.split.calibration_images(), indices)
    }

    pub(crate) fn test_input(&self, indices: &[usize]) -> Result<Vec<f32>, Error> {
        self.input(&self.subject.data.test, indices)
    }

    fn input(&self, images: &Images, indices: &[usize]) -> Result<Vec<f32>, Error> {
        let pictures = self.subject.intake.pictures(self.device.host(), images, indices)?;
        Ok(intake::normalized(&pictures, &self.subject.normalization))
    }

    pub(crate) fn begin(&mut self, name: &'static str, parts: usize) {
        self.stage = Stage { name, parts, done: 0 };
    }

    pub(crate) fn finish_part(&mut self) {
        self.stage.done += 1;
    }

    /// Checks in with the monitor, `done` of `total` through the present part.
    pub(crate) async fn check_in(&mut self, done: usize, total: usize) -> Result<(), Error> {
        let Stage { name, parts, done: parts_done } = self.stage;
        let progress =
            Progress { stage: name.to_owned(), done: parts_done * total + done, total: parts * total };
        Ok(self.monitor.check_in(progress).await?)
    }

    pub(crate) fn overflow(&self, node: usize) -> Error {
        Error::Input(format!(
            "{}: the output of \"{}\" overflows to infinity or NaN on this data. Check the weights, the mean and the std",
            self.subject.name,
            self.network().nodes()[node].name
        ))
    }
}
