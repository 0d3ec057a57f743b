//! The browser as the worker's host.

use std::rc::Rc;

use clipscope_engine::Monitor;
use clipscope_web::{
    fetch::download,
    inputs::{FileRef, Inputs, Kind, Record},
    protocol::FromWorker,
    worker::{Host, Picked, TestImages},
};
use js_sys::{Array, Promise, Uint8Array};
use web_sys::{Blob, Url};

use crate::{
    blob::BrowserBlob,
    inbox::{Inbox, scope, send},
    relay::Relay,
    storage::{self, Storage},
};

#[derive(Clone)]
pub(crate) struct Browser {
    pub(crate) inbox: Rc<Inbox>,
    pub(crate) storage: Storage,
}

impl Host for Browser {
    type Blob = BrowserBlob;

    fn send(&self, message: FromWorker) {
        send(&message);
    }

    fn monitor(&self, id: u32, is_job: bool) -> impl Monitor {
        Relay::new(id, is_job, &self.inbox)
    }

    fn show(&self, inputs: &Inputs, images: TestImages) {
        self.inbox.show(inputs, images);
    }

    async fn download(&self, paths: &[String]) -> Result<Vec<Vec<u8>>, String> {
        // All requests start before any is awaited.
        let requests: Vec<Promise> = paths.iter().map(|path| scope().fetch_with_str(path)).collect();
        let mut contents = Vec::new();
        for (path, request) in paths.iter().zip(requests) {
            contents.push(download(path, request).await?);
        }
        Ok(contents)
    }

    fn offer(&self, bytes: &[u8]) -> Option<String> {
        let blob = Blob::new_with_u8_array_sequence(&Array::of1(&Uint8Array::from(bytes))).ok()?;
        Url::create_object_url_with_blob(&blob).ok()
    }

    fn store(&self, record: Record, files: Vec<Picked<BrowserBlob>>) {
        self.storage.store(record, files);
    }

    async fn stored(&self) -> Vec<Record> {
        storage::records().await
    }

    async fn recall(&self, file: &FileRef) -> Option<Vec<Picked<BrowserBlob>>> {
        storage::recall(file).await
    }

    fn forget(&self, kind: Option<Kind>) {
        self.inbox.forget_own_pictures(kind);
        self.storage.forget(kind);
    }
}
