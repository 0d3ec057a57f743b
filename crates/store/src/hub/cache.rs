//! A repository's folder, laid out as Hugging Face's own client does: `refs/REVISION` names a commit, and
//! `snapshots/COMMIT/FILE` is a link into `blobs`.

use std::{
    fs,
    io::{self, ErrorKind},
    path::{Path, PathBuf},
};

use clipscope_formats::HubName;
use md5::{Digest, Md5};
use tempfile::NamedTempFile;

use crate::{StoreError, failed, hex, temporary};

/// A snapshot's name begins with this if its server tells no commits.
const UNVERSIONED: &str = "unversioned-";

/// How sure it is that a commit lacks a file.
#[derive(Clone, Copy)]
pub(super) enum Absence {
    /// The Hub said so.
    Certain,
    /// A mirror did not have it, which the other clients of this cache are not told.
    NotServed,
}

impl Absence {
    fn folder(self) -> &'static str {
        match self {
            Self::Certain => ".no_exist",
            Self::NotServed => ".not_served",
        }
    }
}

/// One revision of a repository.
pub(super) struct Snapshot {
    pub(super) repository: PathBuf,
    revision: String,
    /// It is unknown until the cache or the server tells it, and then stays.
    commit: Option<String>,
    /// These are written only once the snapshot exists, so that a mistyped name leaves nothing.
    absent: Vec<(String, Absence)>,
}

impl Snapshot {
    pub(super) fn open(cache: &Path, name: &HubName) -> Self {
        let repository = cache.join(format!("models--{}", name.repository.replace('/', "--")));
        let saved = || {
            let commit =
                fs::read_to_string(repository.join("refs").join(&name.revision)).ok()?.trim().to_owned();
            (HubName::is_plain(&commit) && repository.join("snapshots").join(&commit).is_dir())
                .then_some(commit)
        };
        let commit = if is_hash(&name.revision) { Some(name.revision.clone()) } else { saved() };
        Self { repository, revision: name.revision.clone(), commit, absent: Vec::new() }
    }

    /// Takes note of the commit that an answer comes from. Returns the snapshot's own, if that is another.
    pub(super) fn meet(&mut self, commit: Option<String>) -> Option<String> {
        let commit = commit.filter(|commit| HubName::is_plain(commit))?;
        let own = self.commit.get_or_insert_with(|| commit.clone()).clone();
        (own != commit && own != self.revision && !self.is_unversioned()).then_some(own)
    }

    pub(super) fn is_unversioned(&self) -> bool {
        self.commit.as_ref().is_some_and(|commit| commit.starts_with(UNVERSIONED))
    }

    /// Returns the repository's folder and the commit, as a relative path.
    pub(super) fn identity(&self) -> PathBuf {
        Path::new(self.repository.file_name().unwrap_or_default()).join(self.commit())
    }

    pub(super) fn exists(&self) -> bool {
        self.commit.is_some() && self.path("snapshots", "").is_dir()
    }

    pub(super) fn find(&self, file: &str) -> Option<PathBuf> {
        Some(self.path("snapshots", file)).filter(|path| self.commit.is_some() && path.is_file())
    }

    pub(super) fn lacks(&self, file: &str) -> bool {
        let is_marked = |absence: Absence| self.exists() && self.path(absence.folder(), file).is_file();
        self.absent.iter().any(|(absent, _)| absent == file)
            || is_marked(Absence::Certain)
            || is_marked(Absence::NotServed)
    }

    pub(super) fn note_absent(&mut self, file: &str, absence: Absence) {
        self.absent.push((file.to_owned(), absence));
        self.write_absences();
    }

    /// Returns where a file's contents belong, and whether they are there already from another revision.
    pub(super) fn blob(&self, file: &str, etag: Option<String>, size: Option<u64>) -> (PathBuf, bool) {
        let blobs = self.repository.join("blobs");
        // A plain server's ETag is not a hash, and two files may share it.
        if let Some(blob) = etag.filter(|etag| is_hash(etag)).map(|etag| blobs.join(etag)) {
            match fs::metadata(&blob) {
                Ok(found) if Some(found.len()) == size => return (blob, true),
                Ok(_) => {}
                Err(_) => return (blob, false),
            }
        }
        (blobs.join(hex(&Md5::digest(format!("{}/{file}", self.commit())))), false)
    }

    pub(super) fn stage(&self) -> Result<NamedTempFile, StoreError> {
        let blobs = self.repository.join("blobs");
        fs::create_dir_all(&blobs)
            .and_then(|()| temporary::create_in(&blobs))
            .map_err(failed("write", &blobs))
    }

    /// Makes a whole blob the snapshot's `file`.
    pub(super) fn add(&mut self, file: &str, blob: &Path) -> Result<PathBuf, StoreError> {
        let (path, commit) = (self.path("snapshots", file), self.commit());
        let up = "../".repeat(2 + file.matches('/').count());
        let target = Path::new(&up).join("blobs").join(blob.file_name().unwrap_or_default());
        create_parent(&path)?;
        // Where a file system has no links, Hugging Face's client keeps the file itself in the snapshot too.
        link(&target, &path).or_else(|_| fs::rename(blob, &path)).map_err(failed("write", &path))?;
        let reference = self.repository.join("refs").join(&self.revision);
        if commit != self.revision {
            create_parent(&reference)?;
            crate::write(&reference, commit.as_bytes())?;
        }
        self.commit = Some(commit);
        self.write_absences();
        Ok(path)
    }

    fn write_absences(&self) {
        for (file, absence) in self.absent.iter().filter(|_| self.exists()) {
            let path = self.path(absence.folder(), file);
            // A cache that cannot be written still serves, at the cost of a request.
            let _ = create_parent(&path).map(|()| fs::write(&path, ""));
        }
    }

    fn commit(&self) -> String {
        self.commit.clone().unwrap_or_else(|| format!("{UNVERSIONED}{}", hex(&Md5::digest(&self.revision))))
    }

    fn path(&self, folder: &str, file: &str) -> PathBuf {
        self.repository.join(folder).join(self.commit()).join(file)
    }
}

/// Tells whether the text is a commit, or an ETag that the Hub gives a file.
fn is_hash(text: &str) -> bool {
    matches!(text.len(), 40 | 64) && text.chars().all(|c| c.is_ascii_hexdigit())
}

pub(super) fn create_parent(path: &Path) -> Result<(), StoreError> {
    path.parent().map_or(Ok(()), |folder| fs::create_dir_all(folder).map_err(failed("create", folder)))
}

/// Replaces what is at `path`, unless it is this link.
pub(super) fn link(target: &Path, path: &Path) -> io::Result<()> {
    #[cfg(unix)]
    let make = || std::os::unix::fs::symlink(target, path);
    #[cfg(not(unix))]
    let make = || fs::hard_link(path.with_file_name(target), path);
    match make() {
        Err(error) if error.kind() != ErrorKind::AlreadyExists => Err(error),
        Err(_) if !fs::read_link(path).is_ok_and(|found| found == target) => {
            fs::remove_file(path).and_then(|()| make())
        }
        _ => Ok(()),
    }
}
