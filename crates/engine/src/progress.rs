//! Telling a job's monitor how far the job has come.

use clipscope_experiment::{Progress, QuantizeReport};

use crate::{Error, Monitor};

/// A job goes through stages, and each stage has parts of equal work.
pub(crate) struct Tracker<'a, M> {
    monitor: &'a mut M,
    stage: &'static str,
    parts: usize,
    parts_done: usize,
}

impl<'a, M: Monitor> Tracker<'a, M> {
    pub(crate) fn new(monitor: &'a mut M) -> Self {
        Self { monitor, stage: "", parts: 0, parts_done: 0 }
    }

    pub(crate) fn begin(&mut self, stage: &'static str, parts: usize) {
        (self.stage, self.parts, self.parts_done) = (stage, parts, 0);
    }

    pub(crate) fn finish_part(&mut self) {
        self.parts_done += 1;
    }

    /// Checks in with the monitor, `done` of `total` through the present part.
    pub(crate) async fn check_in(&mut self, done: usize, total: usize) -> Result<(), Error> {
        let progress = Progress {
            stage: self.stage.to_owned(),
            done: self.parts_done * total + done,
            total: self.parts * total,
        };
        Ok(self.monitor.check_in(progress).await?)
    }

    pub(crate) fn show(&mut self, report: &QuantizeReport) {
        self.monitor.partial(report);
    }
}
