//! The versioned envelope around every report.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{DocumentError, Report, checks, report::KINDS};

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

    /// Returns the JSON Schema of every kind of document.
    pub fn schema() -> String {
        serde_json::to_string_pretty(&schemars::schema_for!(Self)).expect("a schema is JSON") + "\n"
    }

    /// The JSON is indented, and ends with a newline.
    pub fn to_json(&self) -> String {
        serde_json::to_string_pretty(self).expect("every key of a document is a string") + "\n"
    }
}
