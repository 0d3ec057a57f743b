//! All that the Experiments view shows of a collection.

use clipscope_experiment::{Forecast, Group};
use clipscope_model::Note;

use super::{
    Calibrated, Collection, Focus, Offered, Results, Scaling, Training, calibrated, distinct, runs, scaling,
    tables,
};
use crate::{
    figures::{answering, training::MOST_SERIES},
    rows::Rows,
};

const MOST_NOTES: usize = 6;

/// A table with only its header is empty.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Overview {
    pub headline: String,
    /// What was run, on what, and where.
    pub about: Vec<String>,
    pub notes: Vec<Note>,
    pub results: Option<Results>,
    /// This is absent if the runs in view were only scored.
    pub training: Option<Training>,
    pub calibrated: Option<Calibrated>,
    /// This numbers the paper's nearest table from 1. It is absent if that is the first table.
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

    fn add_training(&mut self, groups: &[Group], focus: &Focus) {
        let Some(models) =
            Offered::new(groups.iter().map(|group| group.subject.clone()), &focus.model, |_| 0)
        else {
            return;
        };
        let mut of_model: Vec<&Group> =
            groups.iter().filter(|group| group.subject == models.chosen).collect();
        of_model.sort_by_key(|group| group.rank());
        let (measure, is_of_questions) =
            (of_model[0].first().measure(), of_model[0].first().is_of_questions());
        let alike: Vec<Group> =
            groups.iter().filter(|group| group.first().measure() == measure).cloned().collect();
        self.results = Some(Results {
            table: tables::results(&alike),
            by_width: answering::by_width(&of_model).filter(|_| is_of_questions),
            models: models.clone(),
            is_of_questions,
        });
        self.table = is_of_questions.then_some(5);
        let is_float = |group: &Group| group.first().quantization.is_none();
        let quantized = of_model.iter().filter(|group| !is_float(group)).map(|group| group.bits());
        let widths = Offered::new(quantized, &focus.bits, |count| count - 1).unwrap_or_default();
        let mut shown: Vec<&Group> =
            of_model.into_iter().filter(|group| is_float(group) || group.bits() == widths.chosen).collect();
        self.headline = runs::headline(&shown);
        if shown.len() > MOST_SERIES {
            self.notes.push(Note::info(format!(
                "the charts show the {MOST_SERIES} most accurate of {} settings, and the table has all",
                shown.len()
            )));
            let mean = |group: &Group| group.figure().map_or(0.0, |spread| spread.mean);
            shown.sort_by(|a, b| mean(b).total_cmp(&mean(a)));
            shown.truncate(MOST_SERIES);
            shown.sort_by_key(|group| group.rank());
        }
        let all_runs = || shown.iter().flat_map(|group| group.runs.iter().copied());
        self.is_of_workers = widths.names.is_empty() && all_runs().any(|run| run.parallel.is_some());
        self.about.extend(distinct(all_runs().map(runs::provenance)).into_iter().take(4));
        let is_alone = all_runs().count() == 1;
        let notes = shown.iter().flat_map(|group| runs::notes(group, is_alone));
        self.notes.extend(distinct(notes).into_iter().take(MOST_NOTES));

        self.training = (shown[0].first().recipe.epochs > 0)
            .then(|| Training::new(&shown, widths, measure, is_of_questions, focus));
    }
}
