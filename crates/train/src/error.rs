use clipscope_dist::GroupError;
use clipscope_formats::FormatError;
use clipscope_model::{Note, Question};
use clipscope_store::StoreError;

/// Why a run could not start or go on. A run that diverges or is interrupted has a report instead.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum TrainError {
    /// The model, the data, the folder or a setting is wrong. The message names it, the cause and the way out.
    #[error("{0}")]
    Input(String),
    /// An input is wrong, and a change of settings would mend it.
    #[error(transparent)]
    Question(Question),
    /// A run cannot continue on this data.
    #[error(
        "{name}: these are not the {kind} that the run started with. Give those, or start a new run in another folder"
    )]
    #[non_exhaustive]
    OtherData { name: String, kind: &'static str },
    /// The GPU failed, and this holds its own words.
    #[error("the GPU failed ({0}). Resume on the CPU, or start again with a smaller batch")]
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

impl TrainError {
    pub(crate) fn asking(cause: impl Into<String>, answers: impl IntoIterator<Item = Note>) -> Self {
        Self::Question(Question::new(cause, answers))
    }

    /// The error for a setting that is out of its range.
    pub(crate) fn must_be(setting: &str, rule: impl std::fmt::Display) -> Self {
        Self::asking(
            format!("{setting} cannot have this value here"),
            [Note::advice(format!("Give {rule}")).give(setting)],
        )
    }
}

impl From<GroupError> for TrainError {
    fn from(error: GroupError) -> Self {
        match error {
            GroupError::Fetch(cause) => Self::Device(cause),
            other => Self::Group(other),
        }
    }
}
