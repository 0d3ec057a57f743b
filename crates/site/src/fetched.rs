//! The data sets that `clipscope data fetch` has downloaded, as the page asks for them.

use std::{collections::BTreeMap, fs, path::Path};

use crate::fetched_data_folder;

/// `data/fetched.json` lists each set's files, and `data/fetched/SET/FILE` is one of them.
pub(crate) fn respond(path: &str) -> Option<Vec<u8>> {
    let rest = path.strip_prefix("data/fetched")?;
    let folder = fetched_data_folder();
    // A download in progress has a dot in its folder's name.
    let sets = names(&folder, fs::FileType::is_dir).into_iter().filter(|set| !set.contains('.'));
    let listed: BTreeMap<String, Vec<String>> =
        sets.map(|set| (set.clone(), names(&folder.join(set), fs::FileType::is_file))).collect();
    if rest == ".json" {
        return serde_json::to_vec(&listed).ok();
    }
    let (set, file) = rest.strip_prefix('/')?.split_once('/')?;
    let file = listed.get(set)?.iter().find(|listed| *listed == file)?;
    fs::read(folder.join(set).join(file)).ok()
}

/// Links are neither files nor folders here.
fn names(folder: &Path, is_wanted: fn(&fs::FileType) -> bool) -> Vec<String> {
    let entries = fs::read_dir(folder)
        .into_iter()
        .flatten()
        .flatten()
        .filter(|entry| entry.file_type().is_ok_and(|kind| is_wanted(&kind)));
    let mut names: Vec<String> = entries.filter_map(|entry| entry.file_name().into_string().ok()).collect();
    names.sort();
    names
}
