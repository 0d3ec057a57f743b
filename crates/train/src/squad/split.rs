//! Which questions a run learns from, and which it is tested on.

use std::{collections::HashSet, hash::Hasher, sync::Arc};

use clipscope_experiment::{QuestionData, QuestionSplit, words::plural};
use clipscope_formats::{Bert, Question, Squad};
use clipscope_model::Note;
use fnv::FnvHasher;

use super::{Windows, tokenizer::Tokenizer};
use crate::{Options, TrainError};

/// The paper's windows hold this many tokens.
const USUAL_LENGTH: usize = 384;
/// A window needs this many tokens beyond the overlap, for its marks and a little of the question and the context.
const LEAST_ROOM: usize = 8;
/// This is the shortest window that leaves [`LEAST_ROOM`] beyond the default overlap.
const SHORTEST: usize = 12;

/// A data set for BERT.
#[derive(Clone, Debug)]
pub struct Questions {
    /// What reports and messages call it.
    pub name: String,
    pub(crate) train: Option<Squad>,
    pub(crate) test: Squad,
}

#[derive(Clone, Debug)]
pub(crate) struct Splits {
    pub(crate) train: Arc<Windows>,
    pub(crate) test: Arc<Windows>,
    pub(crate) figures: QuestionData,
    /// This covers the text of both splits, so that a resumed run notices other data.
    pub(crate) digest: String,
    pub(crate) notes: Vec<Note>,
}

impl Questions {
    /// Without `train`, the last tenth of the articles is set apart where a run needs two splits.
    pub fn new(name: impl Into<String>, train: Option<Squad>, test: Squad) -> Self {
        Self { name: name.into(), train, test }
    }

    pub(crate) fn split(&self, model: &Bert, options: &Options) -> Result<Splits, TrainError> {
        let (tokenizer, lengths @ [max_length, overlap]) = (Tokenizer::of(model)?, lengths(model, options)?);
        let (trains, is_static) =
            (options.recipe.epochs > 0, options.quantization.as_ref().is_some_and(|qat| qat.is_static));
        let (mut train, mut test) = match &self.train {
            _ if !trains && !is_static => (Vec::new(), self.test.questions.clone()),
            Some(train) => (train.questions.clone(), self.test.questions.clone()),
            None if trains => self.set_apart()?,
            // Static clips are calibrated on the end of the file, so that the test starts with the same questions as in
            // a run that needs no calibration.
            None => self.set_apart().map(|(most, last)| (last, most))?,
        };
        train.truncate(options.train_limit.filter(|_| trains).unwrap_or(usize::MAX));
        test.truncate(options.test_limit.or(options.train_limit.filter(|_| !trains)).unwrap_or(usize::MAX));
        let (figures, digest) = (
            QuestionData { max_length, overlap, train: count(&train), test: count(&test) },
            digest(&train, &test),
        );
        train.retain(|question| question.span.is_some() || !trains);
        if trains && train.is_empty() {
            let cause =
                "none of the answers to train on is in its context. Give answers that quote their contexts";
            return Err(TrainError::Input(format!("{}: {cause}", self.name)));
        }
        let cut = |questions| Windows::cut(questions, &tokenizer, lengths).map(Arc::new);
        let (train, test, mut notes) = (cut(train)?, cut(test)?, notes(self, figures, trains));
        let (kept, shortened) = (test.longest_question, train.shortened + test.shortened);
        notes.extend((shortened > 0).then(|| {
            Note::info(format!("only the first {kept} tokens are read of {}", plural(shortened, "question")))
        }));
        Ok(Splits { train, test, figures, digest, notes })
    }

