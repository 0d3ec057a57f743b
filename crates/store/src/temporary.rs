//! Files that are still being written. Their writer holds a lock, so one without a lock was left behind.

use std::{ffi::OsStr, fs, io, path::Path};

use tempfile::NamedTempFile;

const PREFIX: &str = ".clipscope-";
const RANDOM_LEN: usize = 12;
const SUFFIX: &str = ".tmp";

/// Tells whether this is a name that Clipscope gives a file until it is whole.
pub fn is_temporary(file_name: &OsStr) -> bool {
    let random = file_name.to_str().and_then(|name| name.strip_prefix(PREFIX)?.strip_suffix(SUFFIX));
    random
        .is_some_and(|random| random.len() == RANDOM_LEN && random.chars().all(|c| c.is_ascii_alphanumeric()))
}

/// Also removes those that ended processes left in the folder.
pub(crate) fn create_in(folder: &Path) -> io::Result<NamedTempFile> {
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        if is_temporary(&entry.file_name()) && entry.file_type().is_ok_and(|kind| kind.is_file()) {
            // One that cannot be removed is no reason not to write.
            let _ = remove_if_stale(&entry.path());
        }
    }
    let mut builder = tempfile::Builder::new();
    builder.prefix(PREFIX).rand_bytes(RANDOM_LEN).suffix(SUFFIX);
    loop {
        let staged = builder.make_in(folder, |path| fs::File::create_new(path))?;
        // Where the file system has no locks, nothing is taken for stale either.
        let _ = staged.as_file().lock();
        // Another writer may have removed it before it was locked.
        if staged.path().try_exists()? {
            return Ok(staged);
        }
    }
}

fn remove_if_stale(path: &Path) -> io::Result<()> {
    let file = fs::File::open(path)?;
    file.try_lock_shared()?;
    fs::remove_file(path)
}
