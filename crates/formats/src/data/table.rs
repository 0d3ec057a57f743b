//! A table of `file,label`, as spreadsheets and scripts save it.

use std::collections::HashMap;

use super::Entry;
use crate::{
    File, FormatError, decode_text,
    error::listed,
    file::{segments, stem},
};

const LABEL_HEADINGS: [&str; 6] = ["label", "labels", "class", "target", "category", "y"];

pub(super) fn is_table(file: &File) -> bool {
    file.has_extension(&["csv", "tsv"]) && file.base_name().to_lowercase().contains("label")
}

/// Gives pictures their labels, by index. Returns a note on any rows whose file is not there.
pub(super) fn apply(
    table: &File,
    pictures: &[Entry],
    labels: &mut [Option<String>],
) -> Result<Option<String>, FormatError> {
    let rows = rows(table)?;
    let finder = Finder::new(table, pictures);
    let widest = rows.iter().map(|row| row.1.len()).max().unwrap_or(0).min(32);
    // Numbers in a column of labels or row indices can look like the stems of files, so whole names count double.
    let fitness = |&column: &usize| -> usize {
        let cells = rows.iter().take(1000).filter_map(|row| row.1.get(column));
        cells
            .filter(|cell| finder.find(cell).is_some())
            .map(|cell| 1 + usize::from(cell.parse::<f64>().is_err()))
            .sum()
    };
    let Some(file_column) = (0..widest).rev().max_by_key(fitness).filter(|column| fitness(column) > 0) else {
        return Err(table.error("none of its rows names an image that is here. Give rows of file,label with the images in or below its folder"));
    };
    let find = |row: &[String]| finder.find(row.get(file_column)?);
    let first = rows.iter().position(|row| find(&row.1).is_some()).unwrap_or(0);
    let heading = |cell: &String| LABEL_HEADINGS.contains(&&*cell.to_lowercase());
    let headed = rows[..first]
        .iter()
        .enumerate()
        .find_map(|(nth, row)| Some((nth + 1, row.1.iter().position(heading)?)));
    let beside = if file_column + 1 < widest { file_column + 1 } else { file_column.wrapping_sub(1) };
    let (start, label_column) = headed.unwrap_or((first.min(1), beside));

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
    Ok((!missing.is_empty()).then(|| {
        format!(
            "{} names files that are not here, or not alone of their name: {}",
            table.name,
            listed(missing, 3)
        )
    }))
}

/// The rows that are not empty, each with its line number.
fn rows(table: &File) -> Result<Vec<(u64, Vec<String>)>, FormatError> {
    let text = decode_text(&table.bytes()?).replace("\r\n", "\n").replace('\r', "\n");
    let lines_with =
        |&separator: &u8| text.lines().take(1000).filter(|line| line.as_bytes().contains(&separator)).count();
    // Among equals the last wins: a comma may be part of a name, and a tab hardly.
    let separator = [b',', b';', b'\t']
        .into_iter()
        .max_by_key(lines_with)
        .filter(|found| lines_with(found) > 0)
        .unwrap_or(b' ');
    let reader = csv::ReaderBuilder::new()
        .has_headers(false)
        .flexible(true)
        .delimiter(separator)
        .trim(csv::Trim::All)
        .from_reader(text.as_bytes());
    let mut rows = Vec::new();
    for record in reader.into_records() {
        let record = record
            .map_err(|error| table.error(format!("it cannot be read ({error}). Save it again as CSV")))?;
        let mut cells: Vec<String> = record.iter().map(|cell| cell.trim_matches('"').to_owned()).collect();
        cells.truncate(cells.iter().rposition(|cell| !cell.is_empty()).map_or(0, |last| last + 1));
        if cells.first().is_some_and(|first| !first.starts_with("# ")) {
            rows.push((record.position().map_or(0, csv::Position::line), cells));
        }
    }
    Ok(rows)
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
        for (index, picture) in pictures.iter().enumerate() {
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
