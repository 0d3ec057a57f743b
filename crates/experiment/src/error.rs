//! Why a document is refused.

/// Why text is not a document. Each message continues the file's name.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum DocumentError {
    #[error(
        "this is not a Clipscope experiment. Give the JSON that `clipscope train`, `study`, `scale` or `quantize` saves"
    )]
    Foreign,
    #[error("it has format version {0}, which is newer than this program. Update Clipscope")]
    Newer(u64),
    #[error("it is an experiment of the kind \"{0}\", which is newer than this program. Update Clipscope")]
    NewerKind(String),
    #[error("this experiment is damaged ({0}). Save or copy it again")]
    Damaged(String),
    /// The key is a path, such as `runs[0].recipe.batch`.
    #[error("its `{key}` is {found}, and must be {expected}. Correct that, or save the experiment again")]
    OutOfRange { key: String, found: String, expected: String },
}
