//! Writing a file whole or not at all.

use std::{
    fs,
    io::{self, ErrorKind, Write},
    path::{Path, PathBuf},
};

use crate::{StoreError, failed, temporary};

/// Fails as [`write()`] would, so that a long run does not end on a mistyped path.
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

/// Creates a temporary file beside the target, with links followed. A device or a pipe gets none, since it
/// must not be replaced.
fn stage(path: &Path) -> io::Result<Option<(tempfile::NamedTempFile, PathBuf)>> {
    let existing = fs::metadata(path).ok();
    match &existing {
        Some(existing) if existing.is_dir() => return Err(ErrorKind::IsADirectory.into()),
        Some(existing) if !existing.is_file() => return Ok(None),
        _ => {}
    }
    let target = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
    let folder = target.parent().ok_or(ErrorKind::NotFound)?;
    let staged = temporary::create_in(folder)?;
    if let Some(existing) = existing {
        staged.as_file().set_permissions(existing.permissions())?;
    }
    Ok(Some((staged, target)))
}
