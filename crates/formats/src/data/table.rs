//! A table of `file,label`, as spreadsheets and scripts save it.

use std::collections::{HashMap, HashSet};

use super::{Entry, Part, folders::EXTENSIONS};
use crate::{
    File, FormatError,
    delimited::{Row, Text, is_comment},
    error::listed,
    file::{segments, stem},
};

/// Parts of headings, the surest first.
const LABEL_HEADINGS: [&str; 6] = ["label", "class", "target", "category", "species", "breed"];
const FILE_HEADINGS: [&str; 6] = ["file", "path", "image", "img", "name", "id"];
const MOST_COLUMNS: usize = 64;

/// Others, such as a model's predictions, may have the same columns.
pub(super) fn is_table(file: &File) -> bool {
    let name = file.base_name().to_lowercase();
    file.has_extension(&["csv", "tsv"])
        && (["label", "annotation", "metadata"].iter().any(|word| name.contains(word))
            || Part::named(stem(&name)) != Part::Unnamed)
}

/// Where a table's data is.
struct Columns {
    first_row: usize,
    file: usize,
    label: usize,
    /// Set if the labels are only taken to be there.
    is_guess: bool,
}

fn find_columns(rows: &[Row], finder: &Finder) -> Result<Columns, &'static str> {
    let width = rows.iter().map(|row| row.1.len()).max().unwrap_or(0).min(MOST_COLUMNS);
    let first_row =
        rows.iter().position(|row| row.1.iter().take(width).any(|cell| finder.find(cell).is_some()));
    let no_images = "none of its rows names an image that is here. Give rows of file,label with the images in or below its folder";
    let first_row = first_row.ok_or(no_images)?;
    let header = rows[..first_row].iter().position(|row| row.1.len() == width && width > 1);
    let headed = |parts: &[&str], except: Option<usize>, column: usize| {
        let heading = header
            .and_then(|header| rows[header].1.get(column))
            .map(|heading| heading.to_lowercase())
            .filter(|_| except != Some(column))?;
        parts
            .iter()
            .position(|part| heading == *part)
            .or(parts.iter().position(|part| heading.contains(part)).map(|rank| rank + parts.len()))
    };
    let label = (0..width)
        .filter_map(|column| Some((headed(&LABEL_HEADINGS, None, column)?, column)))
        .min()
        .map(|found| found.1);
    // Row indices and labels can look like the stems of files. So whole names count most, and then a heading.
    let fitness = |column: usize| {
        let cells = || rows.iter().take(1000).filter_map(move |row| row.1.get(column));
        let found: HashSet<usize> = cells().filter_map(|cell| finder.find(cell)).collect();
        let has_names = cells().any(|cell| {
            cell.parse::<f64>().is_err()
                && (finder.find(cell).is_some() || File::new(cell, []).has_extension(&EXTENSIONS))
        });
        (has_names, !found.is_empty(), headed(&FILE_HEADINGS, label, column).is_some(), found.len(), column)
    };
    let file =
        (0..width).filter(|&column| Some(column) != label).max_by_key(|&column| fitness(column)).unwrap_or(0);
    if !fitness(file).1 {
        return Err(no_images);
    }
    if header.is_some() && label.is_none() && width > 3 {
        return Err(
            "it has many columns, and none is headed \"label\". Give that heading to the one with the classes",
        );
    }
    let beside = if file + 1 < width { file + 1 } else { file.wrapping_sub(1) };
    Ok(Columns {
        first_row: header.map_or(first_row, |header| header + 1),
        file,
        label: label.unwrap_or(beside),
        is_guess: label.is_none() && width > 2,
    })
}

/// Gives pictures their labels, by index. Returns notes on what was guessed or is missing.
pub(super) fn apply(
    table: &File,
    pictures: &[Entry],
    labels: &mut [Option<String>],
) -> Result<Vec<String>, FormatError> {
    let text = Text::read(table)?;
    let (mut rows, finder) = (text.rows(text.separators()[0])?, Finder::new(table, pictures));
    rows.retain(|row| !is_comment(row));
    let Columns { first_row: start, file: file_column, label: label_column, is_guess } =
        find_columns(&rows, &finder).map_err(|problem| table.error(problem))?;
    let find = |row: &[String]| finder.find(row.get(file_column)?);
    let mut missing = Vec::new();
    for (line, row) in &rows[start..] {
        let Some(picture) = find(row) else {
            missing.extend(row.get(file_column));
            continue;
        };
        let name = &row[file_column];
        match (row.get(label_column).filter(|label| !label.is_empty()), &labels[picture]) {
            (None, _) => {
                return Err(table
                    .error(format!("line {line} gives \"{name}\" no label. Add one, or remove the line")));
            }
            (Some(label), Some(earlier)) if label != earlier => {
                return Err(table.error(format!(
                    "line {line} labels \"{name}\" as {label}, but it is {earlier} already. Keep one"
                )));
            }
            (Some(label), _) => labels[picture] = Some(label.clone()),
        }
    }
    let guess =
        is_guess.then(|| format!("the labels are taken from column {} of {}", label_column + 1, table.name));
    let absent = (!missing.is_empty()).then(|| {
        format!(
            "{} names files that are not here, or not alone of their name: {}",
            table.name,
            listed(missing, 3)
        )
    });
    Ok(guess.into_iter().chain(absent).collect())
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
