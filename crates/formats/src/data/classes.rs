//! The names and the order of classes.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use clipscope_model::Note;
use unicode_normalization::UnicodeNormalization;

use super::Dataset;
use crate::{FormatError, error::listed, limits::CLASSES};

/// Where the numbers of a data set's labels came from, and so how far they can be trusted.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum LabelOrder {
    /// The labels are places in [`Dataset::classes`], which the user gave.
    Given,
    /// The labels are places in a list that came with the data.
    Listed,
    /// The labels are places among the sorted names.
    Sorted,
    /// The files hold the labels as numbers.
    Numbers {
        /// This gives each label's folder, if the numbers are the names of folders.
        folders: BTreeMap<u32, String>,
        /// Whether [`Dataset::classes`] names the model's outputs, whichever numbers stand for those.
        names_outputs: bool,
    },
}

impl LabelOrder {
    pub(super) const PLAIN: Self = Self::Numbers { folders: BTreeMap::new(), names_outputs: false };
}

/// A label as its file spells it.
#[derive(Clone)]
pub(super) struct Label {
    pub(super) text: String,
    /// Another column gives the label's number this name.
    pub(super) name: Option<String>,
}

/// The index of each label. Numbers are indices; names take the order that torchvision's `ImageFolder` gives them.
pub(super) struct Numbered {
    indices: HashMap<String, u32>,
    classes: Vec<String>,
    order: LabelOrder,
    note: Option<Note>,
}

impl Numbered {
    pub(super) fn new<'a>(
        data: &str,
        labels: impl Iterator<Item = &'a Label>,
        are_folders: bool,
    ) -> Result<Self, FormatError> {
        let mut tallies: BTreeMap<&str, (usize, Option<&String>)> = BTreeMap::new();
        labels.for_each(|label| tallies.entry(&label.text).or_insert((0, label.name.as_ref())).0 += 1);
        if !tallies.keys().all(|text| numeral(text).is_some()) {
            return Ok(Self::of_names(tallies.into_iter().map(|(text, tally)| (text, tally.0)).collect()));
        }
        let (mut indices, mut folders, mut names) = (HashMap::new(), BTreeMap::new(), BTreeMap::new());
        for (text, (_, name)) in tallies {
            let index = numeral(text).and_then(class_index).ok_or_else(|| {
                FormatError::new(
                    data,
                    format!("the label {text} is no class. Number the classes from 0, or give them names"),
                )
            })?;
            indices.insert(text.to_owned(), index);
            folders.extend(are_folders.then(|| (index, text.to_owned())));
            names.extend(name.map(|name| (index, name.clone())));
        }
        let end = names.keys().next_back().map_or(0, |last| last + 1);
        let classes = (0..end).map(|index| names.remove(&index).unwrap_or(index.to_string())).collect();
        Ok(Self {
            indices,
            classes,
            order: LabelOrder::Numbers { folders, names_outputs: false },
            note: None,
        })
    }

    /// Spellings that differ only in case are one class, under the commonest. Single letters keep their case.
    fn of_names(tallies: BTreeMap<&str, usize>) -> Self {
        let folded =
            |text: &str| if text.chars().count() > 1 { text.trim().to_lowercase() } else { text.to_owned() };
        let mut usual: HashMap<String, &str> = HashMap::new();
        for (&text, &count) in &tallies {
            let spelling = usual.entry(folded(text)).or_insert(text);
            *spelling = if count > tallies[spelling] { text } else { spelling };
        }
        let classes: BTreeSet<&str> = usual.values().copied().collect();
        let places: HashMap<&str, u32> = classes.iter().copied().zip(0..).collect();
        let merged: Vec<String> = (tallies.keys().filter(|text| !classes.contains(*text)))
            .map(|text| format!("\"{text}\" as \"{}\"", usual[&folded(text)]))
            .collect();
        Self {
            indices: tallies.keys().map(|&text| (text.to_owned(), places[usual[&folded(text)]])).collect(),
            classes: classes.into_iter().map(str::to_owned).collect(),
            order: LabelOrder::Sorted,
            note: (!merged.is_empty()).then(|| {
                Note::info(format!("labels that differ only in case are one class: {}", listed(merged, 3)))
            }),
        }
    }

    /// # Panics
    /// If it was not among those that were numbered.
    pub(super) fn index(&self, label: &Label) -> u32 {
        self.indices[&label.text]
    }

    pub(super) fn describe(self, mut data: Dataset) -> Dataset {
        data.notes.extend(self.note);
        Dataset { classes: self.classes, order: self.order, ..data }
    }
}

pub(super) fn class_index(label: f64) -> Option<u32> {
    Some(label as u32).filter(|&index| f64::from(index) == label && index < CLASSES)
}

/// Spreadsheets write 3 as `3.0` or `3,0`. A long number is an identifier, and so a name.
pub(super) fn numeral(label: &str) -> Option<f64> {
    label.replace(',', ".").parse().ok().filter(|&number: &f64| number.is_finite() && number < CLASSES.into())
}

/// Tells whether this is how a column of numbers leaves a gap.
pub(super) fn is_missing(label: &str) -> bool {
    ["", "nan", "na", "n/a", "#n/a", "<na>", "null", "none", "?", "-"]
        .contains(&label.to_lowercase().as_str())
}

