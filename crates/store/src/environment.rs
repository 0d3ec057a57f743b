//! What a download takes from its process, so that a test can stand in for it.

use std::{env, ffi::OsString, path::PathBuf, sync::Arc, thread, time::Duration};

type Variables = dyn Fn(&str) -> Option<OsString> + Send + Sync;

#[derive(Clone)]
pub struct Environment {
    pub variables: Arc<Variables>,
    pub home: Option<PathBuf>,
    /// Waits before a request is repeated.
    pub pause: Arc<dyn Fn(Duration) + Send + Sync>,
}

impl Environment {
    pub fn of_process() -> Self {
        Self {
            variables: Arc::new(|name| env::var_os(name)),
            home: env::home_dir(),
            pause: Arc::new(thread::sleep),
        }
    }

    /// An empty variable counts as one that is not set.
    pub(crate) fn text(&self, name: &str) -> Option<String> {
        Some((self.variables)(name)?.to_string_lossy().trim().to_owned()).filter(|text| !text.is_empty())
    }

    /// A leading `~` is the home folder, since a settings file has no shell to replace it.
    pub(crate) fn path(&self, name: &str) -> Option<PathBuf> {
        let path = PathBuf::from((self.variables)(name).filter(|value| !value.is_empty())?);
        match (path.strip_prefix("~"), &self.home) {
            (Ok(rest), Some(home)) => Some(home.join(rest)),
            _ => Some(path),
        }
    }
}
