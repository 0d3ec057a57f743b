//! Images or rows of features, and their labels, as NumPy arrays. Their shapes and names tell which is which, and their names the split.

use clipscope_model::{Note, Shape};

use super::{
    Dataset, Images, NO_LABELS, Part,
    classes::class_index,
    columns::{self, Column, is_asked, is_named_as_labels, is_named_as_predictions},
    entries,
    images::{Block, Layout},
};
use crate::{File, FormatError, archive, error::listed, file::stem, npy::Array};

/// Rows that are looked at to tell labels from other numbers.
const SAMPLES: usize = 64;

struct Named {
    name: String,
    part: Part,
    array: Array,
}

pub(super) fn read(name: &str, files: &[&File], asked: Option<&str>) -> Result<Dataset, FormatError> {
    let mut unpacked = Vec::new();
    for &file in files {
        unpacked.extend(archive::entries(file)?.unwrap_or_else(|| vec![file.clone()]));
    }
    let (mut images, mut rows, mut labels, mut unused) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
    for entry in entries(&unpacked) {
        let (part, own_name) = (Part::within(&entry.path.join("/")), stem(entry.file.base_name()));
        let named = |array| Named { name: own_name.to_owned(), part, array };
        // "classes" is more often the list of them.
        let lists_classes =
            own_name.to_lowercase().contains("name") || own_name.to_lowercase().contains("class");
        let is_meant = match asked {
            Some(asked) => is_asked(own_name, asked),
            None => is_named_as_labels(own_name) && !lists_classes && !is_named_as_predictions(own_name),
        };
        match Array::open(entry.file) {
            Err(_) if is_meant && Array::is_of_other_values(entry.file) => {
                let answer = Note::advice("Save each as the index of its class, and list the names apart")
                    .give("classes");
                return Err(entry.file.error("the labels are not numbers").answered_by([answer]));
            }
            // An archive may keep class or file names beside its numbers.
            Err(_) if unpacked.len() > 1 && Array::is_of_other_values(entry.file) => {
                unused.push(entry.file.name.clone())
            }
            Err(error) => return Err(error),
            Ok(array) if is_meant && array.sides.len() <= 2 => labels.push((named(array), true)),
            Ok(array) if image_layout(&array).is_some() => images.push(named(array)),
            Ok(array) if looks_like_labels(&array) => labels.push((named(array), false)),
            Ok(array) if feature_layout(&array).is_some() && !is_named_as_predictions(own_name) => {
                rows.push(named(array))
            }
            Ok(array) => unused.push(described(&array)),
        }
    }
    // Beside images, rows of numbers are boxes, embeddings or the like.
    if images.is_empty() {
        // One-hot features look like labels, and a single column is more often a weight for each sample.
        if rows.is_empty() && labels.iter().any(|labels| labels.1) {
            rows = labels
                .extract_if(.., |it| !it.1 && feature_layout(&it.0.array).is_some())
                .map(|it| it.0)
                .collect();
        }
        let has_wide = rows.iter().any(|rows| rows.array.sides[1] > 1);
        images = rows.extract_if(.., |rows| rows.array.sides[1] > 1 || !has_wide).collect();
    }
    unused.extend(rows.iter().map(|rows| described(&rows.array)));
    if asked == Some(NO_LABELS) {
        labels.clear();
    }
    let scored = images.iter().map(|images| images.part).filter(|&part| part != Part::Train).min();
    let mut notes = Vec::new();
    let mut split = |part: Option<Part>| match images
        .iter()
        .filter(|images| Some(images.part) == part)
        .collect::<Vec<_>>()[..]
    {
        [] => Ok(None),
        [Named { part, array, .. }] => {
            let is_alone = images.len() == 1 && labels.iter().all(|labels| labels.0.part != *part);
            let own: Vec<_> = labels.iter().filter(|labels| labels.0.part == *part || is_alone).collect();
            let labels = choose_labels(name, &own, array.sides[0], asked, &mut notes)?;
            read_split(array, labels).map(Some)
        }
        [first, second, ..] => {
            let (first, second) = (&first.array.data.name, &second.array.data.name);
            Err(FormatError::new(
                name,
                format!(
                    "{first} and {second} both hold samples. Keep one, or put \"train\" and \"test\" in their names"
                ),
            ))
        }
    };
    let mut data = Dataset::of_splits(name, split(scored)?, split(Some(Part::Train))?)?.ok_or_else(|| {
        let found = if unused.is_empty() { "labels alone".into() } else { listed(&unused, 3) };
        FormatError::new(name, format!("no array holds images or features; there is {found}. Save them as [N, features], as [N, height, width], or with the channels second or last"))
    })?;
    if let Some(asked) = asked.filter(|&asked| asked != NO_LABELS && data.test.labels().is_none()) {
        return Err(super::no_such_labels(name, asked));
    }
    data.notes = notes;
    if !unused.is_empty() {
        data.notes.push(Note::info(format!("passed over {}: neither images nor labels", listed(&unused, 3))));
    }
    Ok(data)
}

