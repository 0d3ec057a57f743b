//! The notices that the licences of the crates in a binary ask to travel with it.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

use crate::steps::cargo;

pub(crate) const FILE: &str = "THIRD-PARTY.txt";
const NOTICE_NAMES: [&str; 5] = ["LICENSE", "LICENCE", "COPYING", "COPYRIGHT", "NOTICE"];

#[derive(Deserialize)]
struct Metadata {
    packages: Vec<Package>,
}

#[derive(Deserialize)]
struct Package {
    name: String,
    version: String,
    license: Option<String>,
    repository: Option<String>,
    /// `None` for the workspace's own.
    source: Option<String>,
    manifest_path: PathBuf,
}

/// Of one build of one of the workspace's packages.
pub(crate) struct Build<'a> {
    pub(crate) package: &'a str,
    pub(crate) target: &'a str,
    pub(crate) features: Option<&'a str>,
}

pub(crate) const PAGE: Build =
    Build { package: "clipscope-web", target: "wasm32-unknown-unknown", features: None };

/// Each crate with its licence, and then each distinct text once.
pub(crate) fn notices(builds: &[Build]) -> Result<String> {
    let mut crates = BTreeSet::new();
    let mut texts = BTreeMap::<String, BTreeSet<String>>::new();
    for build in builds {
        for Package { name, version, license, repository, manifest_path, .. } in build.dependencies()? {
            let line = [name.clone(), version, license.unwrap_or_default(), repository.unwrap_or_default()];
            crates.insert(line.join("  ") + "\n");
            for text in notice_files(&manifest_path.with_file_name(""))? {
                texts.entry(text).or_default().insert(name.clone());
            }
        }
    }
    let sections = texts.into_iter().map(|(text, names)| {
        format!("\n{}\nOf {}:\n\n{text}\n", "=".repeat(80), Vec::from_iter(names).join(", "))
    });
    let heading = "Clipscope is built with these crates. The licence files that they carry follow.\n\n";
    Ok([heading.to_owned()].into_iter().chain(crates).chain(sections).collect())
}

impl Build<'_> {
    fn dependencies(&self) -> Result<Vec<Package>> {
        let features = self.features.iter().flat_map(|names| ["--features", names]);
        // Only `tree` resolves features for one package, and only `metadata` says where a crate is.
        let tree = ["tree", "--edges", "normal", "--prefix", "none", "--package", self.package];
        let tree = output(cargo().args(tree).args(["--target", self.target]).args(features.clone()))?;
        let metadata = ["metadata", "--format-version", "1", "--filter-platform", self.target];
        let Metadata { mut packages } =
            serde_json::from_str(&output(cargo().args(metadata).args(features))?)?;
        packages.retain(|it| {
            let name = format!("{} v{}", it.name, it.version);
            it.source.is_some() && tree.lines().any(|line| line.split(" (").next() == Some(&name))
        });
        Ok(packages)
    }
}

fn output(command: &mut Command) -> Result<String> {
    let output = command.arg("--locked").stderr(Stdio::inherit()).output()?;
    ensure!(output.status.success(), "cargo could not list the crates for {FILE}");
    Ok(String::from_utf8(output.stdout)?)
}

fn notice_files(folder: &Path) -> Result<Vec<String>> {
    let mut texts = Vec::new();
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        let name = path.file_name().unwrap_or_default().to_string_lossy().to_uppercase();
        if path.is_file() && NOTICE_NAMES.iter().any(|start| name.starts_with(start)) {
            let bytes = fs::read(&path).with_context(|| format!("cannot read {}", path.display()))?;
            texts.push(String::from_utf8_lossy(&bytes).replace('\r', "").trim().to_owned());
        }
    }
    Ok(texts)
}
