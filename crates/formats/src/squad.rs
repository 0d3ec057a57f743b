//! Questions with their answers, as SQuAD publishes them or as Hugging Face's `datasets` exports them.

use std::{collections::HashMap, ops::Range, sync::Arc};

use serde::Deserialize;
use serde_json::Value;

use crate::{
    File, FormatError, decode_text,
    error::{cut_off, lookalike},
};

const WAY_OUT: &str = "Give SQuAD's JSON: data, paragraphs, context, qas, question and answers";

/// The questions of one file, in its order.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Squad {
    pub questions: Vec<Question>,
    /// This counts the questions that were left out for having no answer, such as SQuAD 2.0's impossible
    /// ones.
    pub unanswered: usize,
}

/// A question, and the paragraph that answers it.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Question {
    /// Articles are numbered from 0 as they first appear.
    pub article: usize,
    pub context: Arc<str>,
    pub text: String,
    /// There is at least one answer.
    pub answers: Vec<String>,
    /// The bytes of the first answer that the context holds.
    pub span: Option<Range<usize>>,
    /// This is true if the span is elsewhere than the file says.
    pub is_moved: bool,
}

/// An article, a paragraph, a question or an exported row: each has some of these keys.
#[derive(Deserialize)]
struct Entry {
    title: Option<Value>,
    context: Option<String>,
    question: Option<String>,
    answers: Option<Answers>,
    #[serde(alias = "paragraphs", alias = "qas")]
    data: Option<Vec<Entry>>,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "answers must be a list with a text and an answer_start in each")]
enum Answers {
    Rows(Vec<Answer<String, Value>>),
    Columns(Answer<Vec<String>, Vec<Value>>),
}

#[derive(Deserialize)]
struct Answer<Text, Start: Default> {
    text: Text,
    #[serde(default)]
    answer_start: Start,
}

#[derive(Default)]
struct Reading {
    questions: Vec<Question>,
    unanswered: usize,
    articles: HashMap<String, usize>,
}

/// Reads SQuAD's JSON, or the rows that Hugging Face's `datasets` exports, as a list or one on each line.
pub fn read_squad(file: &File) -> Result<Squad, FormatError> {
    let bytes = file.bytes()?;
    if let Some(problem) = lookalike(&bytes) {
        return Err(file.error(problem));
    }
    if bytes.starts_with(b"PAR1") || bytes.starts_with(b"\x1f\x8b") || bytes.starts_with(b"PK") {
        return Err(file.error("it is packed, or is Parquet. Unpack it, or export it as JSON"));
    }
    let text = decode_text(&bytes);
    let entries: Result<Vec<Entry>, _> = match text.trim_start().starts_with('[') {
        true => serde_json::from_str(&text),
        false => serde_json::Deserializer::from_str(&text).into_iter().collect(),
    };
    let entries = entries.map_err(|error| match error.is_eof() {
        true => file.error(cut_off("its JSON ends early")),
        false => file.error(format!("these are not questions ({error}). {WAY_OUT}")),
    })?;
    let mut reading = Reading::default();
    reading.add(entries, None, None).map_err(|problem| file.error(problem))?;
    let Reading { questions, unanswered, .. } = reading;
    match (questions.len(), unanswered) {
        (0, 0) => Err(file.error(format!("it holds no questions. {WAY_OUT}"))),
        (0, _) => Err(file.error(
            "none of its questions has any \"answers\". Give each a list with a text and an answer_start",
        )),
        _ => Ok(Squad { questions, unanswered }),
    }
}

impl Reading {
    fn add(
        &mut self,
        entries: Vec<Entry>,
        title: Option<&str>,
        context: Option<&Arc<str>>,
    ) -> Result<(), String> {
        for entry in entries {
            let has_paragraphs =
                entry.data.iter().flatten().any(|it| it.context.is_some() && it.data.is_some());
            // An article without a title is still one of its own.
            let nameless = has_paragraphs.then(|| format!("\0{}", self.articles.len()));
            let named = entry.title.map(|title| title.to_string()).or(nameless);
            let title = named.as_deref().or(title);
            let own = entry.context.map(Arc::from);
            let context = own.as_ref().or(context);
            self.add(entry.data.unwrap_or_default(), title, context)?;
            let nth = self.questions.len() + self.unanswered + 1;
            let text = match entry.question {
                Some(text) => text,
                None if entry.answers.is_some() => {
                    return Err(format!(
                        "question {nth} has answers but no \"question\". Fill it in, or remove it"
                    ));
                }
                None => continue,
            };
            let context = context.ok_or_else(|| format!("question {nth} has no context. {WAY_OUT}"))?;
            let mut answers = entry.answers.map(Answers::with_starts).unwrap_or_default();
            answers.retain(|answer| !answer.0.trim().is_empty());
            if answers.is_empty() {
                self.unanswered += 1;
                continue;
            }
            let known = self.articles.len();
            let found = answers.iter().find_map(|(answer, start)| locate(context, answer, *start));
            self.questions.push(Question {
                article: *self.articles.entry(title.unwrap_or(context).to_owned()).or_insert(known),
                context: context.clone(),
                text,
                answers: answers.into_iter().map(|answer| answer.0).collect(),
                is_moved: found.as_ref().is_some_and(|found| found.1),
                span: found.map(|found| found.0),
            });
        }
        Ok(())
    }
}

impl Answers {
    /// Spreadsheets turn a start into `12.0` or `"12"`.
    fn with_starts(self) -> Vec<(String, Option<usize>)> {
        let start = |value: &Value| {
            let figure = value.as_f64().or_else(|| value.as_str()?.trim().parse().ok())?;
            (figure >= 0.0).then_some(figure as usize)
        };
        match self {
            Self::Rows(rows) => rows.into_iter().map(|row| (row.text, start(&row.answer_start))).collect(),
            Self::Columns(Answer { text, answer_start }) => text
                .into_iter()
                .enumerate()
                .map(|(nth, text)| (text, answer_start.get(nth).and_then(start)))
                .collect(),
        }
    }
}

/// Returns the occurrence nearest to `start`, which counts characters, and whether it is not just there.
fn locate(context: &str, answer: &str, start: Option<usize>) -> Option<(Range<usize>, bool)> {
    let trimmed = answer.trim();
    let start =
        start.map(|start| start.saturating_add(answer.chars().take_while(|c| c.is_whitespace()).count()));
    let places =
        context.char_indices().enumerate().filter(|(_, (at, _))| context[*at..].starts_with(trimmed));
    let (nth, (at, _)) = places.min_by_key(|(nth, _)| nth.abs_diff(start.unwrap_or(0)))?;
    Some((at..at + trimmed.len(), start != Some(nth)))
}
