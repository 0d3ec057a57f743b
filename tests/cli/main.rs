//! The `clipscope` binary, run as a user runs it.

mod analyses;
mod any_model;
mod bad_input;
mod budgets;
mod c_export;
mod cases;
mod commands;
mod completions;
mod downloads;
#[cfg(feature = "train")]
mod held;
#[cfg(feature = "train")]
mod library;
mod manual;
mod onnx_cases;
mod onnx_runtime;
mod outputs;
mod own_data;
mod pretrained;
mod quantized_files;
mod reference;
mod reports;
#[cfg(feature = "site")]
mod serve;
mod steps;
#[cfg(feature = "train")]
mod stored;
mod targets;
#[cfg(feature = "train")]
mod train;
mod wild;

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
    sync::OnceLock,
};

use clipscope_testkit::needs;
use serde_json::Value;
use tempfile::TempDir;

/// A scratch folder to run commands in.
struct Scratch(TempDir);

impl Scratch {
    fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, bytes: impl AsRef<[u8]>) -> &Self {
        let path = self.0.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, bytes).unwrap();
        self
    }

    /// A file, or a folder with all that it holds.
    fn copy(&self, from: &Path, to: &str) -> &Self {
        if !from.is_dir() {
            return self.write(to, fs::read(from).unwrap());
        }
        for entry in fs::read_dir(from).unwrap().map(Result::unwrap) {
            self.copy(&entry.path(), &format!("{to}/{}", entry.file_name().display()));
        }
        self
    }

    fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.0.path().join(name)).unwrap()
    }

    fn command(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_clipscope"));
        command
            .current_dir(self.0.path())
            .args(line.split_whitespace())
            .env("CLIPSCOPE_CACHE", self.path("cache"));
        command
    }

    fn text(&self, line: &str) -> String {
        stdout_of(&mut self.command(line))
    }

    fn json(&self, line: &str) -> Value {
        json_of(&mut self.command(line))
    }

    /// The one line that a refused command prints.
    fn refusal(&self, line: &str) -> String {
        let output = self.command(line).output().unwrap();
        let message = String::from_utf8(output.stderr).unwrap();
        assert_eq!(
            (output.status.code(), output.stdout.len(), message.lines().count()),
            (Some(2), 0, 1),
            "{line}: {message}"
        );
        message
    }
}

fn stdout_of(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

fn json_of(command: &mut Command) -> Value {
    serde_json::from_str(&stdout_of(command.arg("--json"))).unwrap()
}

fn number(value: &Value) -> f64 {
    value.as_f64().unwrap_or_else(|| panic!("{value} is not a number"))
}

fn list(value: &Value) -> &[Value] {
    value.as_array().unwrap_or_else(|| panic!("{value} is not a list"))
}

/// A data set of the fixtures, such as `cifar-10-batches-bin`. They are unpacked once, into the build folder.
fn unpacked(name: &str) -> Option<PathBuf> {
    static UNPACKED: OnceLock<PathBuf> = OnceLock::new();
    let mut unpack = needs::fixture_script("tools/unpack-data")?;
    let folder = UNPACKED.get_or_init(|| {
        let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("data");
        if !folder.exists() {
            let staged = TempDir::new_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
            stdout_of(unpack.arg(staged.path()));
            fs::rename(staged.keep(), &folder).unwrap();
        }
        folder
    });
    Some(folder.join(name))
}

fn floats(path: &Path) -> Vec<f32> {
    clipscope_formats::read_tensors(&clipscope_store::read(path).unwrap(), None).unwrap()[0].values().to_vec()
}

/// `cpu`, and `gpu` where there is an adapter.
fn devices() -> Vec<&'static str> {
    let probe = Scratch::new().command("clip sample:relu --method max --device gpu").output().unwrap();
    let gpu = (probe.status.code() != Some(2)).then_some("gpu").or_else(needs::skip_without_gpu);
    ["cpu"].into_iter().chain(gpu).collect()
}
