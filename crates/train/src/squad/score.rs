//! From logits to answers, and their exact match and F1 by the rules of SQuAD v1.1.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::Windows;

/// No span of more tokens than this is considered.
const LONGEST_ANSWER: usize = 30;

/// One window's best span.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Guess {
    window: usize,
    logit: f32,
    bytes: Range<usize>,
}

impl Guess {
    /// `logits` holds each token's logit as a start, and then each one's as an end. A window with no context has no
    /// guess.
    pub(crate) fn best(windows: &Windows, window: usize, logits: &[f32]) -> Option<Self> {
        let (own, (starts, ends)) = (&windows.windows[window], logits.split_at(windows.max_length));
        let context = own.context_start..own.context_start + own.part.len();
        let spans = context.clone().flat_map(|first| {
            (first..context.end.min(first + LONGEST_ANSWER))
                .map(move |last| (starts[first] + ends[last], [first, last]))
        });
        let (logit, span) = spans
            .filter(|it| it.0.is_finite())
            .reduce(|best, next| if next.0 > best.0 { next } else { best })?;
        Some(Self { window, logit, bytes: own.bytes(span) })
    }
}

/// Returns the exact match and the F1. A question's answer is the best guess of its windows, and the first among
/// equals.
pub(crate) fn scores(windows: &Windows, mut guesses: Vec<Guess>) -> [f64; 2] {
    guesses.sort_by(|a, b| a.logit.total_cmp(&b.logit).then(b.window.cmp(&a.window)));
    let mut answers = vec![0..0; windows.questions.len()];
    guesses.into_iter().for_each(|guess| answers[windows.windows[guess.window].question] = guess.bytes);
    let mut totals = [0.0; 2];
    for (question, bytes) in windows.questions.iter().zip(answers) {
        let [exact, f1] = score(question.context.get(bytes).unwrap_or_default(), &question.answers);
        totals = [totals[0] + exact, totals[1] + f1];
    }
    totals.map(|total| total / windows.questions.len() as f64)
}

/// Returns the exact match and the F1, each against whichever right answer scores best.
fn score(answer: &str, right: &[String]) -> [f64; 2] {
    let found = words(answer);
    right.iter().map(|right| words(right)).fold([0.0; 2], |[exact, f1], right| {
        let mut unmatched = right.clone();
        let shared = found
            .iter()
            .filter_map(|word| Some(unmatched.swap_remove(unmatched.iter().position(|it| it == word)?)));
        let own_f1 = 2.0 * shared.count() as f64 / (found.len() + right.len()).max(1) as f64;
        [exact.max(f64::from(found == right)), f1.max(own_f1)]
    })
}

/// Splits a text as SQuAD's scorer does: it lowers the case, drops ASCII punctuation, and then drops articles.
fn words(text: &str) -> Vec<String> {
    let letters: Vec<char> = text.to_lowercase().chars().filter(|c| !c.is_ascii_punctuation()).collect();
    let runs = letters.chunk_by(|a, b| a.is_alphanumeric() == b.is_alphanumeric()).map(String::from_iter);
    let kept: String =
        runs.map(|run| if ["a", "an", "the"].contains(&run.as_str()) { " ".into() } else { run }).collect();
    kept.split_whitespace().map(str::to_owned).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn answers_are_scored_by_the_official_rules() {
        let cases: [(&str, &[&str], [f64; 2]); 8] = [
            ("The  Eiffel Tower!", &["eiffel tower"], [1.0, 1.0]),
            ("tower of Eiffel", &["Eiffel Tower"], [0.0, 0.8]),
            ("red red blue", &["red", "green", "blue blue red"], [0.0, 2.0 / 3.0]),
            ("U.S.-led", &["usled"], [1.0, 1.0]),
            ("theatre", &["the atre"], [0.0, 0.0]),
            // A dash outside ASCII stays, and ends a word.
            ("1–a–2", &["1– –2"], [1.0, 1.0]),
            ("the", &["a"], [1.0, 0.0]),
            ("", &["Paris"], [0.0, 0.0]),
        ];
        for (answer, right, expected) in cases {
            let right: Vec<String> = right.iter().map(|&it| it.into()).collect();
            assert_eq!(super::score(answer, &right), expected, "{answer}");
        }
    }
}
