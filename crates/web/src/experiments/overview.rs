//! All that the Experiments view shows of a collection.

use clipscope_experiment::{Forecast, Group};
use clipscope_model::Note;

use super::{Calibrated, Collection, Focus, Results, Scaling, Training, calibrated, scaling, tables};
use crate::rows::Rows;

pub(super) const MOST_NOTES: usize = 6;

/// A table with only its header is empty.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Overview {
    pub headline: String,
    /// What was run, on what, and where.
    pub about: Vec<String>,
    pub notes: Vec<Note>,
    pub results: Option<Results>,
    /// Absent if the runs in view were only scored.
    pub training: Option<Training>,
    pub calibrated: Option<Calibrated>,
    /// The paper's table that is nearest to it, from 1, unless that is the first.
    pub table: Option<usize>,
    pub scaling: Option<Scaling>,
    /// Whether it is about workers, and not about quantization.
    pub is_of_workers: bool,
    pub clipped: Rows,
}

impl Overview {
    pub fn new(collection: &Collection, focus: &Focus) -> Self {
        let mut overview = Self { clipped: tables::clipped(&collection.clipped), ..Self::default() };
        if let Some(last) = collection.clipped.last() {
            overview.headline = match collection.clipped.len() {
                1 => format!("The clips of {}.", last.data.name),
                reports => format!("The clips in {reports} reports."),
            };
        }
        if let Some((shown, report)) = Scaling::new(&collection.timings, focus) {
            (overview.headline, overview.scaling, overview.is_of_workers) =
                (scaling::headline(&report), Some(shown), true);
            overview.about.extend(scaling::about(&report));
            overview
                .notes
                .extend(report.notes.iter().take(MOST_NOTES).cloned().chain(Forecast::note(&report)));
        }
        if let Some(report) = &collection.calibration {
            (overview.headline, overview.is_of_workers, overview.table) =
                (calibrated::headline(report), false, Some(6));
            overview.calibrated = Some(Calibrated::new(report, focus.role));
            overview.about.push(calibrated::about(report));
        }
        for (study, runs) in &collection.studies {
            overview.about.extend(study.description.clone());
            if *runs < study.planned_runs {
                overview.notes.push(Note::info(format!(
                    "“{}” has {runs} of its {} runs so far",
                    study.name, study.planned_runs
                )));
            }
        }
        overview.add_training(&Group::all(&collection.runs), focus);
        overview
    }
}
