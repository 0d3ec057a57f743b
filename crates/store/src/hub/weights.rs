//! A model's weights, with the files that are read beside them.

use std::{
    fs,
    path::{self, Path, PathBuf},
};

use clipscope_formats::HubName;

use super::{
    cache::{Absence, create_parent, link},
    repository::Repository,
};
use crate::{StoreError, client::Failure, failed};

pub(super) fn fetch(repository: &mut Repository, file: &str) -> Result<Result<PathBuf, Absence>, Failure> {
    let is_cached = repository.snapshot.find(file).is_some();
    let folder = file.rsplit_once('/').map(|(folder, _)| folder);
    // These come first, so that weights are never in the cache without them.
    let mut configs = Vec::new();
    for config in HubName::CONFIGS {
        let own =
            folder.map(|folder| repository.optional(&format!("{folder}/{config}"), is_cached)).transpose()?;
        configs
            .push(own.flatten().map_or_else(|| repository.optional(config, is_cached), |own| Ok(Some(own)))?);
    }
    let weights = match repository.needed(file)? {
        Ok(path) => path,
        absent => return Ok(absent),
    };
    let mut data = None;
    for suffix in HubName::DATA_SUFFIXES {
        if data.is_none() && file.ends_with(".onnx") {
            data = repository.optional(&format!("{file}{suffix}"), is_cached)?;
        }
    }
    if configs.iter().flatten().all(|config| is_beside(config, &weights)) {
        return Ok(Ok(weights));
    }
    // A file added to the snapshot would be taken by other clients for a part of the repository.
    let gathered = repository.hub.own_cache.join("gathered").join(repository.snapshot.identity()).join(file);
    gather(&gathered, [Some(&weights), data.as_ref()].into_iter().flatten(), &configs)?;
    Ok(Ok(gathered))
}

/// The reader follows a link only to the folder where the weights really are, and Hugging Face's client may keep
/// large files in a folder that all repositories share.
fn is_beside(config: &Path, weights: &Path) -> bool {
    let real_folder = |path: &Path| Some(path.canonicalize().ok()?.parent()?.to_owned());
    config.parent() == weights.parent()
        && (!config.is_symlink() || real_folder(config) == real_folder(weights))
}

/// Puts links to the large files and copies of the configurations in the folder of `place`.
fn gather<'a>(
    place: &Path,
    large: impl Iterator<Item = &'a PathBuf>,
    configs: &[Option<PathBuf>],
) -> Result<(), StoreError> {
    create_parent(place)?;
    for file in large {
        let path = place.with_file_name(file.file_name().unwrap_or_default());
        path::absolute(file).and_then(|file| link(&file, &path)).map_err(failed("write", &path))?;
    }
    for (name, config) in HubName::CONFIGS.into_iter().zip(configs) {
        let path = place.with_file_name(name);
        match config {
            Some(config) => crate::write(&path, &fs::read(config).map_err(failed("read", config))?)?,
            None if path.exists() => fs::remove_file(&path).map_err(failed("remove", &path))?,
            None => {}
        }
    }
    Ok(())
}
