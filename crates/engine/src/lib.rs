//! The jobs that the page and the command line share: [`Workbench::quantize`] and [`clip()`].
//!
//! A job works in short batches and checks in with its [`Monitor`] between them, which may cancel it.

mod advice;
mod analysis;
mod cache;
mod calibrate;
mod clip;
mod device;
mod error;
mod explanation;
mod intake;
mod job;
mod monitor;
mod options;
mod quantize;
mod sample;
mod score;
mod settle;
mod split;
mod subject;
mod timing;
mod workbench;

pub use clip::clip;
pub use device::Device;
pub use error::Error;
pub use monitor::{Cancelled, Monitor, Unwatched};
pub use options::DataOptions;
pub use workbench::Workbench;

// For the page, training and the benchmarks.
#[doc(hidden)]
pub use self::{
    clip::clip_binned,
    intake::{Intake, check_raw},
    sample::{sample_tensor, sample_values},
    score::top_class,
    settle::{Places, Settled, natural_reading, numbered_by, reading_notes},
    split::{fingerprints, held_out_for_training, training_splits},
};
