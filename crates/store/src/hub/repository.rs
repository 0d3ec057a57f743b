//! The files of one revision, from the cache or else from the server.

use std::path::PathBuf;

use clipscope_formats::HubName;
use tempfile::NamedTempFile;

use super::{
    Hub,
    cache::{Absence, Snapshot},
};
use crate::{
    Transfer,
    client::{Failure, Reply},
    download::{Download, size},
    failed,
};

/// A JSON file whose size the server does not tell may have this many bytes.
const MOST_UNSIZED_JSON: u64 = 64 << 20;
/// Any other file of unknown size may have this many bytes.
const MOST_UNSIZED: u64 = 2 << 30;
const COMMIT: &str = "x-repo-commit";
const LOG_IN: &str = "set HF_TOKEN or run `hf auth login`";

pub(super) struct Repository<'a> {
    pub(super) hub: &'a Hub,
    pub(super) name: HubName,
    pub(super) snapshot: Snapshot,
    pub(super) progress: &'a mut dyn FnMut(Transfer),
    /// It spares each further file the wait for a server that does not answer.
    pub(super) is_unreachable: bool,
}

impl Repository<'_> {
    /// Fetches a file that the model needs. It is asked for even if it was absent before.
    pub(super) fn needed(&mut self, file: &str) -> Result<Result<PathBuf, Absence>, Failure> {
        self.snapshot.find(file).map_or_else(|| self.download(file), |path| Ok(Ok(path)))
    }

    /// Fetches a file that the repository may lack. For a model that `is_cached`, the cache has to do while
    /// no server can be asked.
    pub(super) fn optional(&mut self, file: &str, is_cached: bool) -> Result<Option<PathBuf>, Failure> {
        let found = self.snapshot.find(file);
        if found.is_some()
            || self.snapshot.lacks(file)
            || is_cached && (self.hub.is_offline || self.is_unreachable)
        {
            return Ok(found);
        }
        match self.download(file) {
            Ok(Ok(path)) => return Ok(Some(path)),
            Ok(Err(absence)) => self.snapshot.note_absent(file, absence),
            Err(Failure::Unreachable(_)) if is_cached => self.is_unreachable = true,
            Err(failure) => return Err(failure),
        }
        Ok(None)
    }

    fn download(&mut self, file: &str) -> Result<Result<PathBuf, Absence>, Failure> {
        if self.hub.is_offline {
            return Err(Failure::Refused(format!(
                "it is not in the cache, {}, and HF_HUB_OFFLINE forbids a download. Unset that, or give the file's path",
                self.hub.cache.display()
            )));
        }
        self.download_at(None, file)
    }

    /// The revision is first asked for by its name, which is all that a plain mirror knows. If it has moved on, the
    /// file must still match those that are here, and so comes from their `commit`.
    fn download_at(&mut self, commit: Option<&str>, file: &str) -> Result<Result<PathBuf, Absence>, Failure> {
        let path = self.name.path_of(commit.unwrap_or(&self.name.revision), file);
        let url = format!("{}/{path}", self.hub.endpoint);
        let reply = self.hub.client.get(&url, 0)?;
        let stated: Option<String> = reply.stated(COMMIT);
        if let (Some(own), None) = (self.snapshot.meet(stated.clone()), commit) {
            drop(reply);
            return self.download_at(Some(&own), file);
        }
        if commit.is_some() && reply.status() == 404 && reply.header("x-error-code") != Some("EntryNotFound")
        {
            return Err(Failure::Refused(format!(
                "the server no longer has the version that is partly in the cache. Delete {} to get the latest",
                self.snapshot.repository.display()
            )));
        }
        if reply.status() != 200 {
            return self.absence(&reply).map(Err);
        }
        let (size, mut etag) = (size(&reply, 0), reply.etag());
        if let (blob, true) = self.snapshot.blob(file, etag.clone(), size) {
            return Ok(Ok(self.snapshot.add(file, &blob)?));
        }
        let staged = self.receive(&url, reply, size)?;
        // Some mirrors describe a file only in answer to HEAD, which is how Hugging Face's client asks.
        if stated.is_none()
            && !self.snapshot.is_unversioned()
            && let Some(head) = self.hub.client.head(&url)
        {
            if let (Some(own), None) = (self.snapshot.meet(head.stated(COMMIT)), commit) {
                drop(staged);
                return self.download_at(Some(&own), file);
            }
            etag = head.etag();
        }
        let (blob, is_there) = self.snapshot.blob(file, etag, size);
        if !is_there {
            staged.persist(&blob).map_err(|error| failed("write", &blob)(error.error))?;
        }
        Ok(Ok(self.snapshot.add(file, &blob)?))
    }

    fn receive(&mut self, url: &str, reply: Reply, size: Option<u64>) -> Result<NamedTempFile, Failure> {
        let staged = self.snapshot.stage()?;
        let most = size.unwrap_or(if url.ends_with(".json") { MOST_UNSIZED_JSON } else { MOST_UNSIZED });
        let download =
            Download { client: &self.hub.client, url, file: staged.as_file(), path: staged.path(), most };
        match download.run(Some(reply), self.progress) {
            // The file is known to exist, so the model must not go without it.
            Err(Failure::Unreachable(cause)) => Err(Failure::Interrupted(cause)),
            outcome => outcome.map(|()| staged),
        }
    }

    /// Only a 404 for the file itself means that there is none.
    fn absence(&self, reply: &Reply) -> Result<Absence, Failure> {
        let (HubName { repository, revision, .. }, has_token) = (&self.name, self.hub.client.has_token());
        let access = if has_token { "check that your token is valid and may read it" } else { LOG_IN };
        let is_stored = reply.stated::<String>("x-linked-etag").is_some()
            || reply.stated::<u64>("x-linked-size").is_some();
        Err(Failure::Refused(match (reply.header("x-error-code"), reply.status()) {
            (Some("GatedRepo"), _) => {
                format!(
                    "this model is gated. Ask for access at https://huggingface.co/{repository}, and {access}"
                )
            }
            (Some("RevisionNotFound"), _) => {
                format!("the model has no revision {revision}. Name one of its branches, tags or commits")
            }
            // The Hub has the file, and the server that stores it has failed.
            (_, status) if is_stored => return Err(Failure::Status(status)),
            (Some("RepoNotFound"), _) | (_, 401 | 403) => {
                format!("there is no such model, or it is private. Check the name, or {access}")
            }
            (Some("EntryNotFound"), 404) => return Ok(Absence::Certain),
            (_, 404) => return Ok(Absence::NotServed),
            (_, status) => return Err(Failure::Status(status)),
        }))
    }
}
