//! The user's files as the readers take them, and what tells them from their namesakes.

use std::{
    borrow::Cow,
    collections::BTreeSet,
    hash::{DefaultHasher, Hash, Hasher},
    ops::Range,
    sync::{Arc, Mutex, OnceLock},
};

use clipscope_formats::{Contents, File};

use super::{Blob, Picked};
use crate::inputs::{FileRef, Kind, Record};

/// Each read is a round trip to the browser, so a file that is read in many small pieces is kept.
const LARGEST_KEPT: u64 = 256 << 20;
/// Reading a file of this size costs less than asking for it.
const SMALL: u64 = 16 << 10;
/// An id covers the contents of so many files, up to this size each. Of the others it covers the date.
const MOST_HASHED: (usize, u64) = (16, 128 << 20);

/// Files that are used together, such as a model and its config, or the images of a data set.
pub(super) struct Group<B> {
    pub(super) record: Record,
    pub(super) files: Vec<Picked<B>>,
}

impl<B: Blob> Group<B> {
    pub(super) fn new(kind: Kind, name: &str, mut files: Vec<Picked<B>>) -> Self {
        files.sort_by(|a, b| a.path.cmp(&b.path));
        let (mut hasher, stride) = (DefaultHasher::new(), files.len().div_ceil(MOST_HASHED.0));
        for (nth, Picked { path, modified, blob }) in files.iter().enumerate() {
            let is_hashed = nth % stride == 0 && blob.size() <= MOST_HASHED.1;
            let contents = is_hashed.then(|| blob.read(0..blob.size())).flatten();
            (path, blob.size(), contents.ok_or(modified)).hash(&mut hasher);
        }
        let file = FileRef { name: name.to_owned(), id: Some(format!("{:012x}", hasher.finish() >> 16)) };
        Self { record: Record { kind, file, bytes: files.iter().map(|it| it.blob.size()).sum() }, files }
    }
}

struct Member<B> {
    /// These are all files that were picked together.
    batch: Arc<[Picked<B>]>,
    index: usize,
    kept: OnceLock<Vec<u8>>,
    companions: Mutex<BTreeSet<String>>,
}

pub(super) fn files<B: Blob>(picked: &[Picked<B>]) -> Vec<File> {
    let batch: Arc<[Picked<B>]> = picked.into();
    (0..batch.len()).map(|index| file(&batch, index)).collect()
}

fn file<B: Blob>(batch: &Arc<[Picked<B>]>, index: usize) -> File {
    let member = Member { batch: batch.clone(), index, kept: OnceLock::new(), companions: Mutex::default() };
    File::lazy(&batch[index].path, member)
}

impl<B: Blob> Member<B> {
    fn fetch(&self, range: Range<u64>) -> Result<Vec<u8>, String> {
        let bytes = self.batch[self.index].blob.read(range.clone());
        bytes.filter(|bytes| bytes.len() as u64 == range.end - range.start).ok_or_else(|| {
            "the browser could not read it. It may have changed or moved: open it again".into()
        })
    }
}

impl<B: Blob> Contents for Member<B> {
    fn size(&self) -> u64 {
        self.batch[self.index].blob.size()
    }

    fn read(&self, range: Range<u64>) -> Result<Cow<'_, [u8]>, String> {
        let (size, is_piece) = (self.size(), range.start > 0 && range.end - range.start <= 1 << 20);
        let kept = match self.kept.get() {
            Some(kept) => kept,
            None if size <= SMALL || (is_piece && size <= LARGEST_KEPT) => {
                let whole = self.fetch(0..size)?;
                self.kept.get_or_init(|| whole)
            }
            None => return self.fetch(range).map(Cow::Owned),
        };
        Ok(kept[range.start as usize..range.end as usize].into())
    }

    fn beside(&self, path: &str) -> Option<File> {
        let own = &self.batch[self.index].path;
        let wanted = format!("{}{path}", &own[..own.rfind('/').map_or(0, |slash| slash + 1)]);
        let found = file(&self.batch, self.batch.iter().position(|picked| picked.path == wanted)?);
        self.companions.lock().ok()?.insert(wanted);
        Some(found)
    }

    fn companions(&self) -> Vec<String> {
        self.companions.lock().map(|names| names.iter().cloned().collect()).unwrap_or_default()
    }
}
