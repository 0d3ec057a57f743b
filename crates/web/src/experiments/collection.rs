//! The reports of any number of documents, each held once.

use clipscope_experiment::{
    AllReduceReport, CalibratedTensor, CalibrationReport, ClipReport, Document, Report, ScaleReport,
    StudyReport, TrainReport,
};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Collection {
    /// Each study is kept without its runs, and with the number of runs that it had.
    pub(super) studies: Vec<(StudyReport, usize)>,
    pub(super) runs: Vec<TrainReport>,
    pub(super) clipped: Vec<ClipReport>,
    /// A sweep of all-reduce sizes is kept as a report with no rows.
    pub(super) timings: Vec<ScaleReport>,
    /// Only the calibration that was opened last is kept.
    pub(super) calibration: Option<CalibrationReport>,
}

impl Collection {
    pub fn add(&mut self, document: Document) {
        match document.report {
            Report::Train(run) => self.add_run(*run),
            Report::Study(mut study) => {
                let runs = std::mem::take(&mut study.runs);
                self.studies.retain(|known| known.0.name != study.name);
                self.studies.push((*study, runs.len()));
                runs.into_iter().for_each(|run| self.add_run(run));
            }
            Report::Clip(report) if !self.clipped.contains(&report) => self.clipped.push(*report),
            Report::Scale(report) => self.add_timing(*report),
            Report::AllReduce(report) => {
                let AllReduceReport { name, description, sweeps, notes } = *report;
                self.add_timing(ScaleReport { name, description, sweeps, notes, ..ScaleReport::default() });
            }
            Report::Calibration(report) => self.calibration = Some(*report),
            _ => {}
        }
    }

    pub fn calibrated(&self) -> &[CalibratedTensor] {
        self.calibration.as_ref().map_or(&[], |report| &report.tensors)
    }

    fn add_timing(&mut self, report: ScaleReport) {
        self.timings.retain(|known| *known != report);
        self.timings.push(report);
    }

    /// A study's folder holds each run twice, and a run may be opened again when it is further on.
    fn add_run(&mut self, run: TrainReport) {
        let is_same = |known: &&mut TrainReport| {
            (known.seed, &known.recipe, &known.quantization) == (run.seed, &run.recipe, &run.quantization)
                && (&known.model, &known.init, &known.data) == (&run.model, &run.init, &run.data)
                && known.epochs.iter().zip(&run.epochs).all(|(known, new)| known.train_loss == new.train_loss)
        };
        match self.runs.iter_mut().find(is_same) {
            Some(known) if known.steps > run.steps => {}
            Some(known) => *known = run,
            None => self.runs.push(run),
        }
    }
}
