//! Quantization-aware training (Sakr et al., 2022) of the graphs that inference lowers, on Burn.
//!
//! A [`Run`] starts from an architecture or a model, and trains on some [`Hardware`], with one worker or many. It
//! keeps a [`Folder`] up to date with its report and with a checkpoint, which any other part of Clipscope opens as a
//! model.

mod augment;
mod checks;
mod clips;
mod device;
mod error;
mod exchange;
mod feed;
mod folder;
mod fresh;
mod hardware;
mod host;
mod kernels;
mod learner;
mod link;
mod loss;
mod memory;
mod net;
mod probe;
mod random;
mod recipes;
mod replica;
mod resume;
mod run;
mod scale;
mod setup;
mod stop;
mod tensor;
#[cfg(test)]
mod tests;

pub use error::TrainError;
pub use folder::{Existing, Folder};
pub use hardware::{Hardware, Resources};
pub use link::Sizes;
pub use recipes::Preset;
pub use resume::SavedRun;
pub use run::{Run, Stage, Update, Watcher};
pub use scale::Scaling;
pub use setup::{Options, Start};
