//! Which of a folder's files make up a data set.

mod arrays;
pub(crate) mod cifar;
mod class_list;
mod classes;
mod columns;
pub(crate) mod decode;
mod feature_columns;
mod feature_rows;
mod folders;
mod idx;
mod images;
pub(crate) mod inputs;
mod named;
mod needs;
pub(crate) mod picture;
mod pixel_rows;
mod reading;
mod records;
mod table;

pub use class_list::{is_class_list, read_class_names};
pub use classes::LabelOrder;
use clipscope_model::Note;
pub use images::Images;
pub use inputs::read_inputs;
pub(crate) use needs::WantedInput;
pub use needs::{InputArray, Needs};
pub use picture::Picture;
pub use reading::{Numbers, Reading, Survey};

use crate::{File, FormatError, archive, codecs, error::lookalike, npy};

/// As the name of the labels, this says that there are none.
pub const NO_LABELS: &str = "none";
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
    pub notes: Vec<Note>,
    pub order: LabelOrder,
    /// The arrays that each sample is made of, if the data was read for a model's named inputs.
    pub inputs: Vec<InputArray>,
}

impl Dataset {
    /// Returns the data set with both splits read in this way.
    pub fn read_as(&self, reading: Reading) -> Self {
        let train = self.train.as_ref().map(|train| train.read_as(reading));
        Self { test: self.test.read_as(reading), train, ..self.clone() }
    }

    /// Returns the data set without its labels.
    pub fn unlabelled(&self) -> Self {
        let mut data = self.clone();
        data.train.iter_mut().chain([&mut data.test]).for_each(|images| images.labels = None);
        data
    }

    /// Builds a data set from the splits that were found.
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
        let (classes, notes) = (Vec::new(), Vec::new());
        Ok(Some(Self {
            name: name.to_owned(),
            test,
            train,
            classes,
            notes,
            order: LabelOrder::PLAIN,
            inputs: Vec::new(),
        }))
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

    /// Finds a path's split by the last of its words that names one.
    fn within(path: &str) -> Self {
        let words = path.rsplit(|c: char| !c.is_ascii_alphabetic());
        words
            .map(|word| Self::named(word.trim_start_matches(['x', 'X', 'y', 'Y'])))
            .find(|&part| part != Self::Unnamed)
            .unwrap_or(Self::Unnamed)
    }
}

/// Returns the words of a name in lower case, also where only capitals part them.
fn words(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    for c in name.chars() {
        spaced.extend((c.is_uppercase() && spaced.ends_with(char::is_lowercase)).then_some(' '));
        spaced.push(c);
    }
    spaced
        .split(|c: char| !c.is_alphabetic())
        .filter(|word| !word.is_empty())
        .map(str::to_lowercase)
        .collect()
}

/// A file, and its path below the folder that all share.
struct Entry<'a> {
    file: &'a File,
    path: Vec<&'a str>,
}

/// Sorts the files by path, and drops the folders that all of them share.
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
    read_dataset_with(name, files, None)
}

/// Does what [`read_dataset`] does, with the name of the column or the array that holds the labels, or
/// [`NO_LABELS`].
pub fn read_dataset_with(name: &str, files: &[File], labels: Option<&str>) -> Result<Dataset, FormatError> {
    find_dataset(name, files, labels)?.ok_or_else(|| {
        let problem = "there is no data set here. Give images in a folder or a zip, .npy or .npz arrays of images or features, a CSV file with \
                       an image in each row, IDX files (t10k-images-idx3-ubyte and its labels) or CIFAR-10's batches";
        FormatError::new(name, problem)
    })
}

/// Does what [`read_dataset_with`] does, for files that need not hold a data set.
pub fn find_dataset(
    name: &str,
    files: &[File],
    labels: Option<&str>,
) -> Result<Option<Dataset>, FormatError> {
    read_loose(name, files, labels)?
        .map_or_else(|| (codecs().packed)(name, files, labels), |data| Ok(Some(data)))
}

