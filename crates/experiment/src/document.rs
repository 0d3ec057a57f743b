use std::fmt;

use clipscope_quant::keyword_enum;
use serde::{Deserialize, Serialize};

use crate::{ClipReport, QuantizeReport};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Document {
    format: String,
    version: u32,
    #[serde(flatten)]
    pub report: Report,
}

/// A report's keys stand at the top level of its document, beside `kind`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Report {
    Quantize(Box<QuantizeReport>),
    Clip(Box<ClipReport>),
}

impl Document {
    pub const FORMAT: &str = "clipscope-experiment";
    pub const VERSION: u32 = 1;

    pub fn new(report: Report) -> Self {
        Self { format: Self::FORMAT.to_owned(), version: Self::VERSION, report }
    }

    pub fn to_json(&self) -> String {
        serde_json::to_string_pretty(self).expect("every key of a document is a string") + "\n"
    }
}

keyword_enum! {
    pub enum DeviceKind {
        Cpu = "cpu",
        Gpu = "gpu",
    }
}

/// What computed a report.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct DeviceInfo {
    pub kind: DeviceKind,
    /// The instruction set, or the adapter.
    pub name: String,
    /// The graphics API; absent on the CPU.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub api: Option<String>,
    /// An adapter that runs shaders on the processor. Its speed says nothing about a GPU's.
    pub software: bool,
    pub threads: usize,
    /// Since the device was opened.
    pub shader_launches: u64,
    /// Why this device, where it is not the obvious one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// The GPU's failure, if the CPU took over from it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub failure: Option<String>,
}

impl fmt::Display for DeviceInfo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.api {
            Some(api) if self.software => write!(f, "{} ({api}, software adapter)", self.name),
            Some(api) => write!(f, "{} ({api})", self.name),
            None if self.threads > 1 => write!(f, "CPU ({}, {} threads)", self.name, self.threads),
            None => write!(f, "CPU ({})", self.name),
        }
    }
}
