//! Reports as charts. A function returns `None` while its report lacks what it draws.

pub mod accuracy;
pub(crate) mod answering;
pub(crate) mod bandwidth;
pub(crate) mod calibration;
pub mod close_up;
pub mod error;
pub mod histogram;
pub mod layers;
pub(crate) mod scaling;
pub(crate) mod step;
pub mod steps;
pub(crate) mod training;

use clipscope_experiment::{QuantizeReport, Run, ScaleRow, words::count};
use clipscope_quant::Method;

use crate::{chart::Ink, prose::name_of};

/// A run as the charts show it.
struct Series<'a> {
    run: &'a Run,
    ink: Ink,
    name: String,
    /// This names the series in a CSV file.
    label: String,
}

/// Returns a method's colour, except for a baseline that would share it with the main run.
pub fn ink_of(report: &QuantizeReport, run: &Run) -> Ink {
    let (own, main) = (Ink::Method(run.method), Ink::Method(report.run.method));
    if own.variable() == main.variable() && !std::ptr::eq(run, &report.run) { Ink::Muted } else { own }
}

/// Returns the main run, then the baseline.
fn series(report: &QuantizeReport) -> Vec<Series<'_>> {
    let runs = [&report.run].into_iter().chain(report.baseline.iter().map(|baseline| &baseline.run));
    runs.map(|run| Series {
        run,
        ink: ink_of(report, run),
        name: name_of(report, run),
        label: report.label(run),
    })
    .collect()
}

/// Lends a method's colour to a series that is no method. The colours repeat after six.
fn nth_ink(nth: usize) -> Ink {
    Ink::Method(Method::USUAL[[1, 0, 2, 3, 4, 5][nth % 6]])
}

fn workers_by_batch(row: &ScaleRow) -> String {
    format!("{} × {}", row.workers, count(row.batch_per_worker))
}

/// Returns the middle one of a layer's clips.
fn median(clips: &[f32]) -> Option<f32> {
    let mut sorted = clips.to_vec();
    sorted.sort_by(f32::total_cmp);
    sorted.get(sorted.len() / 2).copied()
}
