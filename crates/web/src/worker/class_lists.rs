//! Telling a list of classes from the other text that lies beside a model.

use std::collections::HashSet;

use clipscope_formats::{File, has_picture_name, read_class_names};

use super::names::is_boilerplate;

const LARGEST: u64 = 4 << 20;
const TELLING_WORDS: [&str; 5] = ["class", "label", "synset", "categor", "names"];

/// Tells whether the file's name says that it is a list of classes. Any other must also have a line for each
/// of the model's outputs.
pub(super) fn is_named_as_one(file: &File) -> bool {
    let name = file.base_name().to_lowercase();
    TELLING_WORDS.iter().any(|word| name.contains(word))
}

pub(super) fn looks_like_one(file: &File) -> bool {
    let may_be = match is_named_as_one(file) {
        true => file.has_extension(&["txt", "json", "names", "labels", "csv", "tsv"]),
        false => file.has_extension(&["txt", "json"]) && !is_boilerplate(file),
    };
    let Some(Ok(names)) = (may_be && file.size() <= LARGEST).then(|| read_class_names(file)) else {
        return false;
    };
    // A table of labels names images, or repeats its classes. ImageNet's own list repeats two.
    let is_of_images =
        |line: &String| line.split([',', ';', '\t', ' ']).any(|cell| has_picture_name(&File::new(cell, [])));
    let distinct = names.iter().collect::<HashSet<_>>().len();
    distinct > 1 && 10 * distinct >= 9 * names.len() && !names.iter().take(3).any(is_of_images)
}
