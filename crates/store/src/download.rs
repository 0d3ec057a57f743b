//! One file over HTTP, continued from where an earlier try ended and never longer than it should be.

use std::{
    fs,
    io::{self, Read, Seek, Write},
    path::Path,
};

use crate::{
    client::{Client, Failure, Reply},
    failed,
};

/// How often a server may answer a request to continue by starting again.
const MOST_RESTARTS: usize = 3;

/// How far a download is.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Transfer<'a> {
    pub file: &'a str,
    /// This counts the bytes so far, those of an earlier try included.
    pub done: u64,
    /// This is the size in bytes, if the server tells it.
    pub total: Option<u64>,
}

pub(crate) struct Download<'a> {
    pub(crate) client: &'a Client,
    pub(crate) url: &'a str,
    pub(crate) file: &'a fs::File,
    pub(crate) path: &'a Path,
    /// No more than this many bytes are taken, whatever the server says.
    pub(crate) most: u64,
}

impl Download<'_> {
    /// Appends what the file still lacks, and asks again for as long as each answer brings more. `first` is the
    /// answer to a request that has been made already.
    pub(crate) fn run(
        &self,
        mut first: Option<Reply>,
        progress: &mut dyn FnMut(Transfer),
    ) -> Result<(), Failure> {
        let (mut total, mut etag, mut restarts) = (None, None, 0);
        loop {
            let saved = self.saved()?;
            let reply = first.take().map_or_else(|| self.client.get(self.url, saved), Ok)?;
            let start = match reply.status() {
                200 => 0,
                206 => range(&reply).map_or(saved, |(start, _)| start),
                // There is nothing past what is saved.
                416 if saved > 0 && total.is_none_or(|total| total == saved) => return self.finish(),
                status => return Err(Failure::Status(status)),
            };
            restarts += usize::from(start < saved);
            if start > saved || restarts > MOST_RESTARTS {
                return Err(Failure::Unsound("the server does not continue it where it broke off".into()));
            }
            if !(agrees(&mut total, size(&reply, start)) && agrees(&mut etag, reply.etag())) {
                return Err(Failure::Unsound("it changed on the server during the download".into()));
            }
            match self.receive(reply, start, total, progress) {
                Ok(()) => return self.finish(),
                Err(Failure::Interrupted(_)) if self.saved()? > start => {}
                Err(failure) => return Err(failure),
            }
        }
    }

    fn receive(
        &self,
        reply: Reply,
        mut done: u64,
        total: Option<u64>,
        progress: &mut dyn FnMut(Transfer),
    ) -> Result<(), Failure> {
        let most = total.map_or(self.most, |total| total.min(self.most));
        let too_long =
            || Failure::Unsound(format!("the server sends more than the {most} bytes that are expected"));
        if total.is_some_and(|total| total > most) {
            return Err(too_long());
        }
        let (mut file, name) = (self.file, self.url.rsplit('/').next().unwrap_or(self.url));
        file.set_len(done).and_then(|()| file.seek(io::SeekFrom::Start(done))).map_err(self.on_disk())?;
        let (mut body, mut buffer) = (reply.response.into_body().into_reader(), vec![0; 1 << 16]);
        loop {
            progress(Transfer { file: name, done, total });
            match body.read(&mut buffer).map_err(|error| Failure::Interrupted(error.to_string()))? {
                0 if total.is_some_and(|total| done < total) => {
                    return Err(Failure::Interrupted(format!("it ends after {done} of {most} bytes")));
                }
                0 => return Ok(()),
                len if done + len as u64 > most => return Err(too_long()),
                len => {
                    file.write_all(&buffer[..len]).map_err(self.on_disk())?;
                    done += len as u64;
                }
            }
        }
    }

    fn saved(&self) -> Result<u64, Failure> {
        self.file.metadata().map(|found| found.len()).map_err(self.on_disk())
    }

    fn finish(&self) -> Result<(), Failure> {
        self.file.sync_all().map_err(self.on_disk())
    }

    fn on_disk(&self) -> impl Fn(io::Error) -> Failure {
        |cause| failed("write", self.path)(cause).into()
    }
}

/// Returns the size of the whole file, by an answer whose body begins at `start`.
pub(crate) fn size(reply: &Reply, start: u64) -> Option<u64> {
    let by_length = || reply.response.body().content_length()?.checked_add(start);
    reply.stated("x-linked-size").or_else(|| range(reply)?.1).or_else(by_length)
}

/// Reads the first byte and the whole size from `bytes FIRST-LAST/SIZE`.
fn range(reply: &Reply) -> Option<(u64, Option<u64>)> {
    let (part, size) = reply.header("content-range")?.strip_prefix("bytes ")?.split_once('/')?;
    Some((part.split_once('-')?.0.parse().ok()?, size.parse().ok()))
}

/// Keeps the first value that is stated, and compares later ones with it.
fn agrees<T: Clone + PartialEq>(known: &mut Option<T>, stated: Option<T>) -> bool {
    stated.is_none_or(|stated| *known.get_or_insert_with(|| stated.clone()) == stated)
}
