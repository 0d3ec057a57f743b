//! Downloads and writes, against servers on loopback and in folders of the tests' own.

mod catalogue;
mod hub;
mod proxy;
mod server;
mod temporary;

use std::{
    collections::HashMap,
    ffi::OsString,
    fs,
    path::{Path, PathBuf},
    sync::{Arc, Mutex},
};

use clipscope_store::Environment;
use tempfile::TempDir;

struct Scratch {
    folder: TempDir,
    /// The pauses are recorded in seconds, and are not waited for.
    pauses: Arc<Mutex<Vec<u64>>>,
}

impl Scratch {
    fn new() -> Self {
        Self { folder: TempDir::new().unwrap(), pauses: Arc::default() }
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn write(&self, name: &str, text: &str) -> &Self {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), text).unwrap();
        self
    }

    fn names(&self, folder: &str) -> Vec<String> {
        let entries = fs::read_dir(self.path(folder)).into_iter().flatten();
        let mut names: Vec<String> =
            entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }

    fn pauses(&self) -> Vec<u64> {
        std::mem::take(&mut self.pauses.lock().unwrap())
    }

    /// Makes an environment with only these variables, and this folder as its home.
    fn environment(&self, variables: &[(&str, &str)]) -> Environment {
        let variables: HashMap<String, OsString> =
            variables.iter().map(|&(name, value)| (name.into(), value.into())).collect();
        let pauses = self.pauses.clone();
        Environment {
            variables: Arc::new(move |name| variables.get(name).cloned()),
            home: Some(self.folder.path().to_owned()),
            pause: Arc::new(move |pause| pauses.lock().unwrap().push(pause.as_secs())),
        }
    }
}

fn text(path: impl AsRef<Path>) -> String {
    fs::read_to_string(path).unwrap()
}

/// Returns the message, which may name no flag.
#[track_caller]
fn assert_refused(outcome: Result<PathBuf, String>, cause: &str) -> String {
    let message = outcome.unwrap_err();
    assert!(message.contains(cause) && !message.contains(" --"), "{message}");
    message
}
