//! Bytes to tensors and data sets. Nothing here opens a file, so the page reads what the command line does.

mod cifar;
mod dataset;
mod error;
mod idx;
mod npy;
mod safetensors;
mod tensors;
mod text;

pub use dataset::{Dataset, is_dataset_file, read_dataset};
pub use error::FormatError;
pub use tensors::read_tensors;
pub use text::decode_text;

/// A file's contents, and the name that messages call it by.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct File {
    pub name: String,
    pub bytes: Vec<u8>,
}

impl File {
    pub fn new(name: impl Into<String>, bytes: impl Into<Vec<u8>>) -> Self {
        Self { name: name.into(), bytes: bytes.into() }
    }
}
