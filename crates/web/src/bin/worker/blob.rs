//! The browser's files, read a part at a time.

use std::ops::Range;

use clipscope_web::worker::Blob;
use js_sys::Uint8Array;
use web_sys::FileReaderSync;

#[derive(Clone)]
pub(crate) struct BrowserBlob(pub(crate) web_sys::Blob);

impl BrowserBlob {
    pub(crate) fn part(&self, range: Range<u64>) -> Option<Self> {
        self.0.slice_with_f64_and_f64(range.start as f64, range.end as f64).ok().map(Self)
    }
}

impl Blob for BrowserBlob {
    fn size(&self) -> u64 {
        self.0.size() as u64
    }

    fn read(&self, range: Range<u64>) -> Option<Vec<u8>> {
        let buffer = FileReaderSync::new().ok()?.read_as_array_buffer(&self.part(range)?.0).ok()?;
        Some(Uint8Array::new(&buffer).to_vec())
    }
}
