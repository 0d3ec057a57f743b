//! Files on disk: finding a data set, reading, and writing atomically. Native only.

use std::{
    fs,
    io::{self, ErrorKind, Write},
    path::{Path, PathBuf},
};

use clipscope_formats::{Dataset, File, FormatError, is_dataset_file, read_dataset};

/// torchvision keeps its files two folders down, in `FashionMNIST/raw`.
const SEARCH_DEPTH: usize = 2;

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum StoreError {
    #[error("{}: cannot {action} it: {}", path.display(), explain(cause))]
    Io { path: PathBuf, action: &'static str, cause: io::Error },
    #[error("{} and {} both hold a data set. Name one of them", .0.display(), .1.display())]
    Ambiguous(PathBuf, PathBuf),
    #[error(transparent)]
    Format(#[from] FormatError),
}

fn explain(cause: &io::Error) -> String {
    match cause.kind() {
        ErrorKind::NotFound => "there is no such file or folder. Check the path".into(),
        ErrorKind::IsADirectory => "it is a folder. Name a file".into(),
        ErrorKind::NotADirectory => "it is a file. Name the folder that holds the unpacked data set".into(),
        ErrorKind::PermissionDenied => "permission is denied. Check its owner and mode".into(),
        _ => cause.to_string(),
    }
}

fn failed(action: &'static str, path: &Path) -> impl Fn(io::Error) -> StoreError {
    move |cause| StoreError::Io { path: path.to_owned(), action, cause }
}

pub fn read(path: &Path) -> Result<File, StoreError> {
    Ok(File::new(path.display().to_string(), fs::read(path).map_err(failed("read", path))?))
}

/// The data set in a folder, or in the one folder below it that has one.
pub fn open_dataset(folder: &Path) -> Result<Dataset, StoreError> {
    let files =
        find_dataset(folder, SEARCH_DEPTH)?.iter().map(|path| read(path)).collect::<Result<Vec<_>, _>>()?;
    Ok(read_dataset(&folder.display().to_string(), &files)?)
}

fn find_dataset(folder: &Path, depth: usize) -> Result<Vec<PathBuf>, StoreError> {
    let entries = fs::read_dir(folder).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut paths: Vec<PathBuf> = entries.map_err(failed("read", folder))?;
    paths.sort();
    let (folders, mut found): (Vec<_>, Vec<_>) = paths.into_iter().partition(|path| path.is_dir());
    found.retain(|path| is_dataset_file(&path.to_string_lossy()));
    if !found.is_empty() || depth == 0 {
        return Ok(found);
    }
    let mut holder: Option<PathBuf> = None;
    for below in folders {
        let files = match find_dataset(&below, depth - 1) {
            Err(StoreError::Io { .. }) => continue,
            files => files?,
        };
        if !files.is_empty() {
            if let Some(first) = holder.replace(below.clone()) {
                return Err(StoreError::Ambiguous(first, below));
            }
            found = files;
        }
    }
    Ok(found)
}

/// Fails as [`write`] would, so that a long run does not end on a mistyped path.
pub fn check_writable(path: &Path) -> Result<(), StoreError> {
    stage(path).map(drop).map_err(failed("write", path))
}

/// Readers see the old file or the whole new one, whatever happens in between.
pub fn write(path: &Path, bytes: &[u8]) -> Result<(), StoreError> {
    let replace = || match stage(path)? {
        Some((mut staged, target)) => {
            staged.write_all(bytes)?;
            staged.as_file().sync_all()?;
            staged.persist(target).map(drop).map_err(|error| error.error)
        }
        None => fs::write(path, bytes),
    };
    replace().map_err(failed("write", path))
}

/// A temporary file beside the target, with links followed. A device or a pipe has none: it must not be replaced.
fn stage(path: &Path) -> io::Result<Option<(tempfile::NamedTempFile, PathBuf)>> {
    let existing = fs::metadata(path).ok();
    match &existing {
        Some(existing) if existing.is_dir() => return Err(ErrorKind::IsADirectory.into()),
        Some(existing) if !existing.is_file() => return Ok(None),
        _ => {}
    }
    let target = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
    let folder = target.parent().ok_or(ErrorKind::NotFound)?;
    let staged = tempfile::Builder::new().make_in(folder, |path| fs::File::create_new(path))?;
    if let Some(existing) = existing {
        staged.as_file().set_permissions(existing.permissions())?;
    }
    Ok(Some((staged, target)))
}
