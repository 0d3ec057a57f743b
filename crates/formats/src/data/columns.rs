//! Which of a table's columns, or of several arrays, holds the labels.
//!
//! Only names and values decide this. A model would side with a column of its own predictions.

use std::collections::{HashMap, HashSet};

use clipscope_model::Note;

use super::{NO_LABELS, Part, classes::numeral, words};
use crate::{FormatError, error::listed};

const LABEL_STEMS: [&str; 7] = ["label", "class", "target", "categor", "species", "breed", "truth"];
const LABEL_WORDS: [&str; 4] = ["y", "gt", "actual", "gold"];
/// A name that has only these words is the plainest name for labels.
const PLAIN_WORDS: [&str; 9] = ["label", "labels", "y", "target", "targets", "true", "ground", "truth", "gt"];
const PREDICTION_STEMS: [&str; 8] = ["pred", "prob", "score", "conf", "guess", "logit", "pseudo", "output"];
const BOOKKEEPING_WORDS: [&str; 14] = [
    "id", "ids", "idx", "index", "indices", "fold", "split", "usage", "group", "groups", "width", "height",
    "weight", "unnamed",
];
const MOST_ANSWERS: usize = 6;

/// A column or an array that could hold the labels. A column with no heading is named by its number.
pub(super) struct Column {
    pub(super) name: String,
    pub(super) cells: Vec<String>,
}

/// The places of the chosen columns.
pub(super) struct Choice {
    pub(super) labels: usize,
    /// Another column that gives a name to each of those numbers.
    pub(super) names: Option<usize>,
    pub(super) note: Option<Note>,
}

/// A name's words, without those that tell its split.
fn key(name: &str) -> Vec<String> {
    let words = words(name).into_iter().map(|word| match word.as_str() {
        "ytrain" | "ytest" | "yval" => "y".to_owned(),
        _ => word,
    });
    words.filter(|word| Part::named(word) == Part::Unnamed).collect()
}

pub(super) fn is_named_as_labels(name: &str) -> bool {
    let is_label = |word: &String| {
        LABEL_WORDS.contains(&word.as_str()) || LABEL_STEMS.iter().any(|stem| word.contains(stem))
    };
    key(name).iter().any(is_label)
}

pub(super) fn is_named_as_predictions(name: &str) -> bool {
    let is_prediction = |word: &String| {
        let word = word.trim_start_matches('y');
        word == "hat" || word == "model" || PREDICTION_STEMS.iter().any(|stem| word.starts_with(stem))
    };
    key(name).iter().any(is_prediction)
}

/// Tells whether the user means this column. One name serves every split.
pub(super) fn is_asked(name: &str, asked: &str) -> bool {
    name.eq_ignore_ascii_case(asked.trim()) || (!key(asked).is_empty() && key(name) == key(asked))
}

impl Column {
    pub(super) fn class_count(&self) -> usize {
        self.cells.iter().collect::<HashSet<_>>().len()
    }

    /// Pandas writes its index first, with no heading.
    pub(super) fn drop_row_index(columns: &mut Vec<Self>) {
        columns.retain(|column| column.name != "1" || column.class_count() < column.cells.len());
    }

    fn is_numeric(&self) -> bool {
        self.cells.iter().all(|cell| numeral(cell).is_some())
    }

    /// Tells whether both put the rows into the same classes.
    fn agrees_with(&self, other: &Self) -> bool {
        let mut partners = HashMap::new();
        self.class_count() == other.class_count()
            && self
                .cells
                .iter()
                .zip(&other.cells)
                .all(|(own, other)| *partners.entry(own).or_insert(other) == other)
    }

    /// Tells whether it reads like another opinion on the same rows, whatever it is called.
    fn resembles(&self, other: &Self) -> bool {
        let same = self.cells.iter().zip(&other.cells).filter(|(own, other)| own == other).count();
        let chance = 1.0 / other.class_count() as f64;
        self.class_count() > 1 && same as f64 > (chance + 0.2) * self.cells.len() as f64
    }

    /// Tells whether it only numbers the rows.
    pub(super) fn is_index(&self) -> bool {
        let is_named_so =
            key(&self.name).iter().all(|word| ["id", "idx", "index", "unnamed"].contains(&word.as_str()));
        is_named_so
            && self.class_count() == self.cells.len()
            && (counts_up(&self.cells) || !key(&self.name).is_empty())
    }

    fn is_bookkeeping(&self) -> bool {
        let key = key(&self.name);
        self.cells.iter().all(String::is_empty)
            || (!key.is_empty() && key.iter().all(|word| BOOKKEEPING_WORDS.contains(&word.as_str())))
            || (self.cells.len() > 2 && counts_up(&self.cells) && key.is_empty())
    }
}

