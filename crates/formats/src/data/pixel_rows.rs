//! Tables with an image in each row, as Kaggle gives MNIST and its kin.

use std::collections::{HashMap, HashSet};

use clipscope_model::{Note, Shape};

use super::{
    Dataset, Images, Part,
    classes::{Label, Numbered},
    columns::{self, Column},
    entries,
    images::{Block, Layout},
    two_data_sets,
};
use crate::{File, FormatError, decode_text, delimited::Text, element::Element, error::listed};

/// An image of 8 by 8 has this many pixels.
const FEWEST_PIXELS: usize = 64;
const SEPARATORS: [u8; 3] = [b'\t', b';', b','];

/// Tells whether some row near its top is as long as an image.
pub(super) fn is_table(file: &File) -> bool {
    file.has_extension(&["csv", "tsv"]) && separator(file).is_some()
}

fn separator(file: &File) -> Option<u8> {
    let start = decode_text(&file.read(0, file.size().min(1 << 14)).ok()?);
    let is_long = |line: &str, separator: u8| {
        line.bytes().filter(|&byte| byte == separator).count() + 1 >= FEWEST_PIXELS
    };
    SEPARATORS.into_iter().find(|&separator| start.split(['\r', '\n']).any(|line| is_long(line, separator)))
}

/// One table's images, before their labels are numbered.
struct Rows<'a> {
    file: &'a File,
    part: Part,
    shape: Shape,
    values: Vec<f32>,
    labels: Option<Vec<Label>>,
}

pub(super) fn read(name: &str, files: &[&File], asked: Option<&str>) -> Result<Dataset, FormatError> {
    let (mut tables, mut notes) = (Vec::new(), Vec::new());
    for entry in entries(files.iter().copied()) {
        tables.push(read_rows(entry.file, Part::within(&entry.path.join("/")), asked, &mut notes)?);
    }
    // A competition's test split has no labels.
    let has_labels = tables.iter().any(|rows| rows.labels.is_some());
    let is_usable = |rows: &Rows| rows.labels.is_some() == has_labels;
    let scored = tables.iter().filter(|rows| is_usable(rows)).map(|rows| rows.part).min();
    let is_used = |rows: &Rows| is_usable(rows) && (Some(rows.part) == scored || rows.part == Part::Train);
    let unused: Vec<&String> =
        tables.extract_if(.., |rows| !is_used(rows)).map(|rows| &rows.file.name).collect();
    if !unused.is_empty() {
        notes.push(Note::info(format!(
            "passed over images with no label, or of a third split: {}",
            listed(unused, 2)
        )));
    }
    let numbered = Numbered::new(name, tables.iter().flat_map(|rows| rows.labels.iter().flatten()), false)?;
    let split = |is_train: bool| match tables
        .iter()
        .filter(|rows| (rows.part == Part::Train) == is_train)
        .collect::<Vec<_>>()[..]
    {
        [] => Ok(None),
        [rows] => rows.images(&numbered).map(Some),
        [first, second, ..] => Err(two_data_sets(name, &first.file.name, &second.file.name)),
    };
    let data = Dataset::of_splits(name, split(false)?, split(true)?)?.expect("some table is always used");
    Ok(numbered.describe(Dataset { notes, ..data }))
}

impl Rows<'_> {
    fn images(&self, numbered: &Numbered) -> Result<Images, FormatError> {
        let bytes: Option<Vec<u8>> = self
            .values
            .iter()
            .map(|&value| Some(value as u8).filter(|&byte| f32::from(byte) == value))
            .collect();
        let (element, bytes) = match bytes {
            Some(bytes) => (Element::U8, bytes),
            None => (Element::F32, self.values.iter().flat_map(|value| value.to_le_bytes()).collect()),
        };
        let block = Block {
            file: File::new(&self.file.name, bytes),
            start: 0,
            stride: (self.shape.size() * element.size()) as u64,
            count: self.values.len() / self.shape.size(),
        };
        let labels =
            self.labels.as_ref().map(|labels| labels.iter().map(|label| numbered.index(label)).collect());
        Images::of_array(Layout { element, ..Layout::bytes(self.shape, true) }, block, true, labels)
    }
}

