//! What files' names tell about them.

use std::collections::{BTreeSet, HashSet};

use clipscope_formats::{File, has_picture_name, is_archive};

/// Fewer images than this beside a model or an array are its illustrations.
pub(super) const FEWEST_IMAGES: usize = 5;
/// No data set is read from these.
const NEVER_DATA: [&str; 12] =
    ["md", "rst", "py", "ipynb", "sh", "pdf", "html", "yaml", "yml", "toml", "log", "json"];
const BOILERPLATE: [&str; 8] =
    ["readme", "licen", "notice", "requirements", "change", "notes", "todo", "log"];

pub(super) fn is_litter(file: &File) -> bool {
    let is_litter =
        |part: &str| part.starts_with('.') || ["__MACOSX", "Thumbs.db", "desktop.ini"].contains(&part);
    file.name.split('/').skip(usize::from(top_folder(file).is_some())).any(is_litter)
}

pub(super) fn is_text(file: &File) -> bool {
    file.has_extension(&NEVER_DATA)
        || file.has_extension(&["txt", "csv", "tsv", "names", "labels", "xlsx", "ods"])
        || ["README", "LICENSE"].contains(&file.base_name())
}

pub(super) fn is_image_data(file: &File) -> bool {
    has_picture_name(file) || is_archive(file)
}

fn top_folder(file: &File) -> Option<&str> {
    file.name.split_once('/').map(|split| split.0)
}

/// Returns the folder that was picked, or else the file that is likeliest to hold the test images.
pub(super) fn data_name(files: &[File]) -> String {
    let rank = |file: &&File| {
        let (name, is_table) = (&file.name, file.has_extension(&["csv"]));
        let is_test = name.contains("t10k") || name.contains("test");
        (
            is_text(file) && !is_table,
            !name.contains('/'),
            has_picture_name(file),
            !is_test,
            !is_table,
            name.clone(),
        )
    };
    let images = || files.iter().filter(|file| has_picture_name(file));
    match files.iter().min_by_key(rank) {
        Some(best)
            if let Some(folder) = top_folder(best)
                && images().all(|it| top_folder(it) == Some(folder)) =>
        {
            folder.to_owned()
        }
        Some(best) if files.len() == 1 || !has_picture_name(best) => best.name.clone(),
        _ => "your images".to_owned(),
    }
}

pub(super) fn is_array(file: &File) -> bool {
    file.has_extension(&["npy", "npz"])
}

/// Tells whether the file is text that any project has, such as a README.
pub(super) fn is_boilerplate(file: &File) -> bool {
    let name = file.base_name().to_lowercase();
    is_text(file)
        && !file.has_extension(&["csv", "tsv"])
        && BOILERPLATE.iter().any(|start| name.starts_with(start))
}

/// Returns a test for the files that a data set among these would pass over in silence. What lies in the data
/// set's folder is its own.
pub(super) fn is_beside_the_data(files: &[File]) -> impl Fn(&File) -> bool + use<> {
    let has_images = files.iter().filter(|file| has_picture_name(file)).count()
        >= FEWEST_IMAGES.max(files.iter().filter(|file| is_array(file)).count() + 1);
    let is_content = move |file: &File| if has_images { has_picture_name(file) } else { !is_text(file) };
    let folders: HashSet<String> =
        files.iter().filter(|file| is_content(file)).filter_map(top_folder).map(String::from).collect();
    move |file| {
        let is_other_set = has_images && (is_array(file) || is_archive(file));
        (is_boilerplate(file) || file.has_extension(&NEVER_DATA) || is_other_set)
            && top_folder(file).is_none_or(|folder| !folders.contains(folder))
    }
}

/// Finds two folders that each have folders of images, and that are not the splits of one set.
pub(super) fn rival_folders(files: &[File]) -> Option<[&str; 2]> {
    let is_split =
        |folder: &&str| ["train", "test", "val"].iter().any(|split| folder.to_lowercase().contains(split));
    let nested = files.iter().filter(|file| has_picture_name(file) && file.folder().contains('/'));
    let folders: BTreeSet<&str> = nested.filter_map(top_folder).collect();
    let mut names = folders.iter().copied();
    Some([names.next()?, names.next()?]).filter(|_| !folders.iter().all(is_split))
}
