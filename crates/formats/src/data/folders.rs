//! Image files, labelled by their folders or by a table.

use std::collections::BTreeSet;

use super::{Dataset, Entry, Images, Part, classes, entries, table};
use crate::{File, FormatError, error::listed};

pub(super) const EXTENSIONS: [&str; 5] = ["png", "jpg", "jpeg", "jpe", "jfif"];
const OTHER_EXTENSIONS: [&str; 9] = ["bmp", "gif", "webp", "tif", "tiff", "heic", "avif", "ppm", "pgm"];

/// A picture's place in the data set.
struct Placed<'a> {
    file: &'a File,
    part: Part,
    label: Option<String>,
}

pub(super) fn read(name: &str, pictures: &[&File], all: &[&File]) -> Result<Dataset, FormatError> {
    let (mut pictures, mut notes) = (entries(pictures.iter().copied()), Vec::new());
    let mut labels = vec![None; pictures.len()];
    let tables: Vec<&&File> = all.iter().filter(|file| table::is_table(file)).collect();
    for table in &tables {
        match table::apply(table, &pictures, &mut labels) {
            Ok(note) => notes.extend(note),
            Err(error) if table.base_name().eq_ignore_ascii_case("labels.csv") => return Err(error),
            Err(error) => notes.push(format!("passed over {error}")),
        }
    }
    let mut strays = Vec::new();
    let by_table = labels.iter().any(Option::is_some);
    if !by_table {
        pictures = without_strays(pictures, &mut strays);
    }
    let mut placed: Vec<Placed> =
        pictures.iter().zip(labels).map(|(picture, label)| place(picture, label, by_table)).collect();

    // A competition's test split has no labels, and its validation split does.
    let is_labelled =
        |part: Part| placed.iter().any(|picture| picture.part == part && picture.label.is_some());
    let parts: BTreeSet<Part> = placed.iter().map(|picture| picture.part).collect();
    let labelled: BTreeSet<Part> = parts.iter().copied().filter(|&part| is_labelled(part)).collect();
    let scored = if labelled.is_empty() { &parts } else { &labelled }
        .first()
        .copied()
        .filter(|&part| part != Part::Train);
    let is_used = |picture: &Placed| {
        (Some(picture.part) == scored || picture.part == Part::Train)
            && picture.label.is_some() == labelled.contains(&picture.part)
    };
    strays.extend(placed.extract_if(.., |picture| !is_used(picture)).map(|picture| picture.file));
    if !strays.is_empty() {
        notes.push(format!(
            "passed over images with no label, or of a third split: {}",
            listed(strays.iter().map(|file| &file.name), 2)
        ));
    }
    let others: Vec<&String> =
        all.iter().filter(|file| file.has_extension(&OTHER_EXTENSIONS)).map(|file| &file.name).collect();
    if !others.is_empty() {
        notes.push(format!("passed over images that are neither PNG nor JPEG: {}", listed(others, 2)));
    }

    let (indices, classes) = classes::number(placed.iter().filter_map(|picture| picture.label.as_deref()));
    let split = |part: Option<Part>| {
        let members = || placed.iter().filter(|picture| Some(picture.part) == part);
        let labels = members().map(|picture| picture.label.as_deref().map(|label| indices[label])).collect();
        Images::of_files(members().map(|picture| picture.file.clone()).collect(), labels)
    };
    let data = Dataset::of_splits(name, split(scored), split(Some(Part::Train)))?
        .expect("some picture is always used");
    Ok(Dataset { classes, notes, ..data })
}

/// A few pictures above the folder that holds the rest, such as a preview, would make that folder a class.
fn without_strays<'a>(mut pictures: Vec<Entry<'a>>, strays: &mut Vec<&'a File>) -> Vec<Entry<'a>> {
    loop {
        let loose = pictures.iter().filter(|picture| picture.path.len() == 1).count();
        if loose == 0 {
            return pictures;
        }
        // If most are loose, the folders beside them are the strays.
        let keeps_loose = loose * 2 > pictures.len();
        strays.extend(
            pictures
                .extract_if(.., |picture| (picture.path.len() == 1) != keeps_loose)
                .map(|picture| picture.file),
        );
        if keeps_loose {
            return pictures;
        }
        pictures = entries(pictures.into_iter().map(|picture| picture.file));
    }
}

fn place<'a>(picture: &Entry<'a>, label: Option<String>, by_table: bool) -> Placed<'a> {
    let folders = &picture.path[..picture.path.len() - 1];
    let part = folders.first().map_or(Part::Unnamed, |folder| Part::named(folder));
    let class = folders.get(usize::from(part != Part::Unnamed)).filter(|_| !by_table);
    Placed { file: picture.file, part, label: label.or(class.map(|&class| class.to_owned())) }
}
