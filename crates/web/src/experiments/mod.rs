//! Saved experiments, gathered from any number of documents.

mod calibrated;
mod overview;
pub mod published;
mod scaling;
mod tables;

pub use calibrated::Calibrated;
use clipscope_experiment::{
    AllReduceReport, CalibratedTensor, CalibrationReport, ClipReport, Document, QuantizeReport, Report,
    ScaleReport, StudyReport, TensorRole, TrainReport,
};
use clipscope_quant::keyword_enum;
pub use overview::{Overview, Results, Training};
pub use scaling::{Recorded, Scaling, WhatIf};

/// Each choice, and the one in view.
pub type Offered = (Vec<String>, String);

/// An entry of the menu.
pub struct Bundle {
    /// In links.
    pub key: &'static str,
    pub name: &'static str,
    /// The stems of its files in `www/experiments`.
    pub files: &'static [&'static str],
}

pub const BUNDLED: [Bundle; 11] = [
    Bundle { key: "lenet", name: "LeNet, four estimators", files: &["lenet"] },
    Bundle { key: "resnet8", name: "ResNet-8 from scratch", files: &["resnet8"] },
    Bundle { key: "resnet20-retraining", name: "ResNet-20 retrained", files: &["resnet20-retraining"] },
    Bundle { key: "distilbert", name: "DistilBERT on SQuAD, by width", files: &["distilbert"] },
    Bundle { key: "bert-calibration", name: "BERT-Base calibrated", files: &["bert-calibration"] },
    Bundle { key: "bert-short", name: "BERT-Base, a short fine-tuning", files: &["bert-short"] },
    Bundle {
        key: "scaling",
        name: "Scaling, measured by us",
        files: &["scale-resnet20", "scale-resnet18-tcp", "scale-gather"],
    },
    Bundle {
        key: "reported",
        name: "Scaling, reported by others",
        files: &["a40-epoch", "a40-epoch-without-loading", "v100-epoch", "v100-epoch-without-loading"],
    },
    Bundle {
        key: "allreduce",
        name: "All-reduce by size",
        files: &["allreduce-threads", "allreduce-mpi", "allreduce-tcp"],
    },
    Bundle { key: "large-batch", name: "Large batches", files: &["large-batch"] },
    Bundle { key: "batch-norm", name: "Batch norm across workers", files: &["batch-norm"] },
];

/// In place of a bundle's key: the files that the user has opened.
pub const OWN: &str = "own";

keyword_enum! {
    /// Of training.
    pub enum Moment {
        Start = "start",
        Middle = "middle",
        End = "end",
    }
}

/// What the charts show. A name that the experiment does not have stands for the default.
#[derive(Clone, Debug, PartialEq)]
pub struct Focus {
    pub experiment: String,
    pub model: Option<String>,
    pub bits: Option<String>,
    pub layer: Option<String>,
    pub moment: Moment,
    /// The tensors of a calibration.
    pub role: TensorRole,
    /// The paper's table, from 1. Without it, the one that is nearest to the experiment.
    pub table: Option<usize>,
    /// The name of a scaling experiment, and the row whose step is drawn.
    pub timing: Option<String>,
    pub timeline: Option<String>,
    pub levers: Levers,
}

/// Of the what-if chart. One that is absent stands where the experiment had it.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Levers {
    pub gb_per_second: Option<f64>,
    pub latency_microseconds: Option<f64>,
    pub batch: Option<f64>,
    pub gradient_bits: Option<f64>,
}

impl Default for Focus {
    fn default() -> Self {
        Self {
            experiment: BUNDLED[0].key.into(),
            model: None,
            bits: None,
            layer: None,
            moment: Moment::Start,
            role: TensorRole::Input,
            table: None,
            timing: None,
            timeline: None,
            levers: Levers::default(),
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Collection {
    pub files: usize,
    /// Without their runs, and with the number that they had.
    studies: Vec<(StudyReport, usize)>,
    runs: Vec<TrainReport>,
    quantized: Vec<QuantizeReport>,
    clipped: Vec<ClipReport>,
    /// A sweep of all-reduce sizes is one with no rows.
    timings: Vec<ScaleReport>,
    /// The one that was opened last.
    calibration: Option<CalibrationReport>,
}

impl Collection {
    pub fn add(&mut self, document: Document) {
        self.files += 1;
        match document.report {
            Report::Train(run) => self.add_run(*run),
            Report::Study(mut study) => {
                let runs = std::mem::take(&mut study.runs);
                self.studies.retain(|known| known.0.name != study.name);
                self.studies.push((*study, runs.len()));
                runs.into_iter().for_each(|run| self.add_run(run));
            }
            Report::Quantize(report) => {
                self.quantized.retain(|known| *known != *report);
                self.quantized.push(*report);
            }
            Report::Clip(report) if !self.clipped.contains(&report) => self.clipped.push(*report),
            Report::Scale(report) => self.add_timing(*report),
            Report::Allreduce(report) => {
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
