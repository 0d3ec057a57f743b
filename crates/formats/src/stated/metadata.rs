//! What a model's own file keeps beside the weights: the entries of a checkpoint, or the texts of a header.

use std::collections::HashMap;

use clipscope_model::{Normalization, Preprocessing};

use super::{class_names, figures};

/// Our own key comes first, and then those that give each name its index.
const CLASS_KEYS: [&str; 9] = [
    "clipscope.classes",
    "class_to_idx",
    "idx_to_class",
    "id2label",
    "label2id",
    "class_names",
    "classes",
    "names",
    "labels",
];
const FIGURE_KEYS: [[&str; 2]; 4] = [
    ["mean", "std"],
    ["image_mean", "image_std"],
    ["norm_mean", "norm_std"],
    ["normalize_mean", "normalize_std"],
];
/// An export of ours says under this key how its images were prepared.
const OWN_KEY: &str = "clipscope.preprocessing";
/// Only these keys are read, in any letter case.
const KEYS: [&[&str]; 3] = [&CLASS_KEYS, FIGURE_KEYS.as_flattened(), &[OWN_KEY]];
const LONGEST_TEXT: usize = 1 << 24;

/// Each value is JSON, a Python literal or plain text.
#[derive(Clone, Debug, Default)]
pub(crate) struct Metadata(HashMap<&'static str, String>);

impl Metadata {
    /// Keeps the first value of each key that is read.
    pub(crate) fn add(&mut self, key: &str, value: impl FnOnce() -> Option<String>) {
        if let Some(&key) = KEYS.into_iter().flatten().find(|known| known.eq_ignore_ascii_case(key))
            && !self.0.contains_key(key)
            && let Some(value) = value().filter(|value| value.len() <= LONGEST_TEXT)
        {
            self.0.insert(key, value);
        }
    }

    /// Returns each list of class names in the metadata.
    pub(super) fn classes(&self) -> impl Iterator<Item = Vec<String>> {
        CLASS_KEYS.iter().filter_map(|key| class_names(as_json(self.0.get(key)?)))
    }

    pub(super) fn preprocessing(&self) -> Option<Preprocessing> {
        serde_json::from_str(self.0.get(OWN_KEY)?).ok()
    }

    pub(super) fn normalization(&self) -> Option<Normalization> {
        if let Some(own) = self.0.get(OWN_KEY) {
            return serde_json::from_str(own).ok();
        }
        let read = |key: &str| {
            let text = as_json(self.0.get(key)?);
            figures(
                &serde_json::from_str(&format!(
                    "[{}]",
                    text.trim().trim_matches(['[', ']']).trim_end_matches(',')
                ))
                .ok()?,
            )
        };
        let (mean, std) = FIGURE_KEYS.iter().find_map(|[mean, std]| read(mean).zip(read(std)))?;
        // Pixels that run to 1 cannot have a std above 1, and no images that run to 255 have one below it.
        let white = if std.iter().all(|&std| std > 1.0) { 255.0 } else { 1.0 };
        let [mean, std] = [mean, std].map(|all| all.iter().map(|figure| figure / white).collect::<Vec<_>>());
        mean.iter()
            .chain(&std)
            .all(|figure| (0.0..=1.0).contains(figure))
            .then_some(Normalization { mean, std })
    }
}

/// Rewrites what Python's `str` makes of a list, a tuple or a dictionary, as Ultralytics stores its names.
fn as_json(text: &str) -> String {
    if !text.starts_with(['{', '[', '(']) || serde_json::from_str::<serde::de::IgnoredAny>(text).is_ok() {
        return text.to_owned();
    }
    let (mut json, mut rest) = (String::new(), text.chars().peekable());
    while let Some(next) = rest.next() {
        match next {
            '\'' | '"' => {
                let mut name = String::new();
                while let Some(inner) = rest.next().filter(|&inner| inner != next) {
                    name.extend(if inner == '\\' { rest.next() } else { Some(inner) });
                }
                json += &serde_json::Value::from(name).to_string();
            }
            '0'..='9' => {
                let more = std::iter::from_fn(|| rest.next_if(char::is_ascii_digit));
                let number: String = [next].into_iter().chain(more).collect();
                json += &if rest.peek() == Some(&':') { format!("\"{number}\"") } else { number };
            }
            '(' => json.push('['),
            ')' => json.push(']'),
            other => json.push(other),
        }
    }
    json
}
