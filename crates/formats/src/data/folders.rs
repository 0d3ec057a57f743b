//! Image files, labelled by their folders or by a table.

use std::collections::BTreeSet;

use clipscope_model::Note;

use super::{
    Dataset, Entry, Images, NO_LABELS, Part,
    classes::{Label, Numbered},
    entries,
    table::{self, Table},
    words,
};
use crate::{File, FormatError, error::listed};

const MOST_OTHER_TABLES: usize = 8;

/// A picture's place in the data set.
struct Placed<'a> {
    file: &'a File,
    part: Part,
    label: Option<Label>,
}

pub(super) fn read(
    name: &str,
    pictures: &[&File],
    all: &[&File],
    asked: Option<&str>,
) -> Result<Dataset, FormatError> {
    let (mut pictures, mut notes) = (entries(pictures.iter().copied()), Vec::new());
    let is_unlabelled = asked == Some(NO_LABELS);
    let labels = match is_unlabelled {
        true => vec![None; pictures.len()],
        false => labels_of_tables(name, &pictures, all, asked, &mut notes)?,
    };
    let mut strays = Vec::new();
    let by_table = labels.iter().any(Option::is_some);
    if !by_table && !is_unlabelled {
        pictures = without_strays(pictures, &mut strays);
    }
    let mut placed = place(&pictures, labels);
    placed.iter_mut().for_each(|picture| drop(picture.label.take_if(|_| is_unlabelled)));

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
        notes.push(Note::info(format!(
            "passed over images with no label, or of a third split: {}",
            listed(strays.iter().map(|file| &file.name), 2)
        )));
    }

    let numbered =
        Numbered::new(name, placed.iter().filter_map(|picture| picture.label.as_ref()), !by_table)?;
    let split = |part: Option<Part>| {
        let members = || placed.iter().filter(|picture| Some(picture.part) == part);
        let labels =
            members().map(|picture| picture.label.as_ref().map(|label| numbered.index(label))).collect();
        Images::of_files(members().map(|picture| picture.file.clone()).collect(), labels)
    };
    let data = Dataset::of_splits(name, split(scored), split(Some(Part::Train)))?
        .expect("some picture is always used");
    Ok(numbered.describe(Dataset { notes, ..data }))
}

/// Reads the labels from tables, in the order of the pictures. A table that has the data's own name is the
/// one that the user pointed to.
fn labels_of_tables(
    name: &str,
    pictures: &[Entry],
    all: &[&File],
    asked: Option<&str>,
    notes: &mut Vec<Note>,
) -> Result<Vec<Option<Label>>, FormatError> {
    let is_named = |file: &File| file.name == name && file.has_extension(&["csv", "tsv"]);
    let has_classes =
        place(pictures, vec![None; pictures.len()]).iter().any(|picture| picture.label.is_some());
    let mut labels = vec![None; pictures.len()];
    for &file in all.iter().filter(|file| is_named(file) || table::is_table(file)) {
        let passed_over = |why: &str| Note::info(format!("passed over {}: {why}", file.name));
        match Table::read(file, pictures)? {
            Some(table) if is_named(file) || !has_classes || table.is_of_labels(asked) => {
                notes.extend(table.apply(asked, &mut labels)?)
            }
            Some(_) => {
                notes.push(passed_over("no column is headed as labels, so the folders are the classes"))
            }
            None if is_named(file) || file.base_name().eq_ignore_ascii_case("labels.csv") => {
                return Err(file.error(
                    "none of its rows names an image that is here. Give rows of file,label with the images in or below its folder",
                ));
            }
            None => notes.push(passed_over("none of its rows names an image that is here")),
        }
    }
    if labels.iter().all(Option::is_none) && (!has_classes || asked.is_some()) {
        let mut others = all.to_vec();
        others.retain(|file| table::may_be_table(file) && !is_named(file) && !table::is_table(file));
        // A text file beside each image is no table, and each would be matched against every image.
        others.sort_by_key(|file| std::cmp::Reverse(file.size()));
        for &file in others.iter().take(MOST_OTHER_TABLES) {
            if let Some(table) =
                Table::read(file, pictures)?.filter(|table| table.is_of_labels(asked) || table.is_bare())
            {
                notes.push(Note::info(format!("the labels are those of {}", file.name)).give("labels"));
                notes.extend(table.apply(asked, &mut labels)?);
            }
        }
    }
    match asked {
        Some(asked) if labels.iter().all(Option::is_none) => Err(super::no_such_labels(name, asked)),
        _ => Ok(labels),
    }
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
fn place<'a>(pictures: &[Entry<'a>], labels: Vec<Option<Label>>) -> Vec<Placed<'a>> {
    let by_table = labels.iter().any(Option::is_some);
    let groups: Vec<&[Entry]> = pictures.chunk_by(|a, b| a.path[0] == b.path[0]).collect();
    let folders: Vec<&str> =
        groups.iter().filter(|group| group[0].path.len() > 1).map(|group| group[0].path[0]).collect();
    let flat_are_splits = are_only_splits(&folders, by_table);
    let deep_are_splits = !are_classes_of_one_word(&folders) || have_the_same_classes(pictures);
    let (mut placed, mut labels) = (Vec::new(), labels.into_iter());
    for group in groups {
        let is_deep = group.iter().any(|picture| picture.path.len() > 2);
        let is_split = group[0].path.len() > 1 && (flat_are_splits || (is_deep && deep_are_splits));
        let part = if is_split { Part::within(group[0].path[0]) } else { Part::Unnamed };
        // Folders that a whole split shares, as in "train/images" or "test/unknown", are no classes.
        let below = (part != Part::Unnamed).then(|| entries(group.iter().map(|picture| picture.file)));
        for picture in below.as_deref().unwrap_or(group) {
            let class = (picture.path.len() > 1 && !by_table)
                .then(|| Label { text: picture.path[0].to_owned(), name: None });
            placed.push(Placed { file: picture.file, part, label: labels.next().flatten().or(class) });
        }
    }
    placed
}

/// A folder of images called "train" or "crash test" may be a class. Those of splits differ only in that word.
fn are_only_splits(folders: &[&str], by_table: bool) -> bool {
    let rest = |folder: &str| {
        words(folder).into_iter().filter(|word| Part::within(word) == Part::Unnamed).collect::<Vec<_>>()
    };
    folders.iter().all(|folder| Part::within(folder) != Part::Unnamed)
        && (by_table
            || (!are_classes_of_one_word(folders)
                && folders.iter().all(|folder| rest(folder) == rest(folders[0]))))
}

/// Tells whether parts of one split, such as "train" and "train_extra", hold a folder of one name.
fn have_the_same_classes(pictures: &[Entry]) -> bool {
    let deep = || pictures.iter().filter(|picture| picture.path.len() > 2);
    let pairs: BTreeSet<(&str, &str)> = deep().map(|picture| (picture.path[1], picture.path[0])).collect();
    let below: BTreeSet<&str> = pairs.iter().map(|pair| pair.0).collect();
    deep().any(|picture| Part::named(picture.path[0]) != Part::Unnamed)
        || (2..pairs.len()).contains(&below.len())
}

/// Tells whether several folders have the word of one split, as "negative test" and "positive test" do, and
/// none has another's.
fn are_classes_of_one_word(folders: &[&str]) -> bool {
    let parts: Vec<Part> =
        folders.iter().map(|folder| Part::within(folder)).filter(|&part| part != Part::Unnamed).collect();
    parts.len() > 1 && parts.iter().all(|&part| part == parts[0])
}
