//! The versioned envelope around every report.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    AllReduceReport, CalibrationReport, ClipReport, QuantizeReport, ScaleReport, StudyReport, TrainReport,
    checks,
};

/// An experiment exported by Clipscope. Readers ignore keys that they do not know.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Document {
    #[schemars(extend("const" = Self::FORMAT))]
    format: String,
    #[schemars(range(min = 1, max = Self::VERSION))]
    version: u32,
    #[serde(flatten)]
    pub report: Report,
}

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

const KINDS: [&str; 7] = ["quantize", "clip", "train", "study", "scale", "allreduce", "calibration"];

/// Why text is not a document. Each message continues the file's name.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum DocumentError {
    #[error(
        "this is not a Clipscope experiment. Give the JSON that `clipscope train`, `study`, `scale` or `quantize` saves"
    )]
    Foreign,
    #[error("it has format version {0}, which is newer than this program. Update Clipscope")]
    Newer(u64),
    #[error("it is an experiment of the kind \"{0}\", which is newer than this program. Update Clipscope")]
    NewerKind(String),
    #[error("this experiment is damaged ({0}). Save or copy it again")]
    Damaged(String),
    /// The key is a path, such as `runs[0].recipe.batch`.
    #[error("its `{key}` is {found}, and must be {expected}. Correct that, or save the experiment again")]
    OutOfRange { key: String, found: String, expected: String },
}

impl Document {
    /// The value of the key `format`.
    pub const FORMAT: &str = "clipscope-experiment";
    pub(crate) const VERSION: u32 = 1;

    pub fn new(report: Report) -> Self {
        Self { format: Self::FORMAT.to_owned(), version: Self::VERSION, report }
    }

    /// Reads a document of this format version or an earlier one. Its values must be in range, and agree with one another.
    pub fn from_json(text: &str) -> Result<Self, DocumentError> {
        let damaged = |error: serde_json::Error| DocumentError::Damaged(error.to_string());
        let json: serde_json::Value = match serde_json::from_str(text) {
            Ok(json) => json,
            Err(error) if text.contains(Self::FORMAT) => return Err(damaged(error)),
            Err(_) => return Err(DocumentError::Foreign),
        };
        match (json["version"].as_u64(), json["kind"].as_str()) {
            _ if json["format"] != Self::FORMAT => Err(DocumentError::Foreign),
            (Some(version), _) if version > Self::VERSION.into() => Err(DocumentError::Newer(version)),
            (_, Some(kind)) if !KINDS.contains(&kind) => Err(DocumentError::NewerKind(kind.to_owned())),
            _ => match serde_json::from_value::<Self>(json.clone()) {
                Ok(document) => {
                    checks::ranges(&json, &serde_json::from_str(&document.to_json()).map_err(damaged)?)?;
                    checks::structure(&document.report).map(|()| document)
                }
                // A type that refuses a number does not say where it is.
                Err(error) => checks::ranges(&json, &json).and(Err(damaged(error))),
            },
        }
    }

    /// The JSON Schema of every kind of document.
    pub fn schema() -> String {
        serde_json::to_string_pretty(&schemars::schema_for!(Self)).expect("a schema is JSON") + "\n"
    }

    /// Indented, and with a newline at the end.
    pub fn to_json(&self) -> String {
        serde_json::to_string_pretty(self).expect("every key of a document is a string") + "\n"
    }
}