/// Each array comes with whether it is meant as labels. One that is must be usable, unless another is.
fn choose_labels(
    data: &str,
    arrays: &[&(Named, bool)],
    images: usize,
    asked: Option<&str>,
    notes: &mut Vec<Note>,
) -> Result<Option<Vec<u32>>, FormatError> {
    let (mut usable, mut columns, mut flaw, mut has_meant) = (Vec::new(), Vec::new(), None, false);
    for (Named { name, array, .. }, is_meant) in arrays {
        match read_labels(array, images) {
            Ok(labels) => {
                columns
                    .push(Column { name: name.clone(), cells: labels.iter().map(u32::to_string).collect() });
                usable.push(labels);
                has_meant |= is_meant;
            }
            Err(error) if *is_meant || (arrays.len() == 1 && name.starts_with("arr_")) => {
                flaw = flaw.or(Some(error))
            }
            Err(_) => notes.push(Note::info(format!(
                "passed over {}: it is not a class for each image",
                array.data.name
            ))),
        }
    }
    if let Some(flaw) = flaw.filter(|_| !has_meant) {
        return Err(flaw);
    }
    Ok(columns::choose(data, &columns, asked)?.map(|choice| {
        notes.extend(choice.note);
        usable.swap_remove(choice.labels)
    }))
}

/// Whole numbers in a column, or rows with a single 1.
fn looks_like_labels(array: &Array) -> bool {
    let ([rows] | [rows, _]) = array.sides[..] else { return false };
    let start = array
        .data
        .read(0, array.data.size().min(array.data.size() / rows.max(1) as u64 * SAMPLES as u64).min(1 << 24));
    let (values, columns) = (
        start.map(|bytes| array.element.doubles(&bytes)).unwrap_or_default(),
        array.sides.get(1).map_or(1, |&columns| columns.max(1)),
    );
    values.iter().all(|value| value.fract() == 0.0)
        && (columns == 1 || values.chunks_exact(columns).all(|row| row.iter().sum::<f64>() == 1.0))
}

fn described(array: &Array) -> String {
    format!("{} {:?}", array.data.name, array.sides)
}

/// Each row is one sample of a single line of values.
fn feature_layout(array: &Array) -> Option<Layout> {
    let [_, features] = array.sides[..] else { return None };
    let shape = Shape::new(1, 1, features);
    shape.is_within_limits().then_some(Layout {
        element: array.element,
        are_features: true,
        ..Layout::bytes(shape, true)
    })
}

fn image_layout(array: &Array) -> Option<Layout> {
    let (shape, planar) = match *array.sides.get(1..)? {
        [784] => (Shape::new(1, 28, 28), true),
        [3072] => (Shape::new(3, 32, 32), true),
        [height, width] => (Shape::new(1, height, width), true),
        [channels @ (1 | 3), height, width] => (Shape::new(channels, height, width), true),
        [height, width, channels] if channels < height.min(width) || channels == 1 || channels == 3 => {
            (Shape::new(channels, height, width), false)
        }
        [channels, height, width] => (Shape::new(channels, height, width), true),
        _ => return None,
    };
    shape.is_within_limits().then_some(Layout { element: array.element, ..Layout::bytes(shape, planar) })
}

fn read_split(images: &Array, labels: Option<Vec<u32>>) -> Result<Images, FormatError> {
    let layout =
        image_layout(images).or(feature_layout(images)).expect("only arrays with a layout hold samples");
    let stride = (layout.shape.size() * images.element.size()) as u64;
    let block = Block { file: images.data.clone(), start: 0, stride, count: images.sides[0] };
    Images::of_array(layout, block, images.sides.len() == 2, labels)
}

/// Indices, or one-hot rows.
pub(super) fn read_labels(labels: &Array, images: usize) -> Result<Vec<u32>, FormatError> {
    let columns = match labels.sides[..] {
        [rows] | [1, rows] if rows == images => 1,
        [rows, columns @ (1..)] if rows == images => columns,
        _ => {
            return Err(labels.data.error(format!(
                "its shape is {:?}, but there are {images} images. Use the matching labels",
                labels.sides
            )));
        }
    };
    let (bytes, row_len) = (labels.bytes()?, columns * labels.element.size());
    let rows = bytes.chunks(row_len).map(|row| labels.element.doubles(row)).enumerate();
    rows.map(|(index, row)| {
        let hottest =
            (0..columns).fold(0, |best, column| if row[column] > row[best] { column } else { best });
        let label = if columns == 1 { row[0] } else { hottest as f64 };
        class_index(label).ok_or_else(|| {
            labels
                .data
                .error(format!("label {index} is {label}, which is no class. Number the classes from 0"))
        })
    })
    .collect()
}
