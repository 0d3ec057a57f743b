//! Images and labels as NumPy arrays. Their shapes tell which is which, and their names the split.

use clipscope_model::Shape;

use super::{
    Dataset, Images, Part,
    classes::class_index,
    entries,
    images::{Block, Layout},
};
use crate::{
    File, FormatError, archive,
    element::Element,
    error::listed,
    npy::{Array, NOT_NUMBERS},
};

/// Images that are looked at to tell the scale of their values.
const SAMPLES: usize = 64;

struct Named {
    part: Part,
    array: Array,
}

pub(super) fn read(name: &str, files: &[&File]) -> Result<Dataset, FormatError> {
    let mut unpacked = Vec::new();
    for &file in files {
        unpacked.extend(archive::entries(file)?.unwrap_or_else(|| vec![file.clone()]));
    }
    let (mut images, mut labels, mut unused) = (Vec::new(), Vec::new(), Vec::new());
    for entry in entries(&unpacked) {
        let (part, lower) = (Part::within(&entry.path.join("/")), entry.file.base_name().to_lowercase());
        let named_as_labels = lower.split(|c: char| !c.is_ascii_alphabetic()).any(|word| {
            matches!(word, "y" | "ytrain" | "ytest")
                || word.starts_with("label")
                || word.starts_with("target")
        }) && !lower.contains("name");
        match Array::open(entry.file) {
            Err(error) if error.problem().contains(NOT_NUMBERS) && named_as_labels => {
                let problem = "the labels are not numbers. Save each as the index of its class, and give the names with --classes";
                return Err(entry.file.error(problem));
            }
            // An archive may keep class or file names beside its numbers.
            Err(error) if error.problem().contains(NOT_NUMBERS) && unpacked.len() > 1 => {
                unused.push(entry.file.name.clone())
            }
            Err(error) => return Err(error),
            Ok(array) if named_as_labels => labels.insert(0, Named { part, array }),
            Ok(array) if layout(&array).is_some() => images.push(Named { part, array }),
            Ok(array) if looks_like_labels(&array) => labels.push(Named { part, array }),
            Ok(array) => unused.push(format!("{} {:?}", entry.file.name, array.sides)),
        }
    }
    let scored = images.iter().map(|images| images.part).filter(|&part| part != Part::Train).min();
    let mut notes = Vec::new();
    let mut split = |part: Option<Part>| match images
        .iter()
        .filter(|images| Some(images.part) == part)
        .collect::<Vec<_>>()[..]
    {
        [] => Ok(None),
        [Named { part, array }] => {
            let own = || {
                labels
                    .iter()
                    .filter(|labels| labels.part == *part || images.len() == 1)
                    .map(|labels| &labels.array)
            };
            read_split(
                array,
                own().find(|labels| labels.sides.first() == array.sides.first()).or(own().next()),
                &mut notes,
            )
            .map(Some)
        }
        [first, second, ..] => {
            let (first, second) = (&first.array.data.name, &second.array.data.name);
            Err(FormatError::new(
                name,
                format!(
                    "{first} and {second} both hold images. Keep one, or put \"train\" and \"test\" in their names"
                ),
            ))
        }
    };
    let mut data = Dataset::of_splits(name, split(scored)?, split(Some(Part::Train))?)?.ok_or_else(|| {
        let found = if unused.is_empty() { "labels alone".into() } else { listed(&unused, 3) };
        FormatError::new(name, format!("no array holds images; there is {found}. Save them as [N, height, width], or with the channels second or last"))
    })?;
    data.notes = notes;
    if !unused.is_empty() {
        data.notes.push(format!("passed over {}: neither images nor labels", listed(&unused, 3)));
    }
    Ok(data)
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

fn layout(array: &Array) -> Option<Layout> {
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

fn read_split(
    images: &Array,
    labels: Option<&Array>,
    notes: &mut Vec<String>,
) -> Result<Images, FormatError> {
    let (mut layout, count) =
        (layout(images).expect("only arrays with a layout are images"), images.sides[0]);
    Images::check_count(&images.data, count)?;
    let stride = (layout.shape.size() * images.element.size()) as u64;
    let (mut least, mut most, mut roughness) = (0f64, 0f64, [0.0; 2]);
    for index in (0..count).step_by(count.div_ceil(SAMPLES)) {
        let values = images.element.doubles(&images.data.read(index as u64 * stride, stride)?);
        (least, most) =
            values.iter().fold((least, most), |(least, most), &value| (least.min(value), most.max(value)));
        for (total, lag) in roughness.iter_mut().zip([32, 96]) {
            *total += values.iter().zip(values.iter().skip(lag)).map(|(a, b)| (a - b).abs()).sum::<f64>();
        }
    }
    // In a flat row, the pixel below is 32 values on in planes, and 96 with channels last.
    layout.planar &= images.sides[1..] != [3072] || roughness[1] > 0.8 * roughness[0];
    if images.element != Element::U8 {
        let white = [1.0, 255.0].into_iter().find(|&white| most <= f64::from(white) * 1.5).unwrap_or(65535.0);
        // Resampling can leave a value just under zero.
        layout.white = (least >= -0.05 * most).then_some(white);
        if layout.white == Some(65535.0) {
            notes.push(format!("{} reaches {most}, so white is taken to be 65,535. If it is not, scale the images from 0 to 1", images.data.name));
        }
    }
    let labels = labels.map(|labels| read_labels(labels, count)).transpose()?;
    Images::of_blocks(layout, vec![Block { file: images.data.clone(), start: 0, stride, count }], labels)
}

/// Indices, or one-hot rows.
fn read_labels(labels: &Array, images: usize) -> Result<Vec<u32>, FormatError> {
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
