//! Files on disk and on the network: reading, downloading, and writing atomically. Native only.

mod atomic;
mod catalogue;
mod client;
mod disk;
mod download;
mod environment;
mod hub;
mod proxy;
mod temporary;

use std::{
    io::{self, ErrorKind},
    path::{Path, PathBuf},
};

pub use atomic::{check_writable, write};
pub use catalogue::{DataSource, RemoteFile};
use clipscope_formats::FormatError;
pub use disk::{folder_of_table, open_dataset, open_dataset_for, open_dataset_with, read};
pub use download::Transfer;
pub use environment::Environment;
pub use hub::Hub;
pub use temporary::is_temporary;

/// Why a file could not be read, written or fetched. The message names it, the cause and the way out.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum StoreError {
    #[error("{}: cannot {action} it: {}", path.display(), explain(cause))]
    Io { path: PathBuf, action: &'static str, cause: io::Error },
    #[error("{source_name}: {problem}")]
    #[non_exhaustive]
    Download { source_name: String, problem: String },
    #[error(transparent)]
    Format(#[from] FormatError),
}

fn explain(cause: &io::Error) -> String {
    match cause.kind() {
        ErrorKind::NotFound => "there is no such file or folder. Check the path".into(),
        ErrorKind::IsADirectory => "it is a folder. Name a file".into(),
        ErrorKind::NotADirectory => "a part of its path is a file, not a folder. Check the path".into(),
        ErrorKind::PermissionDenied => "permission is denied. Check its owner and mode".into(),
        _ => cause.to_string(),
    }
}

fn failed(action: &'static str, path: &Path) -> impl Fn(io::Error) -> StoreError {
    move |cause| StoreError::Io { path: path.to_owned(), action, cause }
}

fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}
