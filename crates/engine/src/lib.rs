//! The jobs that the page and the command line share: [`Workbench::quantize`] and [`clip`].
//!
//! A job works in short batches and checks in with its [`Monitor`] between them, which may cancel it.

mod advice;
mod analysis;
mod cache;
mod calibrate;
mod clip;
mod device;
mod error;
mod intake;
mod job;
mod monitor;
mod normalize;
mod quantize;
mod sample;
mod score;
mod split;
mod study;
mod timing;
mod workbench;

pub use clip::{clip, clip_binned};
pub use device::Device;
pub use error::Error;
pub use intake::Intake;
pub use monitor::{Cancelled, Monitor, Unwatched};
pub use sample::{sample_tensor, sample_values};
pub use score::top_class;
pub use split::training_splits;
pub use workbench::{DataOptions, Workbench};
