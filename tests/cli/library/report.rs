use std::error::Error;

use clipscope_experiment::{Document, Report};

/// The accuracy in a file that `quantize --report` or the page has saved. Data without labels gives none.
pub fn accuracy(json: &str) -> Result<Option<f64>, Box<dyn Error>> {
    match Document::from_json(json)?.report {
        Report::Quantize(report) => Ok(report.run.score.accuracy),
        _ => Err("this is another kind of experiment".into()),
    }
}
