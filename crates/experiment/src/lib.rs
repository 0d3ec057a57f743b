//! The experiment document: what `--json` prints and the page exports. `docs/formats.md` lists its keys.
//!
//! Accuracies are fractions. Readers ignore keys that they do not know.

mod analysis;
mod clips;
mod document;
mod quantize;
mod request;
mod score;
mod tensor;
pub mod words;

pub use analysis::*;
pub use clips::{ClipsError, apply_clips};
pub use document::{DeviceInfo, DeviceKind, Document, Report};
pub use quantize::*;
pub use request::*;
pub use score::{Difference, Score};
pub use tensor::*;