fn read_rows<'a>(
    file: &'a File,
    part: Part,
    asked: Option<&str>,
    notes: &mut Vec<Note>,
) -> Result<Rows<'a>, FormatError> {
    let text = Text::read(file)?;
    let rows = text.each_row(separator(file).unwrap_or(b','));
    // A title may stand above.
    let mut rows =
        rows.skip_while(|row| row.as_ref().is_ok_and(|row| row.1.len() < FEWEST_PIXELS)).peekable();
    let first = rows.peek().cloned().transpose()?.map(|row| row.1).unwrap_or_default();
    // Pandas heads its columns 0, 1, 2 and so on.
    let counts_up =
        first.windows(2).all(|pair| number(&pair[0]).zip(number(&pair[1])).is_none_or(|(a, b)| b == a + 1.0));
    let is_header = counts_up || first.iter().filter(|cell| number(cell).is_none()).count() > 1;
    // Those numbers say nothing of a label among them.
    let is_named = is_header && pixel_columns(&first, true).is_some();
    let Some((pixels, shape)) = pixel_columns(&first, is_named) else {
        return Err(file.error(format!(
            "its {} columns are not a square image and a label. Save the images as an array of [N, height, width]",
            first.len()
        )));
    };
    let mut others: Vec<usize> = (0..first.len()).collect();
    let (of_pixels, end) =
        (pixels.iter().collect::<HashSet<_>>(), pixels.iter().max().map_or(0, |last| last + 1));
    others.retain(|column| !of_pixels.contains(column));
    let name = |column: usize| Some(first[column].clone()).filter(|heading| is_named && !heading.is_empty());
    let column =
        |&nth: &usize| Column { name: name(nth).unwrap_or((nth + 1).to_string()), cells: Vec::new() };
    let (mut columns, mut values, mut lines): (Vec<_>, _, _) =
        (others.iter().map(column).collect(), Vec::new(), Vec::new());
    let mut lasts = Vec::new();
    for row in rows.skip(usize::from(is_header)) {
        let (line, cells) = row?;
        if is_header && cells == first {
            continue;
        }
        if !(end..=first.len()).contains(&cells.len()) {
            let problem =
                format!("line {line} has {} values, not {}. Complete or remove it", cells.len(), first.len());
            return Err(file.error(problem));
        }
        for cell in pixels.iter().map(|&column| &cells[column]) {
            let problem = || file.error(format!("line {line} has \"{cell}\" for a pixel. Write a number"));
            values.push(number(cell).ok_or_else(problem)?);
        }
        for (column, &nth) in columns.iter_mut().zip(&others) {
            column.cells.push(cells.get(nth).cloned().unwrap_or_default());
        }
        lasts.extend(cells.last().cloned().filter(|_| !is_named));
        lines.push(line);
    }
    if is_named && first[0].is_empty() {
        Column::drop_row_index(&mut columns);
    }
    let asked = asked.filter(|&asked| asked != super::NO_LABELS).ok_or(asked.is_some());
    if let ([leading], false) = (&mut columns[..], is_named) {
        let trailing = Column { name: first.len().to_string(), cells: lasts };
        if label_is_last(file, leading, &trailing, asked.ok())? {
            for (row, cell) in values.chunks_mut(shape.size()).zip(&leading.cells) {
                row.rotate_right(1);
                row[0] = number(cell).unwrap_or_default();
            }
            *leading = trailing;
        }
    }
    let choice = if asked == Err(true) { None } else { columns::choose(&file.name, &columns, asked.ok())? };
    let labels = choice.map(|choice| {
        notes.extend(choice.note);
        let label = |(nth, text): (usize, &String)| match text.is_empty() {
            true => Err(file.error(format!("line {} has no label. Add one, or remove the line", lines[nth]))),
            false => Ok(Label {
                text: text.clone(),
                name: choice.names.map(|names| columns[names].cells[nth].clone()),
            }),
        };
        columns[choice.labels].cells.iter().enumerate().map(label).collect()
    });
    Ok(Rows { file, part, shape, values, labels: labels.transpose()? })
}

/// With no headings the label is at one end. A corner's pixel is nearly always the same, or else takes many values.
fn label_is_last(
    file: &File,
    first: &Column,
    last: &Column,
    asked: Option<&str>,
) -> Result<bool, FormatError> {
    let could_be_labels = |column: &Column| {
        let mut cells: Vec<&String> = column.cells.iter().collect();
        cells.sort_unstable();
        let sizes: Vec<usize> = cells.chunk_by(|a, b| a == b).map(<[_]>::len).collect();
        let highest = cells.iter().map(|cell| number(cell).unwrap_or_default()).fold(0.0, f32::max);
        sizes.iter().all(|size| 10 * size <= 9 * cells.len())
            && highest <= 2.0 * sizes.len() as f32
            && sizes.len() <= 100
    };
    match (asked, could_be_labels(first), could_be_labels(last)) {
        (Some(asked), ..) => Ok(asked == last.name),
        (None, is_first, is_last) if is_first != is_last => Ok(is_last),
        _ => Err(file
            .error("it has no headings, and its labels could be at either end of a row")
            .answered_by([
                Note::advice("Take the first column").set("labels", &first.name),
                Note::advice("Take the last").set("labels", &last.name),
            ])),
    }
}

/// Finds the largest set of headings that differ only in their digits, in the order of those digits. With no
/// headings, it takes all columns but a label's.
fn pixel_columns(first: &[String], is_header: bool) -> Option<(Vec<usize>, Shape)> {
    let square = |columns: Vec<usize>| {
        let shape = |channels: usize| {
            let side = (columns.len() / channels).isqrt();
            Some(Shape::new(channels, side, side))
                .filter(|shape| shape.size() == columns.len() && shape.is_within_limits())
        };
        let shape = shape(1).or(shape(3)).filter(|_| columns.len() >= FEWEST_PIXELS)?;
        Some((columns, shape))
    };
    if !is_header {
        return square((0..first.len()).collect()).or_else(|| square((1..first.len()).collect()));
    }
    let mut by_pattern: HashMap<String, Vec<usize>> = HashMap::new();
    for (column, heading) in first.iter().enumerate().filter(|heading| !heading.1.is_empty()) {
        by_pattern.entry(heading.replace(|c: char| c.is_ascii_digit(), "")).or_default().push(column);
    }
    let mut columns = by_pattern.into_values().max_by_key(|columns| (columns.len(), columns[0]))?;
    columns.sort_by(|&a, &b| natord::compare(&first[a], &first[b]));
    square(columns)
}

pub(super) fn number(cell: &str) -> Option<f32> {
    cell.parse().or_else(|_| cell.replace(',', ".").parse()).ok().filter(|value: &f32| value.is_finite())
}
