//! Saved runs side by side, each named by what sets it apart.

use clipscope_experiment::{QuantizeReport, words::*};

use crate::{
    chart::Chart,
    describe::{Fact, facts},
    figures::accuracy,
    inputs::FileRef,
    outcome::Outcome,
    prose::method_name,
    rows::{Rows, under},
};

/// The facts that decide what the float model scores.
const OF_FLOAT: [&str; 4] = ["Model", "Data", "Scored on", "Preprocessing"];

#[derive(Clone, Debug, PartialEq)]
pub struct Comparison {
    /// Each row of the table has one file.
    pub files: Vec<FileRef>,
    pub table: Rows,
    pub chart: Chart,
    /// This says what the runs share, and what that allows the reader to conclude.
    pub summary: String,
}

impl Comparison {
    /// Returns `None` if there is no run.
    pub fn new(runs: &[&Outcome<QuantizeReport>]) -> Option<Self> {
        let all: Vec<Vec<Fact>> = runs.iter().map(|run| compared_facts(&run.report)).collect();
        let differs = |fact: &Fact| all.iter().any(|other| !other.contains(fact));
        let of_float = |nth: usize| all[nth].iter().filter(|fact| OF_FLOAT.contains(&fact.0));
        let has_a_namesake = |nth: usize| {
            (0..runs.len()).any(|other| {
                of_float(nth).eq(of_float(other))
                    && !have_one_float_model(&runs[nth].report, &runs[other].report)
            })
        };
        let name = |(nth, run): (usize, &&Outcome<QuantizeReport>)| {
            let is_changed = |fact: &Fact| {
                fact.0 == "Single layers" && all[nth].iter().any(|it| it.0 == "Method" && differs(it))
            };
            let mut parts: Vec<&str> = all[nth]
                .iter()
                .filter(|fact| differs(fact) || is_changed(fact))
                .map(|fact| fact.1.as_str())
                .collect();
            // What a run lacks goes without saying, unless nothing else sets it apart.
            if parts.iter().any(|part| !part.starts_with("no ")) {
                parts.retain(|part| !part.starts_with("no "));
            }
            let is_unclear = parts.is_empty()
                || has_a_namesake(nth)
                || all.iter().filter(|other| **other == all[nth]).count() > 1;
            parts.extend(run.saved_as().filter(|_| is_unclear).map(|file| file.name.as_str()));
            parts.join("; ")
        };
        let (first, names) = (all.first()?, runs.iter().enumerate().map(name).collect::<Vec<_>>());

        let shared: Vec<&str> =
            first[..4].iter().filter(|fact| !differs(fact)).map(|fact| fact.1.as_str()).collect();
        let opening = if shared.is_empty() {
            String::new()
        } else {
            format!("{}{}.", if runs.len() > 1 { "In all of them: " } else { "" }, shared.join(", "))
        };
        let summary = if (0..runs.len()).any(has_a_namesake) {
            "Some share their files' names but not their float scores, so they are of different models or data. Set each against its own float model.".to_owned()
        } else if first.iter().any(|fact| OF_FLOAT[1..].contains(&fact.0) && differs(fact)) {
            format!(
                "{opening} They were not scored on the same images, so set each against its own float model."
            )
        } else {
            opening
        };
        let header = ["Run", "Float", "In integers", "Agreement", "Against float (95% interval)", "Weights"];
        let named: Vec<(&str, &QuantizeReport)> =
            names.iter().zip(runs).map(|(name, run)| (name.as_str(), &*run.report)).collect();
        Some(Self {
            files: runs.iter().filter_map(|run| run.saved_as().cloned()).collect(),
            table: under(&header, named.iter().map(|&(name, report)| row(name, report))),
            chart: accuracy::saved_runs(&named),
            summary,
        })
    }
}

/// The changes to layers have a fact of their own, so the method's name leaves them out.
fn compared_facts(report: &QuantizeReport) -> Vec<Fact> {
    let mut facts = facts(report);
    for fact in facts.iter_mut().filter(|fact| fact.0 == "Method" && !report.has_only_given_clips()) {
        fact.1 = method_name(report.run.method);
    }
    facts
}

/// Tells whether two reports are of the same float model, as far as they show it. Another device may move an
/// image that is on the edge.
fn have_one_float_model(first: &QuantizeReport, second: &QuantizeReport) -> bool {
    let images_apart = (first.float_accuracy.unwrap_or(1.0) - second.float_accuracy.unwrap_or(1.0)).abs()
        * first.data.scored_samples as f64;
    first.model == second.model
        && images_apart < if first.device.kind == second.device.kind { 0.5 } else { 2.5 }
}

fn row(name: &str, report: &QuantizeReport) -> Vec<String> {
    let score = report.run.score;
    let [float, accuracy] = [report.float_accuracy, score.accuracy].map(|it| it.map_or("–".into(), percent));
    vec![
        name.into(),
        float,
        accuracy,
        score.agreement.map_or("–".into(), percent),
        difference(score.against_float),
        bytes(report.run.weight_bytes),
    ]
}
