//! `cargo xtask gpu`: the shaders' tests and their rows of the benchmark, in a folder that can be carried to another machine.

use std::{fs, path::PathBuf, process::Command};

use anyhow::{Context, Result, ensure};

use crate::{
    steps::{cargo, step},
    target_folder,
};

const SCRIPT: &str = "#!/bin/sh\nset -e\ncd \"$(dirname \"$0\")\"\n./shaders\n./bench gpu\n";

pub(crate) fn run(only_build: bool) -> Result<()> {
    let folder = target_folder().join("gpu");
    fs::create_dir_all(&folder)?;
    fs::copy(
        built(&["test", "--no-run", "-p", "clipscope-gpu", "--test", "shaders"])?,
        folder.join("shaders"),
    )?;
    fs::copy(built(&["build", "-p", "clipscope-bench"])?, folder.join("bench"))?;
    fs::write(folder.join("run.sh"), SCRIPT)?;
    println!("On any machine of this kind with a GPU: sh {}", folder.join("run.sh").display());
    if only_build {
        Ok(())
    } else {
        step("the GPU's tests and rows", Command::new("sh").arg(folder.join("run.sh")))
    }
}

/// The program that a command of cargo makes.
fn built(arguments: &[&str]) -> Result<PathBuf> {
    let mut command = cargo();
    command.args(arguments).args(["--locked", "--release", "--message-format", "json-render-diagnostics"]);
    let output = command.stderr(std::process::Stdio::inherit()).output().context("cannot start cargo")?;
    ensure!(output.status.success(), "the release build failed");
    let messages =
        serde_json::Deserializer::from_slice(&output.stdout).into_iter::<serde_json::Value>().flatten();
    messages
        .filter_map(|message| Some(message["executable"].as_str()?.into()))
        .last()
        .context("cargo made no program")
}
