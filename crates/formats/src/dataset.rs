//! Which of a folder's files make up a data set.

use clipscope_model::Images;

use crate::{File, FormatError, cifar, decode_text, idx};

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

/// Labelled images. Neither split is empty.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Dataset {
    pub name: String,
    /// The test split, or the only split.
    pub test: Images,
    pub train: Option<Images>,
    /// Names by label, where they are known.
    pub classes: Vec<String>,
}

#[derive(Clone, Copy, PartialEq)]
enum Role {
    Images { train: bool },
    Labels { train: bool },
    Cifar { train: bool },
    ClassNames,
}

fn role(path: &str) -> Option<Role> {
    let name = path.rsplit(['/', '\\']).next()?.to_lowercase();
    let has = |part: &str| name.contains(part);
    let leftover = [".json", ".md5", ".sha256", ".part", ".crdownload", ".identifier"]
        .iter()
        .any(|end| name.ends_with(end));
    let (idx, train) = (has("ubyte") || has(".idx") || has("-idx"), has("train"));
    let rules = [
        (name == "batches.meta.txt" || name == "classes.txt", Role::ClassNames),
        (name.ends_with(".bin") && has("test_batch"), Role::Cifar { train: false }),
        (name.ends_with(".bin") && has("data_batch"), Role::Cifar { train: true }),
        (idx && has("image"), Role::Images { train }),
        (idx && has("label"), Role::Labels { train }),
    ];
    rules.into_iter().find(|rule| rule.0 && !leftover && !name.starts_with('.')).map(|rule| rule.1)
}

/// Whether [`read_dataset`] would look at a file of this name.
pub fn is_dataset_file(name: &str) -> bool {
    role(name).is_some()
}

/// Reads IDX files or CIFAR-10's binary files, and passes over any others.
pub fn read_dataset(name: &str, files: &[File]) -> Result<Dataset, FormatError> {
    let (test, train) = match (read_split(name, files, false)?, read_split(name, files, true)?) {
        (Some(test), train) => (test, train),
        (None, Some(only)) => (only, None),
        (None, None) => {
            let problem = "there is no data set here. Give IDX files (t10k-images-idx3-ubyte and its labels) \
                           or CIFAR-10's binary version (test_batch.bin)";
            return Err(FormatError::new(name, problem));
        }
    };
    if let Some(train) = train.as_ref().filter(|train| train.shape() != test.shape()) {
        let (train, test) = (train.shape(), test.shape());
        let problem =
            format!("training images are {train} but test images {test}. Keep one data set in a folder");
        return Err(FormatError::new(name, problem));
    }
    let owned = |names: [&str; 10]| names.map(str::to_owned).to_vec();
    let classes = match with_role(files, Role::ClassNames).first() {
        Some(file) => lines(&file.bytes),
        None if test.labels().starts_with(&FASHION_LABELS) => owned(FASHION_CLASSES),
        None if files.iter().any(|file| matches!(role(&file.name), Some(Role::Cifar { .. }))) => {
            owned(cifar::CLASSES)
        }
        None => Vec::new(),
    };
    Ok(Dataset { name: name.to_owned(), test, train, classes })
}

fn read_split(name: &str, files: &[File], train: bool) -> Result<Option<Images>, FormatError> {
    let batches = with_role(files, Role::Cifar { train });
    let idx_files = (only(name, files, Role::Images { train })?, only(name, files, Role::Labels { train })?);
    let (images, source) = match (idx_files, batches.first()) {
        ((None, None), None) => return Ok(None),
        ((None, None), Some(first)) => (cifar::read(&batches)?, *first),
        ((Some(images), Some(labels)), None) => (idx::read(images, labels)?, images),
        ((Some(alone), None) | (None, Some(alone)), None) => {
            return Err(FormatError::new(
                &alone.name,
                "images and labels come as a pair of files. Add the other one",
            ));
        }
        (_, Some(_)) => {
            return Err(FormatError::new(
                name,
                "there are both IDX and CIFAR-10 files. Keep one data set in a folder",
            ));
        }
    };
    if images.is_empty() {
        return Err(FormatError::new(
            &source.name,
            "the data set is empty: it holds no images. Give one that has some",
        ));
    }
    Ok(Some(images))
}

fn with_role(files: &[File], wanted: Role) -> Vec<&File> {
    let mut found: Vec<&File> = files.iter().filter(|file| role(&file.name) == Some(wanted)).collect();
    found.sort_by(|a, b| natord::compare_ignore_case(&a.name, &b.name));
    found
}

/// A file beside its own gzip, as torchvision leaves them, counts once.
fn only<'a>(name: &str, files: &'a [File], role: Role) -> Result<Option<&'a File>, FormatError> {
    let mut found = with_role(files, role);
    let stem = |file: &File| file.name.to_lowercase().trim_end_matches(".gz").replace('.', "-");
    found.dedup_by(|a, b| stem(a) == stem(b) || a.bytes == b.bytes);
    match found[..] {
        [first, second, ..] => Err(FormatError::new(
            name,
            format!("{} and {} have the same role. Keep one data set in a folder", first.name, second.name),
        )),
        _ => Ok(found.first().copied()),
    }
}

fn lines(bytes: &[u8]) -> Vec<String> {
    decode_text(bytes)
        .split(['\r', '\n'])
        .map(str::trim)
        .filter(|line| !line.is_empty())
        .map(str::to_owned)
        .collect()
}
