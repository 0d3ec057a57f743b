//! Saved experiments, gathered from any number of documents.

mod overview;
pub mod published;
mod tables;

use clipscope_experiment::{ClipReport, Document, QuantizeReport, Report, StudyReport, TrainReport};
use clipscope_quant::keyword_enum;
pub use overview::{Overview, Training};

/// The stem of each file in `www/experiments`, and its name in the menu.
pub const BUNDLED: [(&str, &str); 3] = [
    ("lenet", "LeNet, four estimators"),
    ("resnet8", "ResNet-8 from scratch"),
    ("resnet20-retraining", "ResNet-20 retrained"),
];

/// In place of a bundled stem: the files that the user has opened.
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
    /// The paper's table, from 1.
    pub table: usize,
}

impl Default for Focus {
    fn default() -> Self {
        Self {
            experiment: BUNDLED[0].0.into(),
            model: None,
            bits: None,
            layer: None,
            moment: Moment::Start,
            table: 1,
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
            _ => {}
        }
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
