//! Lists of classes, as people write them.

use serde_json::Value;

use crate::{File, FormatError, limits::CLASSES, text::read_text};

/// Tells whether a data set reads it as the list of its classes.
pub fn is_class_list(file: &File) -> bool {
    ["classes.txt", "batches.meta.txt"].iter().any(|name| name.eq_ignore_ascii_case(file.base_name()))
}

/// Reads class names in the order of a model's outputs: one on each line, or on one line with commas, or as
/// JSON (a list, names by index, indices by name, or a Hugging Face `config.json`).
pub fn read_class_names(file: &File) -> Result<Vec<String>, FormatError> {
    let text = read_text(file)?;
    let lines: Vec<&str> = text.split(['\r', '\n']).map(str::trim).filter(|line| !line.is_empty()).collect();
    let names = match (serde_json::from_str::<Value>(&text), &lines[..]) {
        (Ok(json @ (Value::Array(_) | Value::Object(_))), _) => from_json(&json),
        (_, [first, ..]) if first.starts_with('{') || *first == "[" || first.starts_with("[\"") => None,
        (_, [line]) => {
            Some(line.split(',').map(|name| name.trim().to_owned()).filter(|name| !name.is_empty()).collect())
        }
        _ if let Some(names) = after_indices(&lines) => Some(names),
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

/// Takes the names from lines such as `3,cat` or `3: cat`, which count from 0 or 1, perhaps under a header.
fn after_indices(lines: &[&str]) -> Option<Vec<String>> {
    let split = |line: &&str| {
        let (index, name) = line.split_once([',', ';', ':', '\t', ' '])?;
        Some((index.parse::<usize>().ok()?, name.trim().trim_matches(['"', '\'']).to_owned()))
    };
    let has_header =
        lines.first().is_some_and(|first| split(first).is_none() && first.contains([',', ';', '\t']));
    let mut entries: Vec<(usize, String)> =
        lines[usize::from(has_header)..].iter().map(split).collect::<Option<_>>()?;
    entries.sort();
    let start = entries.first().map(|first| first.0).filter(|&start| start <= 1)?;
    entries.into_iter().zip(start..).map(|((index, name), nth)| (index == nth).then_some(name)).collect()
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
