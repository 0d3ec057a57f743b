//! Data sets whose files have well-known names: IDX and CIFAR-10.

use super::{Dataset, Images, LabelOrder, cifar, idx, two_data_sets};
use crate::{File, FormatError, codecs};

const FASHION_CLASSES: [&str; 10] = [
    "T-shirt/top",
    "Trouser",
    "Pullover",
    "Dress",
    "Coat",
    "Sandal",
    "Shirt",
    "Sneaker",
    "Bag",
    "Ankle boot",
];
/// IDX has no class names, and Fashion-MNIST has MNIST's file names. Its first test labels identify it.
const FASHION_LABELS: [u32; 12] = [9, 2, 1, 1, 6, 1, 4, 6, 5, 7, 4, 5];

#[derive(Clone, Copy, PartialEq)]
enum Role {
    Images { train: bool },
    Labels { train: bool },
    Cifar { train: bool },
}

fn role(file: &File) -> Option<Role> {
    let name = file.base_name().to_lowercase();
    let has = |part: &str| name.contains(part);
    let leftover = file.has_extension(&[
        "json",
        "md5",
        "sha256",
        "part",
        "crdownload",
        "identifier",
        "png",
        "jpg",
        "jpeg",
        "npy",
        "csv",
        "txt",
    ]);
    let (idx, train) = (has("ubyte") || has(".idx") || has("-idx"), has("train"));
    let batch = !has(".") || file.has_extension(&["bin", "pkl"]);
    let rules = [
        (batch && has("test_batch"), Role::Cifar { train: false }),
        (batch && has("data_batch"), Role::Cifar { train: true }),
        (idx && has("image"), Role::Images { train }),
        (idx && has("label"), Role::Labels { train }),
    ];
    rules.into_iter().find(|rule| rule.0 && !leftover).map(|rule| rule.1)
}

/// Of data sets at several depths, the one nearest the top is read.
pub(super) fn read(name: &str, all: &[&File]) -> Result<Option<Dataset>, FormatError> {
    let mut files: Vec<&File> = all.iter().copied().filter(|file| role(file).is_some()).collect();
    let top = files.iter().map(|file| file.segments().count()).min();
    files.retain(|file| Some(file.segments().count()) == top);
    files.sort_by(|a, b| natord::compare_ignore_case(&a.name, &b.name));
    let Some(mut data) =
        Dataset::of_splits(name, read_split(name, &files, false)?, read_split(name, &files, true)?)?
    else {
        return Ok(None);
    };
    if data.test.labels().is_some_and(|labels| labels.starts_with(&FASHION_LABELS)) {
        data.classes = FASHION_CLASSES.map(str::to_owned).to_vec();
    } else if matches!(role(files[0]), Some(Role::Cifar { .. })) {
        data.classes = cifar::CLASSES.map(str::to_owned).to_vec();
    }
    if !data.classes.is_empty() {
        data.order = LabelOrder::Listed;
    }
    Ok(Some(data))
}

fn read_split(name: &str, files: &[&File], train: bool) -> Result<Option<Images>, FormatError> {
    let mut batches = with_role(name, files, Role::Cifar { train })?;
    if batches.iter().any(|batch| batch.has_extension(&["bin"])) {
        batches.retain(|batch| batch.has_extension(&["bin"]));
    }
    let idx_files = (only(name, files, Role::Images { train })?, only(name, files, Role::Labels { train })?);
    match (idx_files, batches.is_empty()) {
        ((None, None), true) => Ok(None),
        ((None, None), false) => (codecs().cifar)(&batches).map(Some),
        ((Some(images), Some(labels)), true) => idx::read(images, labels).map(Some),
        ((Some(alone), None) | (None, Some(alone)), true) => {
            Err(alone.error("images and labels come as a pair of files. Add the other one"))
        }
        (_, false) => Err(FormatError::new(
            name,
            "there are both IDX and CIFAR-10 files. Keep one data set in a folder",
        )),
    }
}

fn with_role<'a>(name: &str, files: &[&'a File], wanted: Role) -> Result<Vec<&'a File>, FormatError> {
    let found: Vec<&File> = files.iter().copied().filter(|file| role(file) == Some(wanted)).collect();
    match found.iter().find(|file| file.folder() != found[0].folder()) {
        Some(elsewhere) => Err(two_data_sets(name, found[0].folder(), elsewhere.folder())),
        None => Ok(found),
    }
}

/// A file beside its own gzip, as torchvision leaves them, counts once.
fn only<'a>(name: &str, files: &[&'a File], role: Role) -> Result<Option<&'a File>, FormatError> {
    let mut found = with_role(name, files, role)?;
    let stem = |file: &File| file.name.to_lowercase().trim_end_matches(".gz").replace('.', "-");
    found.dedup_by(|a, b| stem(a) == stem(b) || (a.size() == b.size() && a.bytes().ok() == b.bytes().ok()));
    match found[..] {
        [first, second, ..] => Err(FormatError::new(
            name,
            format!("{} and {} have the same role. Keep one data set in a folder", first.name, second.name),
        )),
        _ => Ok(found.first().copied()),
    }
}