    /// Splits off the last tenth of the articles, and returns the rest and that tenth. Where it would hold over a
    /// quarter of the questions, the last tenth of the contexts is taken instead.
    fn set_apart(&self) -> Result<(Vec<Question>, Vec<Question>), TrainError> {
        let questions = &self.test.questions;
        let mut seen = HashSet::new();
        let contexts: Vec<&str> =
            questions.iter().map(|it| &*it.context).filter(|&it| seen.insert(it)).collect();
        let articles = count(questions).articles;
        if contexts.len() < 2 {
            let way_out = "Give more contexts, or a folder with a train.json and a dev.json";
            return Err(TrainError::Input(format!(
                "{}: its one context cannot make two splits. {way_out}",
                self.name
            )));
        }
        let last_contexts: HashSet<_> = contexts.iter().rev().take(contexts.len().div_ceil(10)).collect();
        let is_early = |question: &Question| question.article < articles - articles.div_ceil(10);
        let by_articles = 4 * questions.iter().filter(|it| !is_early(it)).count() <= questions.len();
        Ok(questions
            .iter()
            .cloned()
            .partition(|it| if by_articles { is_early(it) } else { !last_contexts.contains(&&*it.context) }))
    }
}

fn lengths(model: &Bert, options: &Options) -> Result<[usize; 2], TrainError> {
    let positions = model.config().positions;
    let max_length = options.max_length.unwrap_or(USUAL_LENGTH.min(positions));
    let overlap = options.overlap.unwrap_or(max_length / 3);
    Err(match max_length {
        _ if max_length > positions => TrainError::asking(
            format!("{}: it reads at most {positions} tokens, not {max_length}", model.name()),
            [Note::advice("Give a lower length").give("max-length")],
        ),
        ..SHORTEST => TrainError::must_be("max-length", format_args!("at least {SHORTEST}")),
        _ if max_length < overlap.saturating_add(LEAST_ROOM) => TrainError::must_be(
            "max-length",
            format_args!("at least {LEAST_ROOM} more than the overlap, which is {overlap}"),
        ),
        _ => return Ok([max_length, overlap]),
    })
}

fn count(questions: &[Question]) -> QuestionSplit {
    QuestionSplit {
        questions: questions.len(),
        articles: questions.iter().map(|question| question.article).collect::<HashSet<_>>().len(),
        answers_not_in_context: questions.iter().filter(|question| question.span.is_none()).count(),
        answers_moved: questions.iter().filter(|question| question.is_moved).count(),
    }
}

fn digest(train: &[Question], test: &[Question]) -> String {
    let mut hasher = FnvHasher::default();
    for question in train.iter().chain(test) {
        let texts = [&*question.context, &question.text]
            .into_iter()
            .chain(question.answers.iter().map(String::as_str));
        texts.for_each(|text| hasher.write(text.as_bytes()));
    }
    format!("{:016x}", hasher.finish())
}

/// What was odd about the questions, and how they were split.
fn notes(data: &Questions, QuestionData { train, test, .. }: QuestionData, trains: bool) -> Vec<Note> {
    let counts = [
        (
            usize::from(trains) * train.answers_not_in_context,
            true,
            "the answer is not in its context for",
            " to train on, which are left out",
        ),
        (
            test.answers_not_in_context,
            true,
            "the answer is not in its context for",
            " to test on, which are scored all the same",
        ),
        (
            train.answers_moved + test.answers_moved,
            false,
            "answer_start is missing or wrong for",
            ", so the nearest occurrence of the answer is taken",
        ),
        (
            data.train.iter().chain([&data.test]).map(|file| file.unanswered).sum(),
            true,
            "there is no answer for",
            ", which are left out, as SQuAD v1.1 has none such",
        ),
    ];
    let note = |(count, is_grave, what, then): (usize, bool, &str, &str)| {
        let text = format!("{what} {}{then}", plural(count, "question"));
        (count > 0).then(|| if is_grave { Note::warning(text) } else { Note::info(text) })
    };
    let apart = (data.train.is_none() && train.questions > 0).then(|| {
        Note::info(format!(
            "the end of the file is set apart to {} on",
            if trains { "test" } else { "calibrate" }
        ))
    });
    counts.into_iter().filter_map(note).chain(apart).collect()
}
