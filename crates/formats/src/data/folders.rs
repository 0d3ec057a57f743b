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
            Ok(remarks) => notes.extend(remarks),
            Err(error) if table.base_name().eq_ignore_ascii_case("labels.csv") => return Err(error),
            Err(error) => notes.push(format!("passed over {error}")),
        }
    }
    let mut strays = Vec::new();
    let by_table = labels.iter().any(Option::is_some);
    if !by_table {
        pictures = without_strays(pictures, &mut strays);
    }
    let mut placed = place(&pictures, labels);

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

    let labels = placed.iter().filter_map(|picture| picture.label.as_deref());
    let (indices, classes) =
        classes::number(labels).map_err(|problem| FormatError::new(name, format!("the label {problem}")))?;
    let names: Vec<&String> = classes.iter().filter(|class| classes::numeral(class).is_none()).collect();
    if by_table && names.len() < classes.len() {
        notes.push(format!("warning: some labels are numbers and some are not ({}), so all are taken as names, in sorted order. Correct any that are mistakes", listed(names, 3)));
    }
    let mut as_text: Vec<(&str, u32)> = indices.iter().map(|(&label, &index)| (label, index)).collect();
    as_text.sort_unstable();
    if !by_table && !as_text.is_sorted_by_key(|folder| folder.1) {
        let order = listed(as_text.iter().map(|folder| folder.0), 5);
        notes.push(format!("warning: {}. If the model was trained with torchvision's ImageFolder, which sorts them as text ({order}), list them in that order (--classes)", classes::NUMBERED_FOLDERS));
    }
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

/// Labels that no table gave come from the folders.
fn place<'a>(pictures: &[Entry<'a>], labels: Vec<Option<String>>) -> Vec<Placed<'a>> {
    let by_table = labels.iter().any(Option::is_some);
    // A folder of images called "train" may be of trains, if the folders beside it are not splits too.
    let only_splits = pictures
        .iter()
        .all(|picture| picture.path.len() == 1 || Part::within(picture.path[0]) != Part::Unnamed);
    let (mut placed, mut labels) = (Vec::new(), labels.into_iter());
    for group in pictures.chunk_by(|a, b| a.path[0] == b.path[0]) {
        let is_split =
            group[0].path.len() > 1 && (only_splits || group.iter().any(|picture| picture.path.len() > 2));
        let part = if is_split { Part::within(group[0].path[0]) } else { Part::Unnamed };
        // Folders that a whole split shares, as in "train/images" or "test/unknown", are no classes.
        let below = if part == Part::Unnamed {
            None
        } else {
            Some(entries(group.iter().map(|picture| picture.file)))
        };
        for picture in below.as_deref().unwrap_or(group) {
            let class = (picture.path.len() > 1 && !by_table).then(|| picture.path[0].to_owned());
            placed.push(Placed { file: picture.file, part, label: labels.next().flatten().or(class) });
        }
    }
    placed
}
