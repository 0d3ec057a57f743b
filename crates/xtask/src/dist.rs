//! `cargo xtask dist`: the static site, and an archive of the binary for this kind of machine.

use std::{
    env::consts::{ARCH, EXE_SUFFIX, OS},
    fs::{self, File},
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result, ensure};
use clipscope_site::Toolchain;
use flate2::{Compression, write::GzEncoder};

use crate::{
    licences::{self, Build, PAGE, notices},
    steps::{cargo, step},
    target_folder, workspace,
};

/// The manual, and the files that it links to.
const BESIDE_THE_BINARY: [&str; 7] = [
    "README.md",
    "CHANGELOG.md",
    "LICENSE",
    "docs",
    "studies",
    "www/data/fashion-mnist/LICENSE.txt",
    "www/fonts/LICENSE.txt",
];

/// Each shell, and the name that it looks for.
const COMPLETIONS: [(&str, &str); 4] = [
    ("bash", "clipscope.bash"),
    ("zsh", "_clipscope"),
    ("fish", "clipscope.fish"),
    ("powershell", "clipscope.ps1"),
];

pub(crate) fn run(site_only: bool, features: Option<&str>) -> Result<()> {
    let folder = target_folder().join("dist");
    // First, since without a wasm32 toolchain the binary's build would only warn, and leave the page out.
    write_site(&Toolchain::get()?, &folder.join("site"))?;
    if !site_only {
        let mut build = cargo();
        build.args(["build", "--locked", "--release", "--package", "clipscope"]);
        step("release build", build.args(features.iter().flat_map(|names| ["--features", names])))?;
        let binary = target_folder().join(format!("release/clipscope{EXE_SUFFIX}"));
        println!("The archive is {}", write_archive(&binary, features, &folder)?.display());
    }
    println!("The site is in {}", folder.join("site").display());
    Ok(())
}

/// Replaces `folder` only once the new site is whole.
pub(crate) fn write_site(toolchain: &Toolchain, folder: &Path) -> Result<()> {
    let staged = folder.with_extension("partial");
    remove_folder(&staged)?;
    let mut files = clipscope_site::bundle(toolchain, &workspace(), &target_folder())?;
    files.insert(licences::FILE.into(), notices(&[PAGE])?.into_bytes().into());
    for (name, bytes) in files {
        let path = staged.join(name);
        fs::create_dir_all(path.parent().unwrap_or(&staged))
            .and_then(|()| fs::write(&path, bytes))
            .with_context(|| format!("cannot write {}", path.display()))?;
    }
    remove_folder(folder)?;
    fs::rename(&staged, folder).with_context(|| format!("cannot write {}", folder.display()))
}

pub(crate) fn write_archive(binary: &Path, features: Option<&str>, folder: &Path) -> Result<PathBuf> {
    let notices = notices(&[Build { package: "clipscope", target: "host-tuple", features }, PAGE])?;
    let name = format!("clipscope-{}-{ARCH}-{OS}", env!("CARGO_PKG_VERSION"));
    let (path, staged) = (folder.join(format!("{name}.tar.gz")), folder.join(format!("{name}.partial")));
    let written =
        pack(binary, &notices, Path::new(&name), &staged).and_then(|()| Ok(fs::rename(&staged, &path)?));
    written.with_context(|| format!("cannot write {}", path.display()))?;
    Ok(path)
}

fn pack(binary: &Path, notices: &str, root: &Path, path: &Path) -> Result<()> {
    let mut archive = tar::Builder::new(GzEncoder::new(File::create(path)?, Compression::default()));
    // Leaves out the builder's user and times.
    archive.mode(tar::HeaderMode::Deterministic);
    archive.append_path_with_name(binary, root.join(format!("clipscope{EXE_SUFFIX}")))?;
    for name in BESIDE_THE_BINARY {
        match workspace().join(name) {
            folder if folder.is_dir() => archive.append_dir_all(root.join(name), folder)?,
            file => archive.append_path_with_name(file, root.join(name))?,
        }
    }
    let mut header = tar::Header::new_gnu();
    header.set_metadata_in_mode(&fs::metadata(workspace().join("LICENSE"))?, tar::HeaderMode::Deterministic);
    let mut append = |name: &str, bytes: &[u8]| {
        header.set_size(bytes.len() as u64);
        archive.append_data(&mut header, root.join(name), bytes)
    };
    append(licences::FILE, notices.as_bytes())?;
    for (shell, name) in COMPLETIONS {
        let output = Command::new(binary).args(["completions", shell]).output()?;
        ensure!(output.status.success(), "`clipscope completions {shell}` failed");
        append(&format!("completions/{name}"), &output.stdout)?;
    }
    Ok(archive.into_inner()?.finish()?.sync_all()?)
}

fn remove_folder(folder: &Path) -> Result<()> {
    if folder.exists() {
        fs::remove_dir_all(folder).with_context(|| format!("cannot remove {}", folder.display()))?;
    }
    Ok(())
}
