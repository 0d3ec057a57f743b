use clipscope_experiment::DeviceChoice;
use clipscope_formats::FormatError;
use clipscope_gpu::GpuError;
use clipscope_model::{ModelError, Note, Question};
use clipscope_quant::Method;

use crate::Cancelled;

/// Why a job gave no report.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The model, the data or a setting. The message names it, the cause and the way out.
    #[error("{0}")]
    Input(String),
    /// The files leave something open, and one of the answers must be given as settings.
    #[error(transparent)]
    Question(Question),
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
        match error.question() {
            Question { cause, answers, .. } if answers.is_empty() => Self::Input(cause),
            question => Self::Question(question),
        }
    }
}

impl Error {
    /// Its message, with the answers if it has any.
    pub fn into_question(self) -> Question {
        if let Self::Question(question) = self { question } else { self.to_string().into() }
    }

    /// Asks, unless the CPU may stand in for the GPU that did not open: it may not for one that was named or demanded.
    pub(crate) fn check_choice_of_gpus(
        error: &GpuError,
        choice: DeviceChoice,
        gpus: &[usize],
    ) -> Result<(), Self> {
        let is_of_a_grant = matches!(error, GpuError::NoneGranted { .. } | GpuError::UnmatchedGrant { .. });
        if gpus.is_empty() && !(is_of_a_grant && choice == DeviceChoice::Gpu) {
            return Ok(());
        }
        Err(Self::about_gpus(error))
    }

    /// The question for GPUs that cannot be used.
    pub fn about_gpus(error: &GpuError) -> Self {
        let other = Note::advice("Name yours by the numbers that `clipscope gpus` lists").give("gpus");
        let other = (!matches!(error, GpuError::NoAdapter | GpuError::NoneGranted { .. })).then_some(other);
        let answers = other.into_iter().chain([Note::advice("Use the CPU").set("device", DeviceChoice::Cpu)]);
        Self::Question(Question::new(error.to_string(), answers))
    }

    pub(crate) fn unlearned(method: Method) -> Self {
        let cause =
            format!("{method} learns its clips in `clipscope train`, and these were not trained with it");
        Self::Question(Question::new(
            cause,
            [Note::advice("Find them without training").set("method", Method::Octav)],
        ))
    }

    pub(crate) fn in_file(file: &str) -> impl Fn(ModelError) -> Self {
        move |error| Self::Input(format!("{file}: {error}"))
    }
}
