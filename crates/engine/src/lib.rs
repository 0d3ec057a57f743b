//! The jobs that the page and the command line share: [`Workbench::quantize`] and [`clip()`].
//!
//! A job works in short batches and checks in with its [`Monitor`] between them, which may cancel it.

mod advice;
mod analysis;
mod barriers;
mod batches;
mod cache;
mod clip;
mod context;
mod coverage;
mod crew;
mod describe;
mod device;
mod error;
mod explanation;
mod export;
mod metric;
mod monitor;
mod observer;
mod options;
mod original;
mod passes;
mod preprocess;
mod progress;
mod report;
mod runner;
mod search;
mod settle;
mod split;
mod synthetic;
mod timing;
mod trial;
mod workbench;
mod workload;

pub use clip::clip;
pub use device::Device;
pub use error::Error;
pub use export::Export;
pub use monitor::{Cancelled, Monitor, Unwatched};
pub use options::DataOptions;
pub use workbench::Workbench;

// These are exported for the page, training and the benchmarks.
pub use self::{
    barriers::barriers,
    clip::clip_binned,
    crew::{Helper, Helpers, Reply},
    metric::top_class,
    passes::Trial,
    preprocess::{Preprocessor, check_raw},
    settle::{Places, Settled, natural_reading, numbered_by, reading_notes},
    split::{fingerprints, held_out_for_training, training_splits},
    synthetic::{sample_tensor, sample_values},
    workbench::Distilling,
};
