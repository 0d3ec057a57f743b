//! `cargo xtask bench`: installs the peers, builds both programs for release, and runs the benchmark.

use std::{ffi::OsString, fs, process::Command};

use anyhow::Result;

use crate::{
    steps::{cargo, step},
    target_folder, workspace,
};

const WEB_PEER: &str = "onnxruntime-web@1.31.1";

pub(crate) fn run(arguments: &[OsString]) -> Result<()> {
    let (peers, release) = (clipscope_site::cache_folder().join("bench"), target_folder().join("release"));
    step(
        "release build",
        cargo().args(["build", "--locked", "--release", "-p", "clipscope", "-p", "clipscope-bench"]),
    )?;
    if !arguments.iter().any(|argument| argument == "--help" || argument == "-h") {
        fs::create_dir_all(&peers)?;
        step("Python's environment", Command::new("python3").args(["-m", "venv"]).arg(peers.join("python")))?;
        let (mut pip, requirements) = (
            Command::new(peers.join("python/bin/pip")),
            workspace().join("tests/peers/bench/requirements.txt"),
        );
        step("peers from PyPI", pip.args(["install", "--quiet", "--requirement"]).arg(requirements))?;
        let quiet = ["--no-audit", "--no-fund", "--ignore-scripts"];
        step(
            "peers from npm",
            Command::new("npm").args(["install", WEB_PEER, "--prefix"]).arg(&peers).args(quiet),
        )?;
        step(
            "npm packages",
            Command::new("npm").current_dir(workspace().join("tests/browser")).arg("ci").args(quiet),
        )?;
    }
    let mut bench = Command::new(release.join("clipscope-bench"));
    step(
        "benchmark",
        bench.arg("--peers").arg(&peers).arg("--clipscope").arg(release.join("clipscope")).args(arguments),
    )
}
