//! The experiment document: what `--json` prints and the page exports. `docs/formats.md` lists its keys.
//!
//! Accuracies are fractions. Readers ignore keys that they do not know.

mod analysis;
mod clips;
mod document;
mod quantize;
mod recipe;
mod request;
mod score;
mod summary;
mod tensor;
mod train;
pub mod words;

pub use analysis::*;
pub use clips::{ClipsError, apply_clips};
pub use document::{DeviceInfo, DeviceKind, Document, DocumentError, Report};
pub use quantize::*;
pub use recipe::{Augmentation, Qat, Recipe, Schedule};
pub use request::*;
pub use score::{Difference, Score};
pub use summary::{Group, Spread};
pub use tensor::*;
pub use train::*;
