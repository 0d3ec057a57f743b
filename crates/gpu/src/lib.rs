//! The clip reductions and the integer program on `shaders/`, the same natively and in a browser.
//!
//! The device is opened with WebGPU's default limits, so what passes here fits every browser.

#[cfg(not(target_arch = "wasm32"))]
mod adapters;
mod commands;
mod conv;
mod device;
mod error;
mod formula;
mod histogram;
mod instance;
mod pace;
mod pack;
mod platform;
mod program;
mod reduce;
mod resident;
mod schedule;
mod shader;
mod step;
mod stopwatch;
pub mod training;

#[cfg(not(target_arch = "wasm32"))]
pub use adapters::{Adapters, Listed};
pub use device::{Adapter, Counts, Gpu};
pub use error::GpuError;
pub use stopwatch::{Lap, Laps};

// A program runs on the GPU through `clipscope-engine`, which batches it and can fall back.
pub use self::{histogram::GpuHistogram, program::GpuProgram, resident::GpuTensor};
