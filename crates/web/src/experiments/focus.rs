//! The part of an experiment that is in view, and the others that could be.

use clipscope_experiment::TensorRole;
use clipscope_quant::keyword_enum;

use super::{BUNDLED, distinct};

keyword_enum! {
    /// A moment in the course of training.
    pub enum Moment {
        Start = "start",
        Middle = "middle",
        End = "end",
    }
}

/// What the charts show. A name that the experiment does not have stands for the default.
#[derive(Clone, Debug, PartialEq)]
pub struct Focus {
    pub experiment: String,
    pub model: Option<String>,
    pub bits: Option<String>,
    pub layer: Option<String>,
    pub moment: Moment,
    /// The charts show a calibration's tensors of this role.
    pub role: TensorRole,
    /// This numbers the paper's table from 1. Without it, the table nearest to the experiment is shown.
    pub table: Option<usize>,
    /// The name of a scaling experiment, and the row whose step is drawn.
    pub timing: Option<String>,
    pub timeline: Option<String>,
    /// These replace an imported report's own samples in an epoch, and its bytes of gradients in a step.
    pub samples: Option<usize>,
    pub gradient_bytes: Option<usize>,
    pub levers: Levers,
}

/// The levers of the what-if chart. One that is absent stands where the experiment had it.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Levers {
    pub gb_per_second: Option<f64>,
    pub latency_microseconds: Option<f64>,
    pub batch: Option<f64>,
    pub gradient_bits: Option<f64>,
}

impl Default for Focus {
    fn default() -> Self {
        Self {
            experiment: BUNDLED[0].key.into(),
            model: None,
            bits: None,
            layer: None,
            moment: Moment::Start,
            role: TensorRole::Input,
            table: None,
            timing: None,
            timeline: None,
            samples: None,
            gradient_bytes: None,
            levers: Levers::default(),
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Offered {
    pub names: Vec<String>,
    pub chosen: String,
}

impl Offered {
    /// Chooses the name that is asked for, or else the one that `usual` picks from their number.
    pub(super) fn new(
        names: impl Iterator<Item = String>,
        asked: &Option<String>,
        usual: fn(usize) -> usize,
    ) -> Option<Self> {
        let names = Some(distinct(names)).filter(|names| !names.is_empty())?;
        let asked = asked.clone().filter(|asked| names.contains(asked));
        Some(Self { chosen: asked.unwrap_or_else(|| names[usual(names.len())].clone()), names })
    }
}
