//! Models from Hugging Face.

use std::{
    env, fs,
    path::{Path, PathBuf},
};

use crate::{
    StoreError, Transfer,
    download::{Failure, download},
    failed,
};

/// In the order they are tried.
const USUAL_FILES: [&str; 4] = ["model.safetensors", "pytorch_model.bin", "model.onnx", "onnx/model.onnx"];

/// A Hugging Face server, with a folder that keeps what was fetched from it.
pub struct Hub {
    endpoint: String,
    token: Option<String>,
    cache: PathBuf,
}

impl Hub {
    /// Takes `HF_ENDPOINT` and `HF_TOKEN` from the environment, as Hugging Face's own tools do. Files are
    /// kept below `cache`.
    pub fn from_environment(cache: &Path) -> Self {
        let setting = |name| env::var(name).ok().filter(|value| !value.is_empty());
        Self {
            endpoint: setting("HF_ENDPOINT").unwrap_or("https://huggingface.co".into()),
            token: setting("HF_TOKEN"),
            cache: cache.to_owned(),
        }
    }

    /// The weights of `OWNER/NAME`, or the file `OWNER/NAME/FILE`. One that is in the cache is not asked for again.
    pub fn fetch(&self, name: &str, progress: impl FnMut(Transfer)) -> Result<PathBuf, StoreError> {
        self.fetch_any(name, &USUAL_FILES, progress)
    }

    /// The same, with the first of these files that the model has in place of its weights.
    #[doc(hidden)]
    pub fn fetch_any(
        &self,
        name: &str,
        files: &[&str],
        mut progress: impl FnMut(Transfer),
    ) -> Result<PathBuf, StoreError> {
        let refuse = |problem: &str| StoreError::Download {
            source_name: format!("hf:{name}"),
            problem: problem.into(),
        };
        let parts: Vec<&str> = name.split('/').collect();
        let is_plain = |part: &&str| {
            !part.is_empty()
                && !part.starts_with('.')
                && part.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
        };
        if parts.len() < 2 || !parts.iter().all(is_plain) {
            return Err(refuse("this is not a model's name. Write hf:OWNER/NAME, or hf:OWNER/NAME/FILE"));
        }
        let (repository, own_file) = (parts[..2].join("/"), parts[2..].join("/"));
        let files = if own_file.is_empty() { files.to_vec() } else { vec![own_file.as_str()] };
        let folder = self.cache.join(&repository);
        if let Some(cached) = files.iter().map(|file| folder.join(file)).find(|path| path.is_file()) {
            return Ok(cached);
        }
        fs::create_dir_all(&self.cache).map_err(failed("create", &self.cache))?;
        for file in &files {
            let (url, path) = (
                format!("{}/{repository}/resolve/main/{file}", self.endpoint.trim_end_matches('/')),
                folder.join(file),
            );
            // With no checksum to catch a file that has changed, an earlier run's part is not continued.
            let staged = tempfile::Builder::new()
                .make_in(&self.cache, |path| fs::File::create_new(path))
                .map_err(failed("write", &self.cache))?
                .into_temp_path();
            match download(&url, self.token.as_deref(), &staged, &mut progress) {
                Ok(()) => {
                    let keep = fs::create_dir_all(path.parent().unwrap_or(&folder))
                        .and_then(|()| Ok(staged.persist(&path)?));
                    return keep.map_err(failed("write", &path)).map(|()| path.clone());
                }
                Err(Failure::Status(404)) => {}
                Err(Failure::Status(401 | 403)) => {
                    return Err(refuse(
                        "there is no such model, or it is private. Check the name, or set HF_TOKEN",
                    ));
                }
                Err(failure) => {
                    return Err(
                        failure.explain(&url, "Check the connection, or download the file and give its path")
                    );
                }
            }
        }
        Err(refuse(&format!(
            "there is no such model, or it has no {}. Check the name, or write hf:OWNER/NAME/FILE",
            files.join(" or ")
        )))
    }
}
