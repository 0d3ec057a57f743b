//! Which of a folder's files make up a data set.

mod arrays;
mod cifar;
mod classes;
mod folders;
mod idx;
mod images;
mod picture;
mod records;
mod table;

pub use classes::read_class_names;
pub use images::Images;
pub use picture::Picture;

use crate::{File, FormatError, archive, error::lookalike, npy};

/// Fewer pictures than this beside an archive are taken for its illustrations.
const FEWEST_PICTURES: usize = 5;

/// Images, labelled or not. Neither split is empty.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Dataset {
    pub name: String,
    /// The test split, or the only split.
    pub test: Images,
    pub train: Option<Images>,
    /// Names by label, where they are known.
    pub classes: Vec<String>,
    /// What was assumed or passed over.
    pub notes: Vec<String>,
}

impl Dataset {
    /// From the splits that were found.
    fn of_splits(
        name: &str,
        test: Option<Images>,
        train: Option<Images>,
    ) -> Result<Option<Self>, FormatError> {
        let (test, train) = match (test, train) {
            (Some(test), train) => (test, train),
            (None, Some(only)) => (only, None),
            (None, None) => return Ok(None),
        };
        if let (Some(train), Some(test)) = (train.as_ref().and_then(Images::shape), test.shape())
            && train != test
        {
            let problem =
                format!("training images are {train} but test images {test}. Keep one data set in a folder");
            return Err(FormatError::new(name, problem));
        }
        Ok(Some(Self { name: name.to_owned(), test, train, classes: Vec::new(), notes: Vec::new() }))
    }
}

/// What a name says about its split. Of several that are not for training, the first here is scored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Part {
    Test,
    Validation,
    Unnamed,
    Train,
}

impl Part {
    fn named(word: &str) -> Self {
        match word
            .to_lowercase()
            .trim_end_matches(['s', '_', '-'])
            .trim_end_matches("set")
            .trim_end_matches(['_', '-'])
        {
            "train" | "training" => Self::Train,
            "test" | "testing" | "eval" => Self::Test,
            "val" | "valid" | "validation" => Self::Validation,
            _ => Self::Unnamed,
        }
    }

    /// By the last word that names one.
    fn within(path: &str) -> Self {
        let words = path.rsplit(|c: char| !c.is_ascii_alphabetic());
        words
            .map(|word| Self::named(word.trim_start_matches(['x', 'X', 'y', 'Y'])))
            .find(|&part| part != Self::Unnamed)
            .unwrap_or(Self::Unnamed)
    }
}

/// A file, and its path below the folder that all share.
struct Entry<'a> {
    file: &'a File,
    path: Vec<&'a str>,
}

/// In the order of their paths, without the folders that all of them share.
fn entries<'a>(files: impl IntoIterator<Item = &'a File>) -> Vec<Entry<'a>> {
    let mut entries: Vec<Entry> =
        files.into_iter().map(|file| Entry { file, path: file.segments().collect() }).collect();
    entries.retain(|entry| !entry.path.is_empty());
    entries.sort_by(|a, b| a.path.cmp(&b.path));
    if let (Some(first), Some(last)) = (entries.first(), entries.last()) {
        let shared = first.path[..first.path.len() - 1]
            .iter()
            .zip(&last.path[..last.path.len() - 1])
            .take_while(|(a, b)| a == b)
            .count();
        entries.iter_mut().for_each(|entry| drop(entry.path.drain(..shared)));
    }
    entries
}

/// Reads the data set among these files, or in the one archive among them, and passes over any others.
/// `docs/formats.md` lists the layouts. Image files and large arrays are read only as they are used.
pub fn read_dataset(name: &str, files: &[File]) -> Result<Dataset, FormatError> {
    find_dataset(name, files)?.ok_or_else(|| {
        let problem = "there is no data set here. Give PNG or JPEG images in a folder or a zip, .npy or .npz arrays, \
                       IDX files (t10k-images-idx3-ubyte and its labels) or CIFAR-10's batches";
        FormatError::new(name, problem)
    })
}

/// As [`read_dataset`], for files that need not hold one.
#[doc(hidden)]
pub fn find_dataset(name: &str, files: &[File]) -> Result<Option<Dataset>, FormatError> {
    if let Some(data) = read_loose(name, files)? {
        return Ok(Some(data));
    }
    let unpacked = match visible(files)
        .into_iter()
        .filter(|file| (files.len() == 1 && file.name == name) || is_archive(file))
        .collect::<Vec<_>>()[..]
    {
        [file] => match archive::entries(file)? {
            Some(unpacked) => unpacked,
            None if file.head()?.starts_with(npy::MAGIC) => return arrays::read(name, &[file]).map(Some),
            None => lookalike(&file.head()?).map_or(Ok(Vec::new()), |problem| Err(file.error(problem)))?,
        },
        [first, second, ..] => return Err(two_data_sets(name, &first.name, &second.name)),
        [] => Vec::new(),
    };
    read_loose(name, &unpacked)
}

fn read_loose(name: &str, files: &[File]) -> Result<Option<Dataset>, FormatError> {
    let files = visible(files);
    let having = |extensions: &[&str]| {
        files.iter().copied().filter(|file| file.has_extension(extensions)).collect::<Vec<_>>()
    };
    let (pictures, arrays) = (having(&folders::EXTENSIONS), having(&["npy", "npz"]));
    let illustrations =
        pictures.len() < FEWEST_PICTURES && (!arrays.is_empty() || files.iter().any(|file| is_archive(file)));
    let mut data = match records::read(name, &files)? {
        Some(data) => data,
        None if pictures.len() > arrays.len() && !illustrations => folders::read(name, &pictures, &files)?,
        None if !arrays.is_empty() => arrays::read(name, &arrays)?,
        None => return Ok(None),
    };
    if let Some(list) = files.iter().find(|file| classes::is_list(file)) {
        data = data.with_classes(&list.name, read_class_names(list)?)?;
    }
    Ok(Some(data))
}

/// Without what systems and tools leave behind.
fn visible(files: &[File]) -> Vec<&File> {
    let is_hidden = |segment: &&str| (segment.starts_with('.') && *segment != "..") || *segment == "__MACOSX";
    entries(files)
        .into_iter()
        .filter(|entry| !entry.path.iter().any(is_hidden))
        .map(|entry| entry.file)
        .collect()
}

fn is_archive(file: &File) -> bool {
    file.has_extension(&["zip", "tar", "tgz"])
        || (file.has_extension(&["gz"]) && file.base_name().to_lowercase().contains(".tar"))
}

fn two_data_sets(name: &str, first: &str, second: &str) -> FormatError {
    FormatError::new(name, format!("{first} and {second} both hold a data set. Name one of them"))
}
