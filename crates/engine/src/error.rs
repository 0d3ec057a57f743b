use clipscope_formats::FormatError;
use clipscope_gpu::GpuError;
use clipscope_model::ModelError;

use crate::Cancelled;

/// Why a job gave no report.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The model, the data or a setting. The message names it, the cause and the way out.
    #[error("{0}")]
    Input(String),
    /// The GPU failed, on a device that may not fall back.
    #[error(transparent)]
    Gpu(#[from] GpuError),
    /// The monitor ended the job.
    #[error("cancelled")]
    Cancelled,
}

impl From<Cancelled> for Error {
    fn from(_: Cancelled) -> Self {
        Self::Cancelled
    }
}

impl From<FormatError> for Error {
    fn from(error: FormatError) -> Self {
        Self::Input(error.to_string())
    }
}

impl Error {
    pub(crate) fn in_file(file: &str) -> impl Fn(ModelError) -> Self {
        move |error| Self::Input(format!("{file}: {error}"))
    }
}
