//! The experiment document: what `--json` prints and the page exports. `docs/formats.md` lists its keys.
//!
//! Accuracies are fractions. Readers ignore keys that they do not know.

mod allreduce;
mod analysis;
mod benchmark;
mod calibration;
mod checks;
mod clips;
mod cluster;
mod coverage;
mod differences;
mod document;
mod error;
mod forecast;
mod imported;
mod notes;
mod numbers;
mod output;
mod parallel;
mod quantize;
mod recipe;
mod report;
mod request;
mod scale;
mod score;
mod spread;
mod steps;
mod summary;
pub mod tables;
mod tensor;
mod train;
pub mod words;

pub use allreduce::*;
pub use analysis::*;
pub use benchmark::{Benchmark, Lap, Work};
pub use calibration::*;
pub use clips::{ClipsError, apply_clips};
pub use cluster::*;
pub use coverage::{Coverage, FloatPart};
pub use document::Document;
pub use error::DocumentError;
pub use forecast::{Forecast, Scenario};
pub use output::*;
pub use parallel::*;
pub use quantize::*;
pub use recipe::{Augmentation, BatchNorm, Optimizer, Qat, Recipe, Schedule, Scheme};
pub use report::Report;
pub use request::*;
pub use scale::*;
pub use score::{Difference, NOISELESS_DB, Score};
pub use spread::Spread;
pub use steps::*;
pub use summary::Group;
pub use tensor::*;
pub use train::*;
