//! Embeds `www/` in the binary and, with the `site` feature, the compiled page.

use std::{env, fmt::Write, fs, path::PathBuf};

use anyhow::{Context, Result};
use clipscope_site::{SOURCES, Toolchain, bundle, static_files};

fn main() -> Result<()> {
    let workspace = PathBuf::from(env::var("CARGO_MANIFEST_DIR")?).join("../..");
    let out = PathBuf::from(env::var("OUT_DIR")?);
    let with_page = env::var_os("CARGO_FEATURE_SITE").is_some();
    for source in SOURCES.iter().filter(|&&source| with_page || source == "www") {
        println!("cargo::rerun-if-changed=../../{source}");
    }
    let files = match with_page.then(Toolchain::get) {
        Some(Ok(toolchain)) => {
            // OUT_DIR is TARGET/PROFILE/build/PACKAGE/out. Building under TARGET shares work with `cargo xtask serve`.
            bundle(
                &toolchain,
                &workspace,
                out.ancestors().nth(4).context("OUT_DIR is not in a target folder")?,
            )?
        }
        Some(Err(error)) => {
            println!("cargo::warning=`clipscope serve` will have no page: {error}");
            // A path that never exists makes the next build try again. Cargo watches none in its own git checkouts.
            println!("cargo::rerun-if-changed={}", out.join("missing-toolchain").display());
            static_files(&workspace)?
        }
        None => static_files(&workspace)?,
    };
    let mut table = String::from("&[\n");
    for (nth, (path, bytes)) in files.iter().enumerate() {
        fs::write(out.join(nth.to_string()), bytes)?;
        writeln!(table, "({path:?}, include_bytes!(concat!(env!(\"OUT_DIR\"), \"/{nth}\"))),")?;
    }
    Ok(fs::write(out.join("embedded.rs"), table + "]")?)
}
