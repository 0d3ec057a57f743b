//! What the worker needs of a browser.

use std::ops::Range;

use clipscope_engine::Monitor;

use super::TestImages;
use crate::{
    inputs::{FileRef, Inputs, Kind, Record},
    protocol::FromWorker,
};

/// Bytes that are read only as they are used. Clones share them.
pub trait Blob: Clone + Send + Sync + 'static {
    fn size(&self) -> u64;

    /// Returns `None` if the file has changed or gone.
    fn read(&self, range: Range<u64>) -> Option<Vec<u8>>;
}

/// One of the user's files.
#[derive(Clone, Debug)]
pub struct Picked<B> {
    /// The path includes the folders that the file was picked in.
    pub path: String,
    /// The file was last changed at this time, in milliseconds.
    pub modified: u64,
    pub blob: B,
}

#[expect(async_fn_in_trait, reason = "a worker has one thread")]
pub trait Host {
    type Blob: Blob;

    fn send(&self, message: FromWorker);

    /// Reports the progress of the work with this id. Only a job is cancelled by the next message.
    fn monitor(&self, id: u32, is_job: bool) -> impl Monitor;

    /// Lets the page ask for these pictures, even in the middle of a job.
    fn show(&self, inputs: &Inputs, images: TestImages);

    /// Downloads the site's own files.
    async fn download(&self, paths: &[String]) -> Result<Vec<Vec<u8>>, String>;

    /// Offers the bytes as a file for the user to save, and returns its address.
    fn offer(&self, bytes: &[u8]) -> Option<String>;

    /// Keeps the files for later visits, if there is room. This need not have ended when it returns.
    fn store(&self, record: Record, files: Vec<Picked<Self::Blob>>);

    /// The oldest record is first.
    async fn stored(&self) -> Vec<Record>;

    async fn recall(&self, file: &FileRef) -> Option<Vec<Picked<Self::Blob>>>;

    /// Removes the stored files of this kind, or all of them.
    fn forget(&self, kind: Option<Kind>);
}
