//! A table of `file,label`, as spreadsheets and scripts save it.

use std::collections::{HashMap, HashSet};

use clipscope_model::Note;
use serde_json::{Map, Value};

use super::{
    Entry, Part,
    classes::{Label, is_missing, numeral},
    columns::{self, Column, is_named_as_labels},
    decode::EXTENSIONS,
};
use crate::{
    File, FormatError, decode_text,
    delimited::{Row, Text, is_comment},
    error::listed,
    file::{segments, stem},
};

/// A column of file names has one of these in its heading.
const FILE_HEADINGS: [&str; 6] = ["file", "path", "image", "img", "name", "id"];
const MOST_COLUMNS: usize = 64;

/// Other files, such as a model's predictions, may have the same columns as a table of labels.
pub(super) fn is_table(file: &File) -> bool {
    let name = file.base_name().to_lowercase();
    file.has_extension(&["csv", "tsv"])
        && !columns::is_named_as_predictions(stem(&name))
        && (["label", "annotation", "metadata"].iter().any(|word| name.contains(word))
            || Part::named(stem(&name)) != Part::Unnamed)
}

/// Tells whether it could be a table under another name or in another form.
pub(super) fn may_be_table(file: &File) -> bool {
    let name = stem(file.base_name()).to_lowercase();
    let is_list =
        file.has_extension(&["txt"]) && (Part::within(&name) != Part::Unnamed || is_named_as_labels(&name));
    (is_list || file.has_extension(&["csv", "tsv", "jsonl"]))
        && !columns::is_named_as_predictions(&name)
        && !["submission", "result"].iter().any(|word| name.contains(word))
}

/// Returns a row of the first object's keys, and then one for each object.
fn json_rows(file: &File) -> Result<Vec<Row>, FormatError> {
    let (text, mut rows) = (decode_text(&file.bytes()?), Vec::<Row>::new());
    for (line, json) in (1..).zip(text.lines()).filter(|line| !line.1.trim().is_empty()) {
        let object: Map<String, Value> = serde_json::from_str(json).map_err(|error| {
            file.error(format!("line {line} is no JSON object ({error}). Correct or remove it"))
        })?;
        if rows.is_empty() {
            rows.push((line, object.keys().cloned().collect()));
        }
        let cell = |key: &String| match object.get(key) {
            Some(Value::String(text)) => text.clone(),
            Some(Value::Null) | None => String::new(),
            Some(other) => other.to_string(),
        };
        rows.push((line, rows[0].1.iter().map(cell).collect()));
    }
    rows.retain(|row| !row.1.is_empty());
    Ok(rows)
}

/// The rows of a table that name pictures.
pub(super) struct Table<'a> {
    file: &'a File,
    /// Each row's line, the name that it gives, and that picture's index.
    rows: Vec<(u64, String, usize)>,
    /// These are all columns but the one that names the pictures.
    columns: Vec<Column>,
    missing: Vec<String>,
}

impl<'a> Table<'a> {
    /// Returns `None` if it names no picture that is here.
    pub(super) fn read(file: &'a File, pictures: &[Entry]) -> Result<Option<Self>, FormatError> {
        let mut rows = match file.has_extension(&["jsonl"]) {
            true => json_rows(file)?,
            false => Text::read(file).and_then(|text| text.rows(text.separators()[0]))?,
        };
        let finder = Finder::new(file, pictures);
        rows.retain(|row| !is_comment(row));
        let width = rows.iter().map(|row| row.1.len()).max().unwrap_or(0).min(MOST_COLUMNS);
        let names_picture = |row: &Row| row.1.iter().take(width).any(|cell| finder.find(cell).is_some());
        let Some(first_row) = rows.iter().position(names_picture) else { return Ok(None) };
        let header = rows[..first_row].iter().position(|row| row.1.len() == width && width > 1);
        let headings = header.map_or(&[][..], |header| &rows[header].1);
        let body = &rows[header.map_or(first_row, |header| header + 1)..];
        let Some(of_names) = name_column(body, headings, width, &finder) else { return Ok(None) };

        let others = (0..width).filter(|&column| column != of_names);
        let heading = |column: usize| headings.get(column).filter(|heading| !heading.is_empty()).cloned();
        let column =
            |nth: usize| Column { name: heading(nth).unwrap_or((nth + 1).to_string()), cells: Vec::new() };
        let mut table = Self {
            file,
            rows: Vec::new(),
            columns: others.clone().map(column).collect(),
            missing: Vec::new(),
        };
        for (line, cells) in body {
            let Some(name) = cells.get(of_names) else { continue };
            let Some(picture) = finder.find(name) else {
                table.missing.push(name.clone());
                continue;
            };
            table.rows.push((*line, name.clone(), picture));
            for (column, nth) in table.columns.iter_mut().zip(others.clone()) {
                column.cells.push(cells.get(nth).cloned().unwrap_or_default());
            }
        }
        if headings.first().is_some_and(String::is_empty) {
            Column::drop_row_index(&mut table.columns);
        }
        columns::merge_one_hot(&mut table.columns);
        Ok(Some(table))
    }

