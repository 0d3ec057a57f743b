//! The user's files in the browser's cache storage, so that a reload keeps them.
//!
//! A record is one entry, which is written whole or not at all. Its address holds the record. Its body is the
//! length of an index, that index as JSON, and the files one after another.

use std::{
    cell::{Cell, RefCell},
    rc::Rc,
};

use clipscope_web::{
    inputs::{FileRef, Kind, MOST_STORED_BYTES, Record},
    protocol::FromWorker,
    worker::{Blob, Picked},
};
use js_sys::{Array, Promise, Reflect, Uint8Array};
use percent_encoding::{NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use wasm_bindgen::prelude::*;
use wasm_bindgen_futures::{JsFuture, future_to_promise};
use web_sys::{Cache, CacheStorage, Request, Response};

use crate::{
    blob::BrowserBlob,
    inbox::{scope, send},
};

const CACHE: &str = "clipscope-files-1";
const LENGTH_BYTES: u64 = 8;

/// Each file's path, date and size.
type Index = Vec<(String, u64, u64)>;

/// Makes its changes in the order that they were asked for, so that no file is written after it was forgotten.
#[derive(Clone, Default)]
pub(crate) struct Storage {
    last_change: Rc<RefCell<Option<Promise>>>,
    changes_due: Rc<Cell<usize>>,
}

impl Storage {
    pub(crate) fn store(&self, record: Record, files: Vec<Picked<BrowserBlob>>) {
        self.queue(async move { write(&open().await?, &record, &files).await });
    }

    pub(crate) fn forget(&self, kind: Option<Kind>) {
        self.queue(async move {
            let cache = open().await?;
            for (_, request) in
                entries(&cache).await.iter().filter(|it| kind.is_none_or(|kind| kind == it.0.kind))
            {
                JsFuture::from(cache.delete_with_request(request)).await.ok()?;
            }
            Some(())
        });
    }

    /// A change that fails leaves its files out of the list that the page shows.
    fn queue(&self, change: impl Future<Output = Option<()>> + 'static) {
        let (earlier, due) = (self.last_change.take(), self.changes_due.clone());
        if due.replace(due.get() + 1) == 0 {
            send(&FromWorker::Storing);
        }
        self.last_change.replace(Some(future_to_promise(async move {
            if let Some(earlier) = earlier {
                JsFuture::from(earlier).await?;
            }
            change.await;
            let records = records().await;
            if due.replace(due.get() - 1) == 1 {
                send(&FromWorker::Stored(records));
            }
            Ok(JsValue::NULL)
        })));
    }
}

/// The oldest record is first.
pub(crate) async fn records() -> Vec<Record> {
    let Some(cache) = open().await else { return Vec::new() };
    entries(&cache).await.into_iter().map(|entry| entry.0).collect()
}

pub(crate) async fn recall(file: &FileRef) -> Option<Vec<Picked<BrowserBlob>>> {
    let cache = open().await?;
    let (_, request) = entries(&cache).await.into_iter().find(|it| it.0.file == *file)?;
    let response: Response = resolve(cache.match_with_request(&request)).await?;
    let body = BrowserBlob(resolve(response.blob().ok()?).await?);
    let mut end = LENGTH_BYTES + u64::from_le_bytes(body.read(0..LENGTH_BYTES)?.try_into().ok()?);
    let index: Index = serde_json::from_slice(&body.read(LENGTH_BYTES..end)?).ok()?;
    let next = |(path, modified, size)| {
        end += size;
        Some(Picked { path, modified, blob: body.part(end - size..end)? })
    };
    index.into_iter().map(next).collect()
}

/// The oldest entries are removed to make room.
async fn write(cache: &Cache, record: &Record, files: &[Picked<BrowserBlob>]) -> Option<()> {
    let entries = entries(cache).await;
    if record.bytes > MOST_STORED_BYTES || entries.iter().any(|entry| entry.0 == *record) {
        return None;
    }
    let mut total = entries.iter().map(|entry| entry.0.bytes).sum::<u64>() + record.bytes;
    for (old, request) in &entries {
        if total > MOST_STORED_BYTES {
            JsFuture::from(cache.delete_with_request(request)).await.ok()?;
            total -= old.bytes;
        }
    }
    let index: Index =
        files.iter().map(|file| (file.path.clone(), file.modified, file.blob.size())).collect();
    let index = serde_json::to_vec(&index).ok()?;
    let head = Uint8Array::from(&[&(index.len() as u64).to_le_bytes()[..], &index].concat()[..]);
    let parts: Array = [JsValue::from(head)]
        .into_iter()
        .chain(files.iter().map(|file| file.blob.0.clone().into()))
        .collect();
    let body =
        Response::new_with_opt_blob(Some(&web_sys::Blob::new_with_blob_sequence(&parts).ok()?)).ok()?;
    let address =
        format!("kept?{}", utf8_percent_encode(&serde_json::to_string(record).ok()?, NON_ALPHANUMERIC));
    JsFuture::from(cache.put_with_str(&address, &body)).await.ok().map(drop)
}

/// There is no cache on a page that came over plain HTTP from another machine, or where storage is switched
/// off.
async fn open() -> Option<Cache> {
    let caches: CacheStorage = Reflect::get(&scope(), &"caches".into()).ok()?.dyn_into().ok()?;
    resolve(caches.open(CACHE)).await
}

async fn entries(cache: &Cache) -> Vec<(Record, Request)> {
    let entry = |request: JsValue| {
        let request: Request = request.unchecked_into();
        let json = percent_decode_str(request.url().split_once('?')?.1).collect::<Vec<u8>>();
        Some((serde_json::from_slice(&json).ok()?, request))
    };
    resolve::<Array>(cache.keys()).await.into_iter().flatten().filter_map(entry).collect()
}

async fn resolve<T: JsCast>(promise: Promise) -> Option<T> {
    JsFuture::from(promise).await.ok()?.dyn_into().ok()
}
