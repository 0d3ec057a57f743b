//! The code that the first screen does not need. The site's build moves all that only this reaches into a file of its own.

use std::pin::Pin;

use clipscope_experiment::Document;
use clipscope_formats::Codecs;
use clipscope_web::{
    inputs::{FileRef, Record},
    protocol::ToWorker,
    worker::{self, Picked, Worker},
};
use wasm_split_helpers::wasm_split;

use crate::{blob::BrowserBlob, browser::Browser};

type Work<'a, T> = Pin<Box<dyn Future<Output = T> + 'a>>;

#[expect(clippy::type_complexity, reason = "each field has the signature of its function")]
pub(crate) struct Rest {
    pub(crate) codecs: fn() -> &'static Codecs,
    pub(crate) handle: fn(&mut Worker<Browser>, ToWorker, Vec<Picked<BrowserBlob>>) -> Work<'_, ()>,
    pub(crate) stored_documents: for<'a> fn(&'a Browser, &'a [Record]) -> Work<'a, Vec<(FileRef, Document)>>,
}

#[wasm_split(rest)]
fn fetch() -> &'static Rest {
    &Rest {
        codecs: Codecs::linked,
        handle: |worker, message, files| Box::pin(worker.handle(message, files)),
        stored_documents: |host, records| Box::pin(worker::stored_documents(host, records)),
    }
}

/// Only reading a file shows which code it needs, and reading cannot wait. So `www/rest.js` fetches it synchronously.
pub(crate) fn rest() -> &'static Rest {
    pollster::block_on(fetch())
}
