//! Quantization-aware training (Sakr et al., 2022) of the graphs that inference lowers, and of BERT, on Burn.
//!
//! A [`Run`] starts from an architecture or a model, and trains on some [`Hardware`], with one worker or many. It
//! keeps a [`Folder`] up to date with its report and with a checkpoint. Any other part of Clipscope opens a graph's
//! checkpoint as a model.

mod augment;
mod beginning;
mod calibration;
mod checks;
mod classification;
mod clips;
mod defaults;
mod device;
mod distill;
mod error;
mod exchange;
mod feed;
mod fine_tuning;
mod folder;
mod fresh;
mod hardware;
mod host;
mod images;
mod kernels;
mod learner;
mod link;
mod loss;
mod memory;
mod net;
mod optimizer;
mod options;
mod parameter;
mod probe;
mod random;
mod recipes;
mod replica;
mod resume;
mod run;
mod scale;
mod selection;
mod setup;
mod squad;
mod stop;
mod task;
mod tensor;
#[cfg(test)]
mod tests;
mod training;
mod watcher;

pub use calibration::Calibration;
pub use defaults::{DEFAULT_ARCHITECTURE, RecipeRequest};
pub use distill::{DistillOptions, Distiller};
pub use error::TrainError;
pub use folder::{Existing, Folder};
pub use hardware::{Hardware, Resources};
pub use link::SweepSizes;
pub use options::{Options, Start};
pub use recipes::Preset;
pub use resume::SavedRun;
pub use run::Run;
pub use scale::Scaling;
pub use squad::Questions;
pub use task::Data;
pub use watcher::{Stage, Update, Watcher};
