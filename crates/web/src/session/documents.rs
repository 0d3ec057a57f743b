//! The user's experiments that are open, and the views that show them.

use std::sync::Arc;

use clipscope_experiment::{Analyses, ClipReport, Document, QuantizeReport, Report};

use super::{Session, Step};
use crate::{
    experiments::{Collection, Focus, OWN},
    inputs::FileRef,
    job_spec::LabTensor,
    link::{State, View},
    outcome::{Origin, Outcome},
};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Documents {
    files: Vec<FileRef>,
    /// These are the saved reports of `quantize`, in the order that they came.
    pub runs: Vec<Arc<Outcome<QuantizeReport>>>,
    /// These are the saved reports of `clip` that explain their tensors.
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

impl<F: Default> Session<F> {
    /// Documents that came with a model are not brought into view, and wait in their own views.
    pub(super) fn show_documents(
        &mut self,
        state: &mut State,
        documents: Vec<(FileRef, Document)>,
        go_there: bool,
    ) {
        let (mut run, mut runs, mut clips, mut are_others) = (None, 0, None, false);
        // The levers of a link, and sizes that were typed, stay with the timings that they name.
        let is_in_focus = |document: &Document| matches!(&document.report, Report::Scale(it) if state.focus.timing.as_ref() == Some(&it.name));
        let keeps_focus = documents.iter().any(|it| is_in_focus(&it.1));
        for (file, document) in documents {
            self.documents.add(file.clone(), document.clone());
            match document.report {
                Report::Quantize(report) => (run, runs) = (Some((file, report)), runs + 1),
                Report::Clip(report) if self.documents.clips(&file).is_some() => clips = Some((file, report)),
                report => {
                    if state.focus.experiment != OWN {
                        state.focus = Focus { experiment: OWN.into(), ..Focus::default() };
                    }
                    if let Report::Scale(report) = report
                        && self.documents.count() > 1
                        && !keeps_focus
                    {
                        state.focus =
                            Focus { experiment: OWN.into(), timing: Some(report.name), ..Focus::default() };
                    }
                    are_others = true;
                }
            }
        }
        match (run, clips) {
            _ if !go_there => {}
            // A link to a recorded tensor was waiting for its calibration.
            _ if are_others
                && state.view == View::Lab
                && state.lab.recorded.is_some()
                && self.in_view().is_none() => {}
            _ if are_others => state.view = View::Experiments,
            (Some((file, report)), _) => {
                let is_awaited = state
                    .saved
                    .as_ref()
                    .is_some_and(|saved| saved.name == file.name && self.in_view().is_none());
                state.view = match state.view {
                    view if is_awaited => view,
                    _ if self.documents.runs.len() > 1 && (runs > 1 || state.saved.is_some()) => {
                        View::Compare
                    }
                    view => view_with_content(view, &report.analyses),
                };
                state.saved = Some(file);
            }
            (None, Some((file, report))) => {
                state.lab.choose(LabTensor::Own(Some(file), report.tensors[0].name.clone()));
                state.view = View::Lab;
            }
            (None, None) => {}
        }
    }

    /// Shows a saved run that is open.
    pub fn show_run(&mut self, file: FileRef) {
        let Some(run) = self.documents.run(&file).cloned() else { return };
        self.change(Step::New, |state| {
            (state.view, state.saved) = (view_with_content(state.view, &run.report.analyses), Some(file))
        });
    }
}

/// Keeps this tab if the run has something for it, and otherwise returns the first for which it has.
fn view_with_content(view: View, analyses: &Analyses) -> View {
    let tabs = [
        (View::Clips, analyses.histograms.is_some()),
        (View::Inspect, analyses.inspection.is_some()),
        (View::Steps, analyses.stages.is_some()),
        (View::Bits, analyses.ladder.is_some() || analyses.bits_sweep.is_some()),
        (
            View::Blame,
            analyses.sensitivity.is_some() || analyses.snr.is_some() || analyses.fit_size.is_some(),
        ),
        (View::Size, analyses.search.is_some()),
        (View::Images, analyses.answers.is_some() || analyses.trace.is_some()),
        (View::Outputs, analyses.close_up.is_some()),
        (View::Speed, analyses.benchmark.is_some()),
    ];
    if tabs.contains(&(view, true)) {
        view
    } else {
        tabs.iter().find(|tab| tab.1).map_or(View::Clips, |tab| tab.0)
    }
}