/// Reads the one archive among the files, or a lone array of any name.
pub(crate) fn read_packed(
    name: &str,
    files: &[File],
    labels: Option<&str>,
) -> Result<Option<Dataset>, FormatError> {
    let unpacked = match visible(files)
        .into_iter()
        .filter(|file| (files.len() == 1 && file.name == name) || is_archive(file))
        .collect::<Vec<_>>()[..]
    {
        [file] => match archive::entries(file)? {
            Some(unpacked) => unpacked,
            None if file.head()?.starts_with(npy::MAGIC) => {
                return arrays::read(name, &[file], labels).map(Some);
            }
            None => lookalike(&file.head()?).map_or(Ok(Vec::new()), |problem| Err(file.error(problem)))?,
        },
        [first, second, ..] => return Err(two_data_sets(name, &first.name, &second.name)),
        [] => Vec::new(),
    };
    read_loose(name, &unpacked, labels)
}

fn read_loose(name: &str, files: &[File], labels: Option<&str>) -> Result<Option<Dataset>, FormatError> {
    let files = visible(files);
    let mut data = if let Some(mut data) = records::read(name, &files)? {
        match labels {
            Some(NO_LABELS) => data = data.unlabelled(),
            Some(asked) => return Err(no_such_labels(name, asked)),
            None => {}
        }
        data
    } else if let Some(data) = (codecs().samples)(name, &files, labels)? {
        data
    } else {
        return Ok(None);
    };
    if let Some(list) = files.iter().find(|file| is_class_list(file)) {
        data = data.in_order(&list.name, read_class_names(list)?, LabelOrder::Listed)?;
    }
    Ok(Some(data))
}

/// Reads image files, arrays, or a table of pixels.
pub(crate) fn read_samples(
    name: &str,
    files: &[&File],
    labels: Option<&str>,
) -> Result<Option<Dataset>, FormatError> {
    let those = |test: fn(&File) -> bool| files.iter().copied().filter(|file| test(file)).collect::<Vec<_>>();
    let (pictures, arrays) = (those(decode::is_picture), those(|file| file.has_extension(&["npy", "npz"])));
    let rows = if pictures.len() < FEWEST_PICTURES { those(pixel_rows::is_table) } else { Vec::new() };
    let illustrations = pictures.len() < FEWEST_PICTURES
        && (arrays.len() + rows.len() > 0 || files.iter().any(|file| is_archive(file)));
    if pictures.len() > arrays.len() && !illustrations {
        folders::read(name, &pictures, files, labels).map(Some)
    } else if !arrays.is_empty() {
        arrays::read(name, &arrays, labels).map(Some)
    } else {
        (!rows.is_empty()).then(|| pixel_rows::read(name, &rows, labels)).transpose()
    }
}

fn no_such_labels(name: &str, asked: &str) -> FormatError {
    let problem = format!("it has no column or array called \"{asked}\". Leave the labels to be found");
    FormatError::new(name, problem)
}

/// Leaves out the hidden files that systems and tools leave behind.
fn visible(files: &[File]) -> Vec<&File> {
    let is_hidden = |segment: &&str| (segment.starts_with('.') && *segment != "..") || *segment == "__MACOSX";
    entries(files)
        .into_iter()
        .filter(|entry| !entry.path.iter().any(is_hidden))
        .map(|entry| entry.file)
        .collect()
}

pub fn has_picture_name(file: &File) -> bool {
    file.has_extension(&decode::EXTENSIONS)
}

pub fn is_archive(file: &File) -> bool {
    file.has_extension(&["zip", "tar", "tgz"])
        || (file.has_extension(&["gz"]) && file.base_name().to_lowercase().contains(".tar"))
}

fn two_data_sets(name: &str, first: &str, second: &str) -> FormatError {
    FormatError::new(name, format!("{first} and {second} both hold a data set. Name one of them"))
}