/// Returns the forms under which a list's entry is known, the most exact last. An entry may go on after its
/// name, as in "n01440764 tench", or give several, as in "tench, Tinca tinca".
fn aliases(entry: &str) -> [Vec<String>; 4] {
    let first_word = entry.split([' ', ',', '\t']).next().unwrap_or_default();
    let after_it =
        entry[first_word.len()..].split(',').filter(|_| first_word.ends_with(|c: char| c.is_ascii_digit()));
    [
        vec![loosely(first_word)],
        entry.split(',').chain(after_it).map(loosely).collect(),
        vec![loosely(entry)],
        vec![entry.to_owned()],
    ]
}

/// A folder's name cannot have every character of its class's, and macOS keeps its accents apart from their letters.
fn loosely(name: &str) -> String {
    let is_gap = |c: char| c.is_whitespace() || "_-/'.".contains(c);
    name.nfc()
        .collect::<String>()
        .to_lowercase()
        .split(is_gap)
        .filter(|word| !word.is_empty())
        .collect::<Vec<_>>()
        .join(" ")
}

impl Dataset {
    /// Counts the images of both splits that have each label.
    pub fn label_counts(&self) -> BTreeMap<u32, usize> {
        let mut counts = BTreeMap::new();
        for &label in
            self.train.iter().chain([&self.test]).flat_map(|images| images.labels().unwrap_or_default())
        {
            *counts.entry(label).or_default() += 1;
        }
        counts
    }

    /// Returns what the data itself calls a label.
    pub fn label_name(&self, label: u32) -> String {
        let name = match &self.order {
            LabelOrder::Numbers { folders, names_outputs } if *names_outputs || self.classes.is_empty() => {
                folders.get(&label)
            }
            _ => self.classes.get(label as usize),
        };
        name.cloned().unwrap_or_else(|| label.to_string())
    }

    /// Returns the place in a list of each label that occurs, where one entry alone has its name.
    pub fn places_in(&self, list: &[String]) -> BTreeMap<u32, Option<u32>> {
        let mut by_exactness: [HashMap<String, Option<u32>>; 4] = Default::default();
        for (place, entry) in (0..).zip(list) {
            for (places, aliases) in by_exactness.iter_mut().zip(aliases(entry)) {
                for alias in aliases.into_iter().filter(|alias| !alias.is_empty()) {
                    places
                        .entry(alias)
                        .and_modify(|only| *only = only.filter(|&only| only == place))
                        .or_insert(Some(place));
                }
            }
        }
        let [loose @ .., exact] = &by_exactness;
        let numbers = list.iter().enumerate().rev();
        let by_number: HashMap<u64, u32> =
            numbers.filter_map(|(place, entry)| Some((numeral(entry)?.to_bits(), place as u32))).collect();
        let place = |name: String| match numeral(&name) {
            Some(number) => by_number.get(&number.to_bits()).copied(),
            None => *exact
                .get(&name)
                .or_else(|| loose.iter().rev().find_map(|places| places.get(&loosely(&name))))?,
        };
        self.label_counts().into_keys().map(|label| (label, place(self.label_name(label)))).collect()
    }

    /// Puts the labels in the order of `names`, which came from `source`. Labels that are only numbers, or
    /// that have none of these names, keep their order and take the names. If the data has every class of the
    /// list and a few more, the images of those are passed over.
    pub fn with_classes(self, source: &str, names: Vec<String>) -> Result<Self, FormatError> {
        self.in_order(source, names, LabelOrder::Given)
    }

    pub(super) fn in_order(
        mut self,
        source: &str,
        names: Vec<String>,
        order: LabelOrder,
    ) -> Result<Self, FormatError> {
        let places = self.places_in(&names);
        let missing: Vec<String> =
            places.iter().filter(|place| place.1.is_none()).map(|place| self.label_name(*place.0)).collect();
        // A list of numbers is an order for labels that are numbers.
        if !missing.is_empty() && !names.iter().all(|name| numeral(name).is_some()) {
            match &mut self.order {
                LabelOrder::Numbers { names_outputs, .. } => {
                    *names_outputs = true;
                    return Ok(Self { classes: names, ..self });
                }
                // An array's labels are numbers, whatever they are usually called.
                LabelOrder::Listed if self.test.shape().is_some() => {
                    return Ok(Self { classes: names, order, ..self });
                }
                _ => {}
            }
        }
        let found: BTreeSet<u32> = places.values().flatten().copied().collect();
        let are_strays = found.len() == names.len() && missing.len() < names.len();
        let renumbered = self.renumbered(&places).filter(|_| missing.is_empty() || are_strays);
        let Some(mut data) = renumbered else {
            let problem = format!(
                "it lacks these classes of {}: {}. List each under the name that the data has",
                self.name,
                listed(missing, 5)
            );
            return Err(FormatError::new(source, problem));
        };
        if !missing.is_empty() {
            let missing = listed(missing, 5);
            data.notes.push(Note::info(format!(
                "passed over the images of {missing}, which {source} does not list"
            )));
        }
        Ok(Self { classes: names, order, ..data })
    }

    /// Replaces each label, and drops the images whose label has no place. Returns `None` if that empties a
    /// split.
    pub fn renumbered(&self, places: &BTreeMap<u32, Option<u32>>) -> Option<Self> {
        let place = |label: u32| places.get(&label).copied().flatten();
        let train = self.train.as_ref().map(|train| train.renumbered(place).ok_or(())).transpose().ok()?;
        Some(Self { test: self.test.renumbered(place)?, train, ..self.clone() })
    }
}
