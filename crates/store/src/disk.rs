//! Files that are read only as they are used.

use std::{
    borrow::Cow,
    collections::HashSet,
    fs,
    io::{self, ErrorKind, Read, Seek},
    ops::Range,
    path::{Path, PathBuf},
    sync::Mutex,
};

use clipscope_formats::{
    Contents, Dataset, File, Model, find_dataset, is_archive, read_dataset_with, read_inputs,
};

use crate::{StoreError, explain, failed};

/// A search goes this many folders below the one that is named. A data set needs 4 at most.
const SEARCH_DEPTH: usize = 8;
/// A pipe has no size to check first, so reading it stops at this limit.
const MOST_PIPED_BYTES: u64 = 2 << 30;

/// It holds no handle, since a data set may have a million files.
struct OnDisk {
    path: PathBuf,
    size: u64,
    companions: Mutex<Vec<String>>,
}

impl Contents for OnDisk {
    fn size(&self) -> u64 {
        self.size
    }

    fn read(&self, range: Range<u64>) -> Result<Cow<'_, [u8]>, String> {
        let read = || {
            let (mut file, mut bytes, len) =
                (fs::File::open(&self.path)?, Vec::new(), range.end - range.start);
            file.seek(io::SeekFrom::Start(range.start))?;
            bytes.try_reserve_exact(len as usize)?;
            match file.take(len).read_to_end(&mut bytes)? {
                found if found as u64 == len => Ok(bytes.into()),
                _ => Err(io::Error::other("it has changed since it was opened. Run the command again")),
            }
        };
        read().map_err(|cause| format!("cannot read it: {}", explain(&cause)))
    }

    /// A link may not lead out of the folder. Hugging Face's cache links the model and its data into one
    /// other folder, so the folder that the model links into counts too.
    fn beside(&self, path: &str) -> Option<File> {
        let named = self.path.parent()?.join(path);
        let (real, model) = (named.canonicalize().ok()?, self.path.canonicalize().ok()?);
        let folder = std::path::absolute(&self.path).ok()?.parent()?.canonicalize().ok()?;
        let linked_into =
            |path: &Path| path.parent()?.join(fs::read_link(path).ok()?).parent()?.canonicalize().ok();
        let is_linked_alike = linked_into(&named).is_some_and(|own| Some(own) == linked_into(&self.path));
        let is_near = real.is_file()
            && (real.starts_with(folder) || real.parent() == model.parent() || is_linked_alike);
        let file = is_near.then(|| read(&named).ok())??;
        self.companions.lock().ok()?.push(file.name.clone());
        Some(file)
    }

    fn companions(&self) -> Vec<String> {
        self.companions.lock().map(|names| names.clone()).unwrap_or_default()
    }
}

fn on_disk(path: &Path, size: u64) -> File {
    File::lazy(
        path.display().to_string(),
        OnDisk { path: path.to_owned(), size, companions: Mutex::default() },
    )
}

/// Opens a file, whose bytes are read as they are used. A pipe is read at once, up to 2 GiB.
pub fn read(path: &Path) -> Result<File, StoreError> {
    let open = || {
        let file = fs::File::open(path)?;
        match file.metadata()? {
            found if found.is_dir() => Err(ErrorKind::IsADirectory.into()),
            found if found.is_file() => Ok(on_disk(path, found.len())),
            _ => {
                let mut bytes = Vec::new();
                if file.take(MOST_PIPED_BYTES).read_to_end(&mut bytes)? as u64 == MOST_PIPED_BYTES {
                    return Err(io::Error::other("it is over the limit of 2 GiB for a pipe. Give a file"));
                }
                Ok(File::new(path.display().to_string(), bytes))
            }
        }
    };
    open().map_err(failed("read", path))
}

/// Opens the data set in a file, in or below a folder, or beside a table of labels.
pub fn open_dataset(path: &Path) -> Result<Dataset, StoreError> {
    open_dataset_with(path, None)
}

/// Does what [`open_dataset`] does, with the name of the column or the array that holds the labels.
pub fn open_dataset_with(path: &Path, labels: Option<&str>) -> Result<Dataset, StoreError> {
    let (name, mut files) = (path.display().to_string(), Vec::new());
    if path.is_dir() {
        list(path, SEARCH_DEPTH, &mut HashSet::new(), &mut files)?;
    } else if let Some(folder) = folder_of_table(path) {
        let table = [read(path)?];
        // The rows may be the images themselves.
        if let Some(data) = find_dataset(&name, &table, labels)? {
            return Ok(data);
        }
        list(folder, SEARCH_DEPTH, &mut HashSet::new(), &mut files)?;
        // The table labels image files. Other data that happens to lie beside it must not be scored under its name.
        files.retain(|file| {
            folder_of_table(Path::new(&file.name)).is_none()
                && !is_archive(file)
                && !file.has_extension(&["npy", "npz"])
        });
        files.extend(table.clone());
        return match find_dataset(&name, &files, labels)?.filter(|data| data.test.shape().is_none()) {
            Some(data) => Ok(data),
            None => Ok(read_dataset_with(&name, &table, labels)?),
        };
    } else {
        files.push(read(path)?);
    }
    Ok(read_dataset_with(&name, &files, labels)?)
}

/// Does what [`open_dataset_with`] does, but also reads what only this model can make sense of: see [`read_inputs`].
pub fn open_dataset_for(
    model: &Model,
    path: &Path,
    labels: Option<&str>,
    raw: bool,
) -> Result<Dataset, StoreError> {
    let mut files = Vec::new();
    match path.is_dir() {
        true => list(path, SEARCH_DEPTH, &mut HashSet::new(), &mut files)?,
        false => files.push(read(path)?),
    }
    match read_inputs(model, &path.display().to_string(), &files, labels, raw) {
        Ok(None) => open_dataset_with(path, labels),
        // A table may label the images beside it.
        Err(error) if folder_of_table(path).is_some() => open_dataset_with(path, labels)
            .ok()
            .filter(|data| data.test.shape().is_none())
            .ok_or(error.into()),
        Ok(Some(data)) => Ok(data),
        Err(error) => Err(error.into()),
    }
}

/// Returns the folder of the images that a table names. Returns `None` for any other file.
pub fn folder_of_table(path: &Path) -> Option<&Path> {
    path.extension()
        .filter(|ending| ending.eq_ignore_ascii_case("csv") || ending.eq_ignore_ascii_case("tsv"))?;
    Some(path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new(".")))
}

/// Follows links, since data sets are often put together from them, but not in a circle.
fn list(
    folder: &Path,
    depth: usize,
    above: &mut HashSet<PathBuf>,
    files: &mut Vec<File>,
) -> Result<(), StoreError> {
    let real = folder.canonicalize().map_err(failed("read", folder))?;
    if !above.insert(real.clone()) {
        return Ok(());
    }
    for entry in fs::read_dir(folder).map_err(failed("read", folder))? {
        let entry = entry.map_err(failed("read", folder))?;
        let (path, name) = (entry.path(), entry.file_name());
        match fs::metadata(&path) {
            _ if name.as_encoded_bytes().starts_with(b".") || name == "lost+found" => {}
            Ok(found) if found.is_dir() && depth > 0 => list(&path, depth - 1, above, files)?,
            Ok(found) if found.is_file() => files.push(on_disk(&path, found.len())),
            Ok(_) => {}
            // A broken link is an error only if the data set turns out to need it.
            Err(_) => files.push(on_disk(&path, 1)),
        }
    }
    above.remove(&real);
    Ok(())
}
