pub(crate) use clipscope_model::listed;
use clipscope_model::{Note, Question};

/// A file that cannot be used: its name, the cause and the way out.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{}", self.question())]
pub struct FormatError {
    file: String,
    problem: String,
    answers: Vec<Note>,
}

impl FormatError {
    pub(crate) fn new(file: &str, problem: impl ToString) -> Self {
        Self { file: file.to_owned(), problem: problem.to_string(), answers: Vec::new() }
    }

    /// Adds the settings that would each make the file usable.
    pub(crate) fn answered_by(self, answers: impl IntoIterator<Item = Note>) -> Self {
        Self { answers: answers.into_iter().collect(), ..self }
    }

    pub(crate) fn problem(&self) -> &str {
        &self.problem
    }

    /// The question has no answers where only another file would do.
    pub fn question(&self) -> Question {
        Question::new(format!("{}: {}", self.file, self.problem), self.answers.clone())
    }
}

pub(crate) fn cut_off(detail: impl std::fmt::Display) -> String {
    format!("the file is cut off ({detail}). Download or copy it again")
}

/// Says what a file is, if it is one that people mistake for the real thing.
pub(crate) fn lookalike(bytes: &[u8]) -> Option<&'static str> {
    let start = bytes[..bytes.len().min(64)].trim_ascii_start().to_ascii_lowercase();
    if bytes.is_empty() {
        Some("the file is empty. Download or copy it again")
    } else if start.starts_with(b"version https://git-lfs") {
        Some("this is a Git LFS pointer, not the data. Run `git lfs pull` where it came from")
    } else if start.starts_with(b"<!doctype html") || start.starts_with(b"<html") {
        Some("this is a web page, not the data. Download the raw file")
    } else {
        None
    }
}

pub(crate) fn already_quantized(evidence: impl std::fmt::Display) -> String {
    format!("the model is already quantized ({evidence}). Give the float model that it was made from")
}
