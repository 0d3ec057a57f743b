//! The names and the order of classes.

use std::collections::{BTreeSet, HashMap};

use serde_json::Value;

use super::Dataset;
use crate::{File, FormatError, error::listed, limits::CLASSES, text::read_text};

pub(super) const NUMBERED_FOLDERS: &str = "each folder's number is taken as its class";

pub(super) fn is_list(file: &File) -> bool {
    ["classes.txt", "batches.meta.txt"].iter().any(|name| name.eq_ignore_ascii_case(file.base_name()))
}

pub(super) fn class_index(label: f64) -> Option<u32> {
    Some(label as u32).filter(|&index| f64::from(index) == label && index < CLASSES)
}

/// The index of each label, and the names of the classes. Numbers are indices; names take the order that
/// torchvision's `ImageFolder` gives them.
pub(super) fn number<'a>(
    labels: impl Iterator<Item = &'a str>,
) -> Result<(HashMap<&'a str, u32>, Vec<String>), String> {
    let names: BTreeSet<&str> = labels.collect();
    if !names.iter().all(|name| numeral(name).is_some()) {
        return Ok((
            names.iter().copied().zip(0..).collect(),
            names.into_iter().map(str::to_owned).collect(),
        ));
    }
    let index = |name: &'a str| {
        Ok((
            name,
            numeral(name).and_then(class_index).ok_or_else(|| {
                format!("{name} is no class. Number the classes from 0, or give them names")
            })?,
        ))
    };
    Ok((names.into_iter().map(index).collect::<Result<_, String>>()?, Vec::new()))
}

/// Spreadsheets write 3 as `3.0` or `3,0`. A long number is an identifier, and so a name.
pub(super) fn numeral(label: &str) -> Option<f64> {
    label.replace(',', ".").parse().ok().filter(|&number: &f64| number.is_finite() && number < CLASSES.into())
}

/// Class names in the order of a model's outputs: one on each line, or on one line with commas, or as JSON
/// (a list, names by index, indices by name, or a Hugging Face `config.json`).
pub fn read_class_names(file: &File) -> Result<Vec<String>, FormatError> {
    let text = read_text(file)?;
    let lines: Vec<&str> = text.split(['\r', '\n']).map(str::trim).filter(|line| !line.is_empty()).collect();
    let names = match (serde_json::from_str::<Value>(&text), &lines[..]) {
        (Ok(json @ (Value::Array(_) | Value::Object(_))), _) => from_json(&json),
        (_, [first, ..]) if first.starts_with('{') || *first == "[" || first.starts_with("[\"") => None,
        (_, [line]) => {
            Some(line.split(',').map(|name| name.trim().to_owned()).filter(|name| !name.is_empty()).collect())
        }
        _ => Some(lines.into_iter().map(str::to_owned).collect()),
    };
    let usable = |names: &Vec<String>| {
        (1..=CLASSES as usize).contains(&names.len()) && !names.iter().any(|name| name.contains('\0'))
    };
    names.filter(usable).ok_or_else(|| {
        file.error(
            "it is no list of classes. Give one name on each line, in the order of the model's outputs",
        )
    })
}

fn from_json(json: &Value) -> Option<Vec<String>> {
    let name = |value: &Value| match value {
        Value::Array(parts) => Some(parts.iter().map(Value::as_str).collect::<Option<Vec<_>>>()?.join(" ")),
        _ => value.as_str().map(str::to_owned),
    };
    match json.get("id2label").unwrap_or(json) {
        Value::Array(names) => names.iter().map(name).collect(),
        Value::Object(map) => {
            let pair = |(key, value): (&String, &Value)| match value.as_u64() {
                Some(index) => Some((index, key.clone())),
                None => Some((key.parse().ok()?, name(value)?)),
            };
            let mut pairs: Vec<(u64, String)> = map.iter().map(pair).collect::<Option<_>>()?;
            pairs.sort();
            pairs.into_iter().zip(0..).map(|((index, name), nth)| (index == nth).then_some(name)).collect()
        }
        _ => None,
    }
}

impl Dataset {
    /// Puts the labels in the order of `names`, which came from `source`. Labels that are only numbers, or
    /// that have none of these names, keep their order and take the names.
    pub fn with_classes(mut self, source: &str, names: Vec<String>) -> Result<Self, FormatError> {
        // A list of numbers is an order for labels that are numbers.
        let numbers: Option<Vec<u32>> = names.iter().map(|name| class_index(numeral(name)?)).collect();
        if let Some(numbers) = numbers.filter(|_| self.classes.is_empty()) {
            let places: HashMap<u32, u32> = numbers.into_iter().zip(0..).collect();
            let data = self.name.clone();
            for label in self.labels_mut() {
                let problem = || {
                    FormatError::new(source, format!("it lacks the class {label} of {data}. List every one"))
                };
                *label = *places.get(label).ok_or_else(problem)?;
            }
            self.notes.retain(|note| !note.contains(NUMBERED_FOLDERS));
            return Ok(Self { classes: names, ..self });
        }
        // A line may go on after the name, as in "n01440764 tench". The first and most exact match wins.
        let mut places = HashMap::new();
        let forms: [fn(&str) -> String; 3] = [
            |name| name.split([' ', ',', '\t']).next().unwrap_or_default().to_lowercase(),
            str::to_lowercase,
            str::to_owned,
        ];
        for form in forms {
            places.extend(names.iter().enumerate().rev().map(|(place, name)| (form(name), place as u32)));
        }
        let place = |class: &String| places.get(class).or_else(|| places.get(&class.to_lowercase())).copied();
        let missing: Vec<&String> = self.classes.iter().filter(|class| place(class).is_none()).collect();
        // An array's labels are numbers, whatever they are usually called.
        let only_renames = self.classes.is_empty() || (self.test.shape().is_some() && !missing.is_empty());
        if !only_renames {
            let Some(order) = self.classes.iter().map(place).collect::<Option<Vec<u32>>>() else {
                let problem = format!(
                    "it lacks these classes of {}: {}. List each under the name that the data has",
                    self.name,
                    listed(missing, 5)
                );
                return Err(FormatError::new(source, problem));
            };
            self.labels_mut()
                .for_each(|label| *label = order.get(*label as usize).copied().unwrap_or(*label));
        }
        self.classes = names;
        Ok(self)
    }

    /// Of both splits.
    fn labels_mut(&mut self) -> impl Iterator<Item = &mut u32> {
        [&mut self.test]
            .into_iter()
            .chain(&mut self.train)
            .filter_map(|images| images.labels.as_mut())
            .flatten()
    }
}
