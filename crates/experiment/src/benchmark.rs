//! How fast a device clips a tensor and runs a model.

use clipscope_quant::keyword_enum;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::numbers::{count, duration, number};

keyword_enum! {
    #[non_exhaustive]
    pub enum Work {
        Max = "max",
        Octav = "octav",
        /// Runs the paper's ten steps, each a pass over the tensor. Only a GPU does this.
        Recursion = "recursion",
        FloatModel = "float-model",
        IntegerModel = "integer-model",
    }
}

/// Clips are timed on a Gaussian tensor that is on the device already. A model's time includes uploading its
/// images.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Benchmark {
    pub laps: Vec<Lap>,
    /// This is the browser's user agent, if the page ran the benchmark.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub browser: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Lap {
    pub work: Work,
    /// This counts values for a clip, and images for a model.
    pub items: usize,
    /// This is the time until the host has the answer, as the median of several rounds.
    pub seconds: f64,
    /// This time runs from the start of the first shader to the end of the last, where the adapter has
    /// timestamp queries.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub shader_seconds: Option<f64>,
    /// This is the clip that the work found. A model's lap has none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub clip: Option<f32>,
}

impl Lap {
    /// Returns the items per second, unless the lap's figures make no sense.
    pub fn speed(&self) -> Option<f64> {
        Some(self.items as f64 / self.seconds).filter(|speed| speed.is_normal() && *speed > 0.0)
    }
}

impl Benchmark {
    /// The first row is the header.
    pub fn table(&self) -> Vec<Vec<String>> {
        let has_timestamps = self.laps.iter().any(|lap| lap.shader_seconds.is_some());
        let row = |[work, size, time, shaders, speed]: [String; 5]| {
            [work, size, time].into_iter().chain(has_timestamps.then_some(shaders)).chain([speed]).collect()
        };
        let cells = |lap: &Lap| {
            let (name, unit) = match lap.work {
                Work::Max => ("Max-scaling's clip", "values"),
                Work::Octav => ("OCTAV's clip", "values"),
                Work::Recursion => ("OCTAV in ten passes", "values"),
                Work::FloatModel => ("The float model", "images"),
                Work::IntegerModel => ("The integer model", "images"),
            };
            let speed = match lap.speed() {
                Some(rate @ 1e9..) => format!("{} billion", number(rate / 1e9)),
                Some(rate @ 1e6..) => format!("{} million", number(rate / 1e6)),
                Some(rate @ 100.0..) => count(rate.round() as usize),
                rate => rate.map_or("–".into(), number),
            };
            let shaders = lap.shader_seconds.map_or("–".into(), duration);
            [name.into(), format!("{} {unit}", count(lap.items)), duration(lap.seconds), shaders, speed]
        };
        let header = ["Work", "Of", "Time", "In shaders", "Per second"].map(str::to_owned);
        [header].into_iter().chain(self.laps.iter().map(cells)).map(row).collect()
    }
}
