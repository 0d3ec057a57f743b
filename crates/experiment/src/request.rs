//! What to put in a report. These are plain data, so the page can send them to its worker.

use std::{fmt, str::FromStr};

use clipscope_model::Settings;
use clipscope_quant::{Method, SettingError, keyword_enum};
use serde::{Deserialize, Serialize};

use crate::{Budget, ClipSettings, Goal, Look, Operand};

keyword_enum! {
    /// Where a job is to run.
    #[derive(Default)]
    #[non_exhaustive]
    pub enum DeviceChoice {
        /// Uses a real GPU if there is one, and otherwise the CPU.
        #[default]
        Auto = "auto",
        Cpu = "cpu",
        /// Uses any adapter, even a software one.
        Gpu = "gpu",
    }
}

/// Beside the settings, each field asks for the [`crate::Analyses`] field of its name.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct QuantizeRequest {
    pub settings: Settings,
    /// Only this many samples are scored, from the first on.
    pub limit: Option<usize>,
    /// A second method, to score at the same widths.
    pub baseline: Option<Method>,
    pub histograms: bool,
    pub inspection: Option<Target>,
    pub map: bool,
    pub ladder: bool,
    pub stages: bool,
    pub bits_sweep: bool,
    pub snr: bool,
    pub sensitivity: bool,
    pub fit_size: Option<Budget>,
    /// The widths are searched for, and the model that is found is the one that is scored.
    pub goal: Option<Goal>,
    pub answers: bool,
    pub close_up: Option<Look>,
    /// The image with this index in the test split is traced.
    pub trace: Option<usize>,
    /// The outputs that the trace follows. In any other layer it follows the largest.
    pub trace_outputs: Vec<TracedOutput>,
    pub benchmark: bool,
    /// Scores nearest rounding first, and shows that while compensated rounding is worked out.
    pub preview: bool,
}

/// The tensor to inspect.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Target {
    /// If this is absent, the middle layer is inspected.
    pub layer: Option<String>,
    pub operand: Operand,
    /// This matters only where each channel has its own clip.
    pub channel: usize,
}

impl Target {
    /// Targets the first channel of the middle layer.
    pub fn new(operand: Operand) -> Self {
        Self { operand, ..Self::default() }
    }
}

/// One output of a layer, spelled `LAYER:CHANNEL` or `LAYER:CHANNEL,ROW,COLUMN`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct TracedOutput {
    pub layer: String,
    /// These are the output's channel, row and column.
    pub position: [usize; 3],
}

impl fmt::Display for TracedOutput {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [channel, row, column] = self.position;
        write!(f, "{}:{channel},{row},{column}", self.layer)
    }
}

impl FromStr for TracedOutput {
    type Err = SettingError;

    fn from_str(text: &str) -> Result<Self, SettingError> {
        let parse = || {
            let (layer, place) = text.rsplit_once(':')?;
            let indices: Vec<usize> =
                place.split(',').map(|it| it.trim().parse().ok()).collect::<Option<_>>()?;
            let position =
                if let [channel] = indices[..] { [channel, 0, 0] } else { indices.try_into().ok()? };
            Some(Self { layer: layer.to_owned(), position })
        };
        parse().ok_or_else(|| SettingError::new("LAYER:CHANNEL or LAYER:CHANNEL,ROW,COLUMN", text))
    }
}

/// What to put in a [`crate::ClipReport`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ClipRequest {
    pub settings: ClipSettings,
    /// Asks for a [`crate::Explanation`] of each tensor.
    pub explain: bool,
    /// The explanation's recursion starts here, in place of the mean nonzero magnitude.
    pub first_guess: Option<f32>,
    /// Asks for a [`crate::Timing`] of each tensor.
    pub timing: bool,
}

impl ClipRequest {
    /// Asks for the clips alone.
    pub fn new(settings: ClipSettings) -> Self {
        Self { settings, explain: false, first_guess: None, timing: false }
    }
}

keyword_enum! {
    /// A seeded tensor to experiment on.
    #[derive(Default)]
    pub enum Sample {
        #[default]
        Gaussian = "gaussian",
        Laplace = "laplace",
        /// The distribution has 3 degrees of freedom.
        StudentT = "student-t",
        /// A Gaussian with its negatives set to zero.
        Relu = "relu",
        /// SiLU of a Gaussian with a deviation of 2. Its negative side is short.
        Silu = "silu",
        /// A Gaussian with nine values in ten set to zero.
        Sparse = "sparse",
        /// A Gaussian and five values near 400: the case of the paper's Appendix G.
        Outliers = "outliers",
    }
}

/// How far the present stage of a job is.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Progress {
    pub stage: String,
    pub done: usize,
    pub total: usize,
}
