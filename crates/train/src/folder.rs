//! The folder that a run or a study saves in.

use std::{
    fs::{self, TryLockError},
    path::{Path, PathBuf},
    sync::atomic::{AtomicBool, Ordering},
};

use clipscope_experiment::{Document, Report};
use clipscope_formats::Checkpoint;
use clipscope_model::Note;
use clipscope_store::StoreError;

use crate::TrainError;

const LOCK: &str = ".lock";

/// What to do with a folder that holds something.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Existing {
    /// Refuses to open it.
    Refuse,
    /// Keeps it, to go on from there.
    Resume,
    /// A run's two files are replaced once the new run has a sound result. Nothing else is touched.
    Overwrite,
    /// This is like [`Existing::Overwrite`], but any result replaces the files, since they came from other inputs.
    Outdated,
}

/// Where a run keeps its checkpoint and its report. No other process can open it while this value lives.
#[derive(Debug)]
pub struct Folder {
    path: PathBuf,
    _lock: fs::File,
    is_new: bool,
    keeps_old_run: AtomicBool,
}

impl Folder {
    /// The name of the experiment document in it.
    pub const REPORT: &str = "experiment.json";

    /// Whether it exists and holds more than what a process that was killed at its start leaves.
    pub fn is_used(path: &Path) -> bool {
        let mut entries = fs::read_dir(path).into_iter().flatten().flatten();
        entries.any(|entry| entry.file_name() != LOCK && !clipscope_store::is_temporary(&entry.file_name()))
    }

    /// Refuses what [`Folder::open`] would, without making the folder.
    pub fn check(path: &Path, existing: Existing) -> Result<(), TrainError> {
        let ask = |cause: &str, answers: Vec<Note>| {
            Err(TrainError::asking(format!("{}: {cause}", path.display()), answers))
        };
        let elsewhere = Note::advice("Name another folder").give("out");
        match existing {
            _ if path.exists() && !path.is_dir() => ask("it is a file", vec![elsewhere]),
            Existing::Refuse if Self::is_used(path) => {
                let resume = Note::advice("Continue its run").set("resume", true);
                ask(
                    "this folder is not empty",
                    vec![resume, Note::advice("Replace that").set("overwrite", true), elsewhere],
                )
            }
            Existing::Refuse | Existing::Resume | Existing::Overwrite | Existing::Outdated => Ok(()),
        }
    }

    /// Makes the folder if there is none, and locks it.
    pub fn open(path: &Path, existing: Existing) -> Result<Self, TrainError> {
        Self::check(path, existing)?;
        let is_new = !path.exists();
        let lock = fs::create_dir_all(path).and_then(|()| fs::File::create(path.join(LOCK)));
        let lock =
            lock.map_err(|cause| StoreError::Io { path: path.to_owned(), action: "write in", cause })?;
        // Some network file systems have no locks, and must still work.
        if let Err(TryLockError::WouldBlock) = lock.try_lock() {
            let cause = "another process is training in this folder. Stop it, or name another folder";
            return Err(TrainError::Input(format!("{}: {cause}", path.display())));
        }
        let keeps_old_run = existing == Existing::Overwrite && path.join(Checkpoint::FILE_NAME).exists();
        Ok(Self { path: path.to_owned(), _lock: lock, is_new, keeps_old_run: keeps_old_run.into() })
    }

    /// Whether it still holds the run that is to be replaced.
    pub fn keeps_old_run(&self) -> bool {
        self.keeps_old_run.load(Ordering::Relaxed)
    }

    /// An old run gives way only to a sound result.
    pub(crate) fn may_write(&self, has_sound_result: bool) -> bool {
        self.keeps_old_run.fetch_and(!has_sound_result, Ordering::Relaxed);
        !self.keeps_old_run()
    }

    pub(crate) fn path(&self) -> &Path {
        &self.path
    }

    /// Replaces [`Folder::REPORT`] atomically.
    pub fn save_report(&self, report: Report) -> Result<(), TrainError> {
        Ok(clipscope_store::write(&self.path.join(Self::REPORT), Document::new(report).to_json().as_bytes())?)
    }
}

impl Drop for Folder {
    /// Removes the lock, and a new folder in which nothing was saved. `remove_dir` leaves one that is not empty.
    fn drop(&mut self) {
        fs::remove_file(self.path.join(LOCK)).ok();
        if self.is_new {
            fs::remove_dir(&self.path).ok();
        }
    }
}