/// Merges the columns of 0 and 1 that have one 1 in each row into a single column of their headings.
pub(super) fn merge_one_hot(columns: &mut Vec<Column>) {
    let is_flag = |column: &Column| column.cells.iter().all(|cell| matches!(numeral(cell), Some(0.0 | 1.0)));
    let is_part = |column: &Column| {
        is_flag(column) && numeral(&column.name).is_none() && !is_named_as_labels(&column.name)
    };
    let flags: Vec<&Column> = columns.iter().filter(|column| is_part(column)).collect();
    let class = |row: usize| match flags
        .iter()
        .filter(|flag| numeral(&flag.cells[row]) == Some(1.0))
        .collect::<Vec<_>>()[..]
    {
        [only] => Some(only.name.clone()),
        _ => None,
    };
    let rows = flags.first().filter(|_| flags.len() > 1).map(|first| 0..first.cells.len());
    if let Some(cells) = rows.and_then(|rows| rows.map(class).collect()) {
        columns.retain(|column| !is_part(column));
        columns.push(Column { name: "one-hot labels".into(), cells });
    }
}

/// Tells whether the cells count up, as the index that pandas writes does.
fn counts_up(cells: &[String]) -> bool {
    cells.iter().zip(0u64..).all(|(cell, nth)| cell.parse() == Ok(nth))
}

/// Returns `None` if no column holds labels. `file` is what errors and notes call the columns' home.
pub(super) fn choose(
    file: &str,
    columns: &[Column],
    asked: Option<&str>,
) -> Result<Option<Choice>, FormatError> {
    let among = |test: &dyn Fn(&Column) -> bool| -> Vec<usize> {
        (0..columns.len()).filter(|&nth| test(&columns[nth])).collect()
    };
    let quoted = |places: &[usize]| listed(places.iter().map(|&nth| format!("\"{}\"", columns[nth].name)), 6);
    let ask = |cause: String, places: &[usize]| {
        let answers = places.iter().take(MOST_ANSWERS).map(|&nth| &columns[nth].name);
        let answers = answers.map(|name| Note::advice(format!("Take \"{name}\"")).set("labels", name));
        let without = Note::advice("Go without labels").set("labels", NO_LABELS);
        Err(FormatError::new(file, cause).answered_by(answers.chain([without])))
    };
    if let Some(asked) = asked {
        let exact = among(&|column| column.name == asked);
        return match exact.first().or(among(&|column| is_asked(&column.name, asked)).first()) {
            Some(&labels) => Ok(Some(Choice { labels, names: None, note: None })),
            None if columns.is_empty() => Ok(None),
            None => ask(format!("it has no labels called \"{asked}\""), &among(&|_| true)),
        };
    }
    let is_prediction = |column: &Column| is_named_as_predictions(&column.name);
    let mut likely = among(&|column| is_named_as_labels(&column.name) && !is_prediction(column));
    if likely.is_empty() {
        likely = among(&|column| {
            !is_prediction(column)
                && (columns.len() == 1 && key(&column.name).is_empty() || !column.is_bookkeeping())
        });
    }
    let predictions = among(&is_prediction);
    if likely.is_empty() && !predictions.is_empty() {
        return ask(
            format!("by its name, {} holds predictions and not labels", quoted(&predictions)),
            &predictions,
        );
    }
    let is_plain = |nth: usize| {
        let key = key(&columns[nth].name);
        !key.is_empty() && key.iter().all(|word| PLAIN_WORDS.contains(&word.as_str()))
    };
    let Some(&first) = likely.iter().find(|&&nth| is_plain(nth)).or(likely.first()) else { return Ok(None) };
    let opinions = among(&|column| {
        !is_prediction(column) && !column.is_bookkeeping() && column.resembles(&columns[first])
    });
    likely.extend(opinions.into_iter().filter(|nth| !likely.contains(nth)).collect::<Vec<_>>());
    let (twins, rivals): (Vec<usize>, Vec<usize>) =
        likely.iter().partition(|&&nth| columns[nth].agrees_with(&columns[first]));
    // A plain name wins over classes of another kind, which the model's outputs will tell from these.
    let is_of_another_kind = |&nth: &usize| {
        let [own, other] = [first, nth].map(|nth| columns[nth].class_count());
        is_plain(first)
            && !is_plain(nth)
            && !columns[nth].resembles(&columns[first])
            && 2 * own.max(other) >= 3 * own.min(other)
    };
    let numbers: Vec<usize> = twins.iter().copied().filter(|&nth| columns[nth].is_numeric()).collect();
    let numberings_differ = numbers.iter().any(|&nth| columns[nth].cells != columns[numbers[0]].cells);
    if !rivals.iter().all(is_of_another_kind) || (numberings_differ && !numbers.contains(&first)) {
        return ask(format!("any of {} could hold the labels", quoted(&likely)), &likely);
    }
    let labels = if numbers.contains(&first) { first } else { numbers.first().copied().unwrap_or(first) };
    let names = twins.iter().copied().find(|&nth| !numbers.is_empty() && !numbers.contains(&nth));
    let others: Vec<usize> = rivals.into_iter().chain(predictions).collect();
    let note = (!others.is_empty()).then(|| {
        Note::info(format!("the labels of {file} are {}, and not {}", quoted(&[labels]), quoted(&others)))
            .give("labels")
    });
    Ok(Some(Choice { labels, names, note }))
}
