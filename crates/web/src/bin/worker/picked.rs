//! The user's files, read from the browser only as they are used.

use std::{
    borrow::Cow,
    ops::Range,
    sync::{Arc, OnceLock},
};

use clipscope_formats::{Contents, File};
use js_sys::Uint8Array;
use web_sys::FileReaderSync;

/// Each read is a round trip to the browser, so a file that is read in many small pieces is kept.
const LARGEST_KEPT: u64 = 256 << 20;
/// Reading a file of this size costs less than asking for it.
const SMALL: u64 = 16 << 10;

type Batch = Arc<Vec<(String, web_sys::File)>>;

struct Picked {
    /// All that were picked together.
    batch: Batch,
    index: usize,
    size: u64,
    kept: OnceLock<Vec<u8>>,
}

pub(crate) fn files(paths: Vec<String>, blobs: Vec<web_sys::File>) -> Vec<File> {
    let batch: Batch = Arc::new(paths.into_iter().zip(blobs).collect());
    (0..batch.len()).map(|index| file(&batch, index)).collect()
}

fn file(batch: &Batch, index: usize) -> File {
    let (path, blob) = &batch[index];
    File::lazy(path, Picked { batch: batch.clone(), index, size: blob.size() as u64, kept: OnceLock::new() })
}

impl Picked {
    fn fetch(&self, range: Range<u64>) -> Result<Vec<u8>, String> {
        let part = self.batch[self.index].1.slice_with_f64_and_f64(range.start as f64, range.end as f64);
        let buffer = part.and_then(|part| FileReaderSync::new()?.read_as_array_buffer(&part));
        let bytes = buffer
            .ok()
            .map(|buffer| Uint8Array::new(&buffer).to_vec())
            .filter(|bytes| bytes.len() as u64 == range.end - range.start);
        bytes.ok_or_else(|| {
            "the browser could not read it. It may have changed or moved: open it again".into()
        })
    }
}

impl Contents for Picked {
    fn size(&self) -> u64 {
        self.size
    }

    fn read(&self, range: Range<u64>) -> Result<Cow<'_, [u8]>, String> {
        let is_piece = range.start > 0 && range.end - range.start <= 1 << 20;
        let kept = match self.kept.get() {
            Some(kept) => kept,
            None if self.size <= SMALL || (is_piece && self.size <= LARGEST_KEPT) => {
                let whole = self.fetch(0..self.size)?;
                self.kept.get_or_init(|| whole)
            }
            None => return self.fetch(range).map(Cow::Owned),
        };
        Ok(kept[range.start as usize..range.end as usize].into())
    }

    fn beside(&self, path: &str) -> Option<File> {
        let own = &self.batch[self.index].0;
        let wanted = format!("{}{path}", &own[..own.rfind('/').map_or(0, |slash| slash + 1)]);
        Some(file(&self.batch, self.batch.iter().position(|picked| picked.0 == wanted)?))
    }
}
