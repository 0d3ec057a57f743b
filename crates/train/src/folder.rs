//! The folder that a run or a study saves in.

use std::{
    fs::{self, TryLockError},
    path::{Path, PathBuf},
};

use clipscope_experiment::{Document, Report};
use clipscope_store::StoreError;

use crate::TrainError;

const LOCK: &str = ".lock";

/// What to do with a folder that holds something.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Existing {
    /// Fails.
    Refuse,
    /// Keeps it, to go on from there.
    Resume,
    /// A run's two files are replaced as it saves them. Nothing else is touched.
    Overwrite,
}

/// Where a run keeps its checkpoint and its report. No other process can open it while this value lives.
#[derive(Debug)]
pub struct Folder {
    path: PathBuf,
    _lock: fs::File,
}

impl Folder {
    /// The name of the experiment document in it.
    pub const REPORT: &str = "experiment.json";

    /// Whether it exists and holds more than what a process that was killed at its start leaves.
    #[doc(hidden)]
    pub fn is_used(path: &Path) -> bool {
        let is_leftover = |name: &str| name == LOCK || name.starts_with(".tmp");
        let mut entries = fs::read_dir(path).into_iter().flatten().flatten();
        entries.any(|entry| !is_leftover(&entry.file_name().to_string_lossy()))
    }

    /// Refuses what [`Folder::open`] would, without making the folder.
    pub fn check(path: &Path, existing: Existing) -> Result<(), TrainError> {
        let cause = match existing {
            _ if path.exists() && !path.is_dir() => "it is a file. Give --out a folder",
            Existing::Refuse if Self::is_used(path) => {
                "this folder is not empty. Continue its run with --resume, replace that with --overwrite, or name another folder"
            }
            _ => return Ok(()),
        };
        Err(TrainError::Input(format!("{}: {cause}", path.display())))
    }

    /// Makes the folder if there is none, and locks it.
    pub fn open(path: &Path, existing: Existing) -> Result<Self, TrainError> {
        Self::check(path, existing)?;
        let lock = fs::create_dir_all(path).and_then(|()| fs::File::create(path.join(LOCK)));
        let lock =
            lock.map_err(|cause| StoreError::Io { path: path.to_owned(), action: "write in", cause })?;
        // Some network file systems have no locks, and must still work.
        if let Err(TryLockError::WouldBlock) = lock.try_lock() {
            let cause = "another process is training in this folder. Stop it, or name another folder";
            return Err(TrainError::Input(format!("{}: {cause}", path.display())));
        }
        Ok(Self { path: path.to_owned(), _lock: lock })
    }

    pub(crate) fn path(&self) -> &Path {
        &self.path
    }

    /// Replaces [`Folder::REPORT`] atomically.
    pub fn save_report(&self, report: Report) -> Result<(), TrainError> {
        Ok(clipscope_store::write(&self.path.join(Self::REPORT), Document::new(report).to_json().as_bytes())?)
    }
}
