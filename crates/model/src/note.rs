//! What Clipscope tells its user, as data. Each front end words a remedy in its own way: as flags, or as a button.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// How much a note matters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Severity {
    /// Something was assumed or passed over.
    Info,
    /// The result does not show what it may seem to.
    Warning,
    /// Something that the user could do.
    Advice,
}

/// A change of one setting. Settings have the same names on the command line, in links and in study files.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct SettingChange {
    pub setting: String,
    /// A switch is turned on by `true`. This is absent where only the user knows the value.
    pub value: Option<String>,
}

/// A remark on a result, with the settings that would mend its cause.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Note {
    pub severity: Severity,
    /// It has no final full stop, and names no flag or control.
    pub text: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub remedy: Vec<SettingChange>,
}

impl Note {
    /// How the experiment document marks a warning among its sentences.
    pub const WARNING_MARK: &str = "warning: ";

    pub fn info(text: impl Into<String>) -> Self {
        Self { severity: Severity::Info, text: text.into(), remedy: Vec::new() }
    }

    pub fn warning(text: impl Into<String>) -> Self {
        Self { severity: Severity::Warning, ..Self::info(text) }
    }

    pub fn advice(text: impl Into<String>) -> Self {
        Self { severity: Severity::Advice, ..Self::info(text) }
    }

    /// Adds this value of a setting to the remedy.
    pub fn set(mut self, setting: &str, value: impl ToString) -> Self {
        self.remedy.push(SettingChange { setting: setting.to_owned(), value: Some(value.to_string()) });
        self
    }

    /// Adds a setting to the remedy, whose value the user must supply.
    pub fn give(mut self, setting: &str) -> Self {
        self.remedy.push(SettingChange { setting: setting.to_owned(), value: None });
        self
    }

    pub fn is_warning(&self) -> bool {
        self.severity == Severity::Warning
    }
}

/// The sentence that the experiment document stores, which ends in the remedy as a shell takes it.
impl fmt::Display for Note {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", if self.is_warning() { Self::WARNING_MARK } else { "" }, self.text)?;
        let changes: Vec<String> = self.remedy.iter().map(ToString::to_string).collect();
        if changes.is_empty() { Ok(()) } else { write!(f, " ({})", changes.join(" ")) }
    }
}

impl fmt::Display for SettingChange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.value.as_deref() {
            None | Some("true") => write!(f, "--{}", self.setting),
            Some(value) => write!(f, "--{} {}", self.setting, shell_word(value)),
        }
    }
}

/// Any text as one word of a POSIX shell.
pub fn shell_word(text: &str) -> String {
    let is_plain = |c: char| c.is_alphanumeric() || "-_.,:/=+".contains(c);
    if text.chars().all(is_plain) { text.to_owned() } else { format!("'{}'", text.replace('\'', r"'\''")) }
}

/// Why work cannot begin until the user decides something, and the answers that would each let it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Question {
    /// The reason for asking, without a final full stop.
    pub cause: String,
    /// The answers, the likeliest first. Each is an imperative with a capital letter.
    pub answers: Vec<Note>,
}

impl Question {
    pub fn new(cause: impl Into<String>, answers: impl IntoIterator<Item = Note>) -> Self {
        Self { cause: cause.into(), answers: answers.into_iter().collect() }
    }
}

impl From<String> for Question {
    fn from(cause: String) -> Self {
        Self::new(cause, [])
    }
}

impl fmt::Display for Question {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.cause)?;
        for (nth, answer) in self.answers.iter().enumerate() {
            let answer = answer.to_string();
            let (initial, rest) = answer.split_at(answer.ceil_char_boundary(1));
            match nth {
                0 => write!(f, ". {answer}")?,
                _ => write!(f, "; or {}{rest}", initial.to_lowercase())?,
            }
        }
        Ok(())
    }
}

impl std::error::Error for Question {}

/// The first `most` names, and how many more there are.
pub fn listed(names: impl IntoIterator<Item = impl AsRef<str>>, most: usize) -> String {
    let mut names = names.into_iter();
    let shown: Vec<String> = names.by_ref().take(most).map(|name| name.as_ref().to_owned()).collect();
    match names.count() {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_users_text_stays_one_word_of_the_shell() {
        let answers =
            [Note::advice("Take it").set("labels", "it's $(x)"), Note::advice("Swap").set("bgr", true)];
        assert_eq!(
            Question::new("a.csv: two columns", answers).to_string(),
            r"a.csv: two columns. Take it (--labels 'it'\''s $(x)'); or swap (--bgr)"
        );
    }
}
