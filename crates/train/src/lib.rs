//! Quantization-aware training (Sakr et al., 2022) of the graphs that inference lowers, on Burn.
//!
//! A [`Run`] starts from an architecture or a model, and trains on a [`Device`]. It keeps a [`Folder`] up to date
//! with its report and with a checkpoint, which any other part of Clipscope opens as a model.

mod augment;
mod checks;
mod clips;
mod device;
mod error;
mod feed;
mod folder;
mod fresh;
mod kernels;
mod learner;
mod loss;
mod net;
mod random;
mod recipes;
mod resume;
mod run;
mod setup;
mod tensor;
#[cfg(test)]
mod tests;

pub use device::Device;
pub use error::TrainError;
pub use folder::{Existing, Folder};
pub use recipes::Preset;
pub use resume::SavedRun;
pub use run::{Run, Stage, Update, Watcher};
pub use setup::{Options, Start};
