//! From the workspace to the site's files.

use std::{fs, io, path::Path};

use anyhow::{Context, Result, ensure};
use wasm_bindgen_cli_support::Bindgen;

use crate::{Files, Toolchain, split::split, toolchain::TARGET};

/// What the site is built from, relative to the workspace.
pub const SOURCES: [&str; 14] = [
    "Cargo.lock",
    "Cargo.toml",
    "index.html",
    "www",
    "shaders",
    "crates/quant",
    "crates/model",
    "crates/rounding",
    "crates/float",
    "crates/gpu",
    "crates/formats",
    "crates/experiment",
    "crates/engine",
    "crates/web",
];

/// The files of `www/`: styles, scripts, and the built-in models and data.
pub fn static_files(workspace: &Path) -> Result<Files> {
    let mut files = Files::new();
    add_folder(&mut files, &workspace.join("www"), "")?;
    Ok(files)
}

/// Compiles the page and its worker under `target_folder`, and returns the whole site.
pub fn bundle(toolchain: &Toolchain, workspace: &Path, target_folder: &Path) -> Result<Files> {
    let mut build = toolchain.cargo("build", workspace, target_folder);
    let status = build
        .args(["--profile", "site", "--bins"])
        .stdout(io::stderr())
        .status()
        .context("cannot run cargo")?;
    ensure!(status.success(), "the page did not compile");

    // A folder for each process: `cargo xtask serve` and a build of the binary may overlap.
    let bound = target_folder.join(format!("site/bound-{}", std::process::id()));
    for (name, loader) in [("page", Some("inTheBackground")), ("worker", Some("atOnce")), ("float", None)] {
        let module = target_folder.join("site").join(TARGET).join("site").join(name).with_extension("wasm");
        let module = fs::read(&module).with_context(|| format!("cannot read {}", module.display()))?;
        let module = match loader {
            Some(loader) => split(&module, name, loader, &bound)?,
            None => module,
        };
        let mut bindgen = Bindgen::new();
        bindgen.input_bytes(name, module).web(true)?.typescript(false).omit_default_module_path(false);
        bindgen.keep_lld_exports(true).demangle(false);
        bindgen.remove_name_section(true).remove_producers_section(true).generate(&bound)?;
    }
    let mut files = static_files(workspace)?;
    add_folder(&mut files, &bound, "wasm/")?;
    fs::remove_dir_all(&bound)?;
    files.insert("index.html".into(), fs::read(workspace.join("index.html"))?.into());
    Ok(files)
}

fn add_folder(files: &mut Files, folder: &Path, prefix: &str) -> Result<()> {
    for entry in fs::read_dir(folder).with_context(|| format!("cannot read {}", folder.display()))? {
        let path = entry?.path();
        let name = format!("{prefix}{}", path.file_name().unwrap_or_default().to_string_lossy());
        if path.is_dir() {
            add_folder(files, &path, &format!("{name}/"))?;
        } else {
            files.insert(
                name,
                fs::read(&path).with_context(|| format!("cannot read {}", path.display()))?.into(),
            );
        }
    }
    Ok(())
}
