//! Models from Hugging Face.

mod cache;
mod repository;
mod settings;
mod weights;

use std::path::{Path, PathBuf};

use clipscope_formats::HubName;

use self::{
    cache::{Absence, Snapshot},
    repository::Repository,
};
use crate::{
    Environment, StoreError, Transfer,
    client::{Client, Failure},
};

/// A Hugging Face server, with a folder that keeps what was fetched from it.
pub struct Hub {
    endpoint: String,
    client: Client,
    is_offline: bool,
    /// It holds the repositories, and other clients may share it.
    cache: PathBuf,
    own_cache: PathBuf,
}

impl Hub {
    /// Finds the server, the token and the cache as Hugging Face's own client does, and heeds `HF_HUB_OFFLINE`. If
    /// `CLIPSCOPE_CACHE` is set, all files are kept below `cache`. Otherwise that holds only links and small copies.
    pub fn from_environment(cache: &Path) -> Self {
        Self::new(&Environment::of_process(), cache)
    }

    pub fn new(environment: &Environment, cache: &Path) -> Self {
        Self {
            endpoint: settings::endpoint(environment),
            client: Client::new(environment, settings::token(environment)),
            is_offline: settings::is_offline(environment),
            cache: settings::shared_cache(environment).unwrap_or_else(|| cache.to_owned()),
            own_cache: cache.to_owned(),
        }
    }

    /// Fetches the weights of `OWNER/NAME`, or the file `OWNER/NAME/FILE`. `@REVISION` may follow `NAME` or
    /// `FILE`. One that is in the cache is not asked for again.
    ///
    /// Beside the returned path are the same commit's `config.json` and `preprocessor_config.json`, and an ONNX
    /// file's external data, where the repository has them.
    pub fn fetch(&self, name: &str, mut progress: impl FnMut(Transfer)) -> Result<PathBuf, StoreError> {
        self.with(name, &mut progress, |repository| {
            first_of(repository, &HubName::USUAL_FILES, weights::fetch)
        })
    }

    /// Fetches the first of these files that the model has, and nothing else. All files of a revision share a
    /// folder.
    pub fn fetch_any(
        &self,
        name: &str,
        files: &[&str],
        mut progress: impl FnMut(Transfer),
    ) -> Result<PathBuf, StoreError> {
        self.with(name, &mut progress, |repository| {
            first_of(repository, files, |from, file| from.needed(file))
        })
    }

    /// Fetches a file that the model may lack. A server's failure is an error, and is not taken for absence.
    pub fn fetch_optional(
        &self,
        name: &str,
        file: &str,
        mut progress: impl FnMut(Transfer),
    ) -> Result<Option<PathBuf>, StoreError> {
        self.with(name, &mut progress, |repository| repository.optional(file, repository.snapshot.exists()))
    }

    fn with<T>(
        &self,
        name: &str,
        progress: &mut dyn FnMut(Transfer),
        work: impl FnOnce(&mut Repository) -> Result<T, Failure>,
    ) -> Result<T, StoreError> {
        let outcome = match HubName::parse(name) {
            Some(name) => {
                let snapshot = Snapshot::open(&self.cache, &name);
                work(&mut Repository { hub: self, name, snapshot, progress, is_unreachable: false })
            }
            None => Err(Failure::Refused(
                "this is not a model's name. Write hf:OWNER/NAME, hf:OWNER/NAME/FILE or hf:OWNER/NAME@REVISION".into(),
            )),
        };
        outcome.map_err(|failure| {
            failure.explain(
                &format!("hf:{name}"),
                "Check the connection and try again, or download the file and give its path",
            )
        })
    }
}

/// A file in the name takes the place of `files`, and one that is in the cache goes before the others.
fn first_of(
    repository: &mut Repository,
    files: &[&str],
    fetch: impl Fn(&mut Repository, &str) -> Result<Result<PathBuf, Absence>, Failure>,
) -> Result<PathBuf, Failure> {
    let own_file = repository.name.file.clone();
    let mut files = own_file.as_deref().map_or_else(|| files.to_vec(), |file| vec![file]);
    files.sort_by_key(|file| repository.snapshot.find(file).is_none());
    let mut is_known = false;
    for file in &files {
        match fetch(repository, file)? {
            Ok(path) => return Ok(path),
            Err(absence) => is_known |= matches!(absence, Absence::Certain),
        }
    }
    let (files, folder) = (files.join(" or "), repository.snapshot.repository.display());
    Err(Failure::Refused(if repository.snapshot.exists() {
        format!(
            "the model has no {files}. Name one of its files as hf:OWNER/NAME/FILE, or delete {folder} if a newer version has it"
        )
    } else if is_known {
        format!("the model has no {files}. Name one of its files as hf:OWNER/NAME/FILE")
    } else {
        format!("there is no such model, or it has no {files}. Check the name, or write hf:OWNER/NAME/FILE")
    }))
}
