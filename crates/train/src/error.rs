use clipscope_dist::GroupError;
use clipscope_formats::FormatError;
use clipscope_store::StoreError;

/// Why a run could not start or go on. A run that diverges or is interrupted has a report instead.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum TrainError {
    /// The model, the data, the folder or a setting. The message names it, the cause and the way out.
    #[error("{0}")]
    Input(String),
    /// With the device's own words.
    #[error("the GPU failed ({0}). Resume with --device cpu, or start again with a smaller batch")]
    Device(String),
    /// Another worker's error, with its rank.
    #[error("worker {0}: {1}")]
    Worker(usize, String),
    #[error(transparent)]
    Group(GroupError),
    #[error(transparent)]
    Engine(#[from] clipscope_engine::Error),
    #[error(transparent)]
    Format(#[from] FormatError),
    #[error(transparent)]
    Store(#[from] StoreError),
}

impl From<GroupError> for TrainError {
    fn from(error: GroupError) -> Self {
        match error {
            GroupError::Fetch(cause) => Self::Device(cause),
            other => Self::Group(other),
        }
    }
}
