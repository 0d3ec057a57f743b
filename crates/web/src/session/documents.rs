//! The user's experiments that are open.

use std::sync::Arc;

use clipscope_experiment::{ClipReport, Document, QuantizeReport, Report};

use crate::{
    experiments::Collection,
    inputs::FileRef,
    job::{Origin, Outcome},
};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Documents {
    files: Vec<FileRef>,
    /// Those of `quantize`, in the order that they came.
    pub runs: Vec<Arc<Outcome<QuantizeReport>>>,
    /// Those of `clip` that explain their tensors.
    pub explained: Vec<Arc<Outcome<ClipReport>>>,
    /// What the Experiments view draws.
    pub collection: Arc<Collection>,
}

impl Documents {
    pub fn count(&self) -> usize {
        self.files.len()
    }

    pub(super) fn add(&mut self, file: FileRef, document: Document) {
        if self.files.contains(&file) {
            return;
        }
        self.files.push(file.clone());
        match &document.report {
            Report::Quantize(report) => self.runs.push(saved(file, report)),
            Report::Clip(report) if is_explained(report) => self.explained.push(saved(file, report)),
            _ => {}
        }
        Arc::make_mut(&mut self.collection).add(document);
    }

    pub(super) fn run(&self, file: &FileRef) -> Option<&Arc<Outcome<QuantizeReport>>> {
        self.runs.iter().find(|run| run.saved_as() == Some(file))
    }

    pub(super) fn clips(&self, file: &FileRef) -> Option<&Arc<Outcome<ClipReport>>> {
        self.explained.iter().find(|clips| clips.saved_as() == Some(file))
    }
}

fn is_explained(report: &ClipReport) -> bool {
    !report.tensors.is_empty() && report.tensors.iter().all(|tensor| tensor.explanation.is_some())
}

fn saved<R: Clone>(file: FileRef, report: &R) -> Arc<Outcome<R>> {
    Outcome { origin: Origin::Saved(file), report: report.clone().into(), is_complete: true }.into()
}
