//! Saved runs side by side, each named by what sets it apart.

use clipscope_experiment::{QuantizeReport, words::*};

use crate::{
    chart::Chart,
    describe::{facts, names_by_difference},
    figures::accuracy,
    inputs::FileRef,
    job::Outcome,
    rows::{Rows, under},
};

#[derive(Clone, Debug, PartialEq)]
pub struct Comparison {
    /// One for each row of the table.
    pub files: Vec<FileRef>,
    pub table: Rows,
    pub chart: Chart,
    /// What differs, and what that allows the reader to conclude.
    pub summary: String,
}

impl Comparison {
    /// `None` without a run.
    pub fn new(runs: &[&Outcome<QuantizeReport>]) -> Option<Self> {
        let (first, names) = (facts(&runs.first()?.report), names_by_difference(runs));
        let row = |(run, name): (&&Outcome<QuantizeReport>, &String)| {
            let (report, score) = (&run.report, run.report.run.score);
            let [float, accuracy] =
                [report.float_accuracy, score.accuracy].map(|it| it.map_or("–".into(), percent));
            let size = bytes(report.run.weight_bytes);
            vec![
                name.clone(),
                float,
                accuracy,
                percent(score.agreement),
                difference(score.against_float),
                size,
            ]
        };
        let header = ["Run", "Float", "In integers", "Agreement", "Against float (95% interval)", "Weights"];
        let differs = |fact: &&(&str, String)| runs.iter().any(|run| !facts(&run.report).contains(fact));
        let differing: Vec<&str> = first.iter().filter(differs).map(|fact| fact.0).collect();
        let shared: Vec<&str> =
            first[..4].iter().filter(|fact| !differs(fact)).map(|fact| fact.1.as_str()).collect();
        let sentences = [
            (!shared.is_empty()).then(|| {
                format!("{}{}.", if runs.len() > 1 { "In all of them: " } else { "" }, shared.join(", "))
            }),
            differing.iter().any(|heading| ["Data", "Scored on", "Preprocessing"].contains(heading)).then(
                || {
                    "They were not scored on the same images, so set each against its own float model."
                        .to_owned()
                },
            ),
        ];
        let named: Vec<(&str, &QuantizeReport)> =
            names.iter().zip(runs).map(|(name, run)| (name.as_str(), &*run.report)).collect();
        Some(Self {
            files: runs.iter().filter_map(|run| run.saved_as().cloned()).collect(),
            table: under(&header, runs.iter().zip(&names).map(row)),
            chart: accuracy::saved_runs(&named),
            summary: sentences.into_iter().flatten().collect::<Vec<_>>().join(" "),
        })
    }
}
