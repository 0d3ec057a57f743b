//! The kinds of report that a document can hold.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    AllReduceReport, CalibrationReport, ClipReport, QuantizeReport, ScaleReport, StudyReport, TrainReport,
};

/// A report's keys stand at the top level of its document, beside `kind`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Report {
    Quantize(Box<QuantizeReport>),
    Clip(Box<ClipReport>),
    Train(Box<TrainReport>),
    Study(Box<StudyReport>),
    Scale(Box<ScaleReport>),
    #[serde(rename = "allreduce")]
    AllReduce(Box<AllReduceReport>),
    Calibration(Box<CalibrationReport>),
}

/// The values that the key `kind` can have.
pub(crate) const KINDS: [&str; 7] =
    ["quantize", "clip", "train", "study", "scale", "allreduce", "calibration"];
