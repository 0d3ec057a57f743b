//! What the sections share: the programs, and the files that both sides read.

use std::{
    fmt, fs,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Result, ensure};
use clipscope_quant::Cpu;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::{Arguments, peer::Peer};

/// Why a section cannot run here.
#[derive(Debug)]
pub(crate) struct Missing(pub(crate) &'static str);

impl fmt::Display for Missing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "it needs {}", self.0)
    }
}

impl std::error::Error for Missing {}

pub(crate) struct Setup {
    pub(crate) rounds: usize,
    pub(crate) adaround_steps: usize,
    pub(crate) clipscope: PathBuf,
    peers: PathBuf,
    models: Vec<String>,
    cifar10: Option<PathBuf>,
    imagenet: Option<PathBuf>,
    imagenet_calibration: Option<PathBuf>,
    zoo: Option<PathBuf>,
    photographs: Option<PathBuf>,
    scratch: TempDir,
}

impl Setup {
    pub(crate) fn new(arguments: &Arguments) -> Result<Self> {
        Ok(Self {
            rounds: arguments.rounds.get(),
            clipscope: arguments.clipscope.clone(),
            models: arguments.models.clone(),
            peers: arguments.peers.clone(),
            cifar10: arguments.cifar10.clone(),
            imagenet: arguments.imagenet.clone(),
            imagenet_calibration: arguments.imagenet_calibration.clone(),
            zoo: arguments.zoo.clone(),
            photographs: arguments.photographs.clone(),
            adaround_steps: arguments.adaround_steps,
            scratch: TempDir::new()?,
        })
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.scratch.path().join(name)
    }

    pub(crate) fn interpreter(&self) -> PathBuf {
        self.peers.join("python/bin/python")
    }

    pub(crate) fn python(&self) -> Result<Peer> {
        Peer::start(&mut self.python_command()?)
    }

    /// With as many threads as Clipscope has.
    pub(crate) fn python_command(&self) -> Result<Command> {
        let folders = std::env::join_paths(["tests/peers", "tests/peers/bench"].map(repository))?;
        let mut python = Command::new(self.interpreter());
        python.args(["-B", "-m", "peer"]).env("PYTHONPATH", folders);
        python.env("OMP_NUM_THREADS", Cpu::Simd.threads().to_string());
        Ok(python)
    }

    pub(crate) fn browser(&self) -> Result<Peer> {
        let mut node = Command::new("node");
        node.arg(repository("tests/browser/bench.js"))
            .arg(self.peers.join("node_modules/onnxruntime-web/dist"));
        Peer::start(node.env("CLIPSCOPE_BIN", &self.clipscope))
    }

    /// Whether a model of the suite was asked for.
    pub(crate) fn includes(&self, model: &str) -> bool {
        self.models.is_empty()
            || self.models.iter().any(|it| model.to_lowercase().contains(&it.to_lowercase()))
    }

    pub(crate) fn cifar10(&self) -> Result<&PathBuf> {
        Ok(self.cifar10.as_ref().ok_or(Missing("--cifar10"))?)
    }

    pub(crate) fn imagenet(&self) -> Result<&PathBuf> {
        Ok(self.imagenet.as_ref().ok_or(Missing("--imagenet"))?)
    }

    /// The images that calibrate, and those that are scored.
    pub(crate) fn imagenet_splits(&self) -> Result<[&PathBuf; 2]> {
        let calibration = self.imagenet_calibration.as_ref().ok_or(Missing("--imagenet-calibration"))?;
        Ok([calibration, self.imagenet()?])
    }

    /// The folder of models that are no classifiers, and that of their photographs.
    pub(crate) fn zoo(&self) -> Result<[&PathBuf; 2]> {
        Ok([
            self.zoo.as_ref().ok_or(Missing("--zoo"))?,
            self.photographs.as_ref().ok_or(Missing("--photographs"))?,
        ])
    }

    /// A folder that a peer fills, once.
    pub(crate) fn prepared(&self, name: &str, request: impl FnOnce(&Path) -> Value) -> Result<PathBuf> {
        let folder = self.path(name);
        if !folder.exists() {
            fs::create_dir(&folder)?;
            self.python()?.ask(&request(&folder))?;
        }
        Ok(folder)
    }

    /// The document that a command prints, when run in this folder.
    pub(crate) fn report(&self, folder: &Path, line: &str) -> Result<Value> {
        let mut command = Command::new(&self.clipscope);
        let output = command
            .current_dir(folder)
            .args(line.split_whitespace())
            .args(["--device", "cpu", "--json"])
            .output()?;
        ensure!(output.status.success(), "clipscope {line}: {}", String::from_utf8_lossy(&output.stderr));
        Ok(serde_json::from_slice(&output.stdout)?)
    }

    /// Asks a peer to run a command in this folder. Its answer is the most bytes that the command held.
    pub(crate) fn watched(&self, folder: &Path, line: &str) -> Value {
        let words: Vec<&str> = line.split_whitespace().chain(["--device", "cpu"]).collect();
        json!(["commands.run", folder, self.clipscope, words])
    }
}

pub(crate) fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").join(path)
}