    /// Tells whether it is plainly meant to give labels, and does not just describe the pictures.
    pub(super) fn is_of_labels(&self, asked: Option<&str>) -> bool {
        let is_meant = |column: &Column| match asked {
            Some(asked) => columns::is_asked(&column.name, asked),
            None => is_named_as_labels(&column.name),
        };
        self.columns.iter().any(is_meant) || self.file.base_name().to_lowercase().contains("label")
    }

    /// Tells whether it is a bare list of `file label`.
    pub(super) fn is_bare(&self) -> bool {
        matches!(&self.columns[..], [only] if numeral(&only.name).is_some())
    }

    /// Gives pictures their labels, by index. Returns notes on what was chosen or is missing.
    pub(super) fn apply(
        &self,
        asked: Option<&str>,
        labels: &mut [Option<Label>],
    ) -> Result<Vec<Note>, FormatError> {
        let Some(choice) = columns::choose(&self.file.name, &self.columns, asked)? else {
            return Ok(vec![Note::info(format!("passed over {}: it has no labels", self.file.name))]);
        };
        let cells = &self.columns[choice.labels].cells;
        let are_numbers = cells.iter().all(|cell| numeral(cell).is_some() || is_missing(cell));
        for (nth, ((line, name, picture), text)) in self.rows.iter().zip(cells).enumerate() {
            if text.is_empty() || (are_numbers && is_missing(text)) {
                let problem = format!("line {line} gives \"{name}\" no label. Add one, or remove the line");
                return Err(self.file.error(problem));
            }
            if let Some(earlier) = labels[*picture].as_ref().filter(|earlier| earlier.text != *text) {
                return Err(self.file.error(format!(
                    "line {line} labels \"{name}\" as {text}, but it is {} already. Keep one",
                    earlier.text
                )));
            }
            let name = choice.names.map(|names| self.columns[names].cells[nth].clone());
            labels[*picture] = Some(Label { text: text.clone(), name });
        }
        let absent = (!self.missing.is_empty()).then(|| {
            Note::info(format!(
                "{} names files that are not here, or not alone of their name: {}",
                self.file.name,
                listed(&self.missing, 3)
            ))
        });
        Ok(choice.note.into_iter().chain(absent).collect())
    }
}

/// Row indices and labels can look like the stems of files. So whole names count most, and then a heading.
fn name_column(rows: &[Row], headings: &[String], width: usize, finder: &Finder) -> Option<usize> {
    let fitness = |column: usize| {
        let cells = || rows.iter().take(1000).filter_map(move |row| row.1.get(column));
        let found: HashSet<usize> = cells().filter_map(|cell| finder.find(cell)).collect();
        let has_names = cells().any(|cell| {
            cell.parse::<f64>().is_err()
                && (finder.find(cell).is_some() || File::new(cell, []).has_extension(&EXTENSIONS))
        });
        let heading = headings.get(column).map(|heading| heading.to_lowercase()).unwrap_or_default();
        let is_headed = FILE_HEADINGS.iter().any(|part| heading.contains(part));
        (has_names, !found.is_empty(), !is_named_as_labels(&heading), is_headed, found.len(), column)
    };
    (0..width).map(fitness).max().filter(|best| best.1).map(|best| best.5)
}

/// The pictures in or below a table's folder, by each ending of their paths that only one has.
struct Finder {
    by_path: HashMap<String, usize>,
    by_ending: HashMap<String, Option<usize>>,
}

impl Finder {
    fn new(table: &File, pictures: &[Entry]) -> Self {
        let (mut by_path, mut by_ending) = (HashMap::new(), HashMap::new());
        let folder: Vec<&str> = segments(table.folder()).collect();
        // "train.csv" means the images under "train", where others have the same names.
        let part = Part::within(&table.base_name().to_lowercase().replace("label", " "));
        let is_of_part = |picture: &Entry| {
            Part::within(picture.file.folder().strip_prefix(table.folder()).unwrap_or_default()) == part
        };
        let has_own_folder = part != Part::Unnamed && pictures.iter().any(is_of_part);
        for (index, picture) in
            pictures.iter().enumerate().filter(|(_, picture)| !has_own_folder || is_of_part(picture))
        {
            let whole: Vec<&str> = picture.file.segments().collect();
            let Some(path) = whole.strip_prefix(&folder[..]) else { continue };
            by_path.insert(path.join("/"), index);
            for ending in
                (path.len().saturating_sub(4)..path.len()).map(|start| path[start..].join("/").to_lowercase())
            {
                for key in [stem(&ending).to_owned(), ending] {
                    by_ending.entry(key).and_modify(|only| *only = None).or_insert(Some(index));
                }
            }
        }
        Self { by_path, by_ending }
    }

    fn find(&self, cell: &str) -> Option<usize> {
        let path: Vec<&str> = segments(cell).collect();
        let mut endings =
            (path.len().saturating_sub(4)..path.len()).map(|start| path[start..].join("/").to_lowercase());
        self.by_path
            .get(&path.join("/"))
            .copied()
            .or_else(|| *endings.find_map(|ending| self.by_ending.get(&ending))?)
    }
}
