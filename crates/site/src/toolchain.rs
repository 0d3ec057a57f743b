//! Finding or installing a Rust that compiles to wasm32.

use std::{
    env,
    ffi::OsString,
    fs, io,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result, bail};

use crate::cache_folder;

/// Leptos's erased components make the page smaller. A link that optimizes for size vectorizes no loop, not even the
/// kernels', so that pass is asked for by name.
const FLAGS: &str = "-Ctarget-feature=+simd128\x1f--cfg=erase_components\x1f\
    -Cpasses=loop-vectorize instcombine<no-verify-fixpoint> simplifycfg";
pub(crate) const TARGET: &str = "wasm32-unknown-unknown";
/// conda-forge has no wasm32 library for some Rust versions. It has for this one.
const CONDA_RUST: &str = "1.96";

pub struct Toolchain {
    /// The folder of conda-forge's programs; `None` for the user's own Rust.
    bin: Option<PathBuf>,
}

impl Toolchain {
    /// The user's Rust if it has the target or rustup can add it, and otherwise conda-forge's, in the cache folder.
    pub fn get() -> Result<Self> {
        let own = Self { bin: None };
        let prefix = cache_folder().join(format!("rust-{CONDA_RUST}"));
        let conda = Self { bin: Some(prefix.join(if cfg!(windows) { "Library/bin" } else { "bin" })) };
        // Written last, so that an interrupted install is done again.
        let installed = prefix.join("installed");
        if own.has_target() {
            return Ok(own);
        }
        if installed.exists() && conda.has_target() {
            return Ok(conda);
        }
        eprintln!("Adding the {TARGET} target");
        if succeeds(Command::new("rustup").args(["target", "add", TARGET])) && own.has_target() {
            return Ok(own);
        }
        eprintln!(
            "rustup could not add it; installing Rust {CONDA_RUST} from conda-forge into {}",
            prefix.display()
        );
        if ["micromamba", "mamba", "conda"].iter().any(|installer| conda_create(installer, &prefix))
            && conda.has_target()
        {
            fs::write(&installed, "").with_context(|| format!("cannot write {}", installed.display()))?;
            return Ok(conda);
        }
        bail!(
            "no Rust here compiles to {TARGET}. Run `rustup target add {TARGET}`, or install micromamba, and try again"
        )
    }

    /// `cargo SUBCOMMAND` for the page's package, free of the settings of any build that it runs inside.
    pub fn cargo(&self, subcommand: &str, workspace: &Path, target_folder: &Path) -> Command {
        let mut cargo = self.program("cargo");
        cargo.current_dir(workspace).args([
            subcommand,
            "--locked",
            "--package",
            "clipscope-web",
            "--target",
            TARGET,
        ]);
        cargo.arg("--target-dir").arg(target_folder.join("site"));
        for inherited in ["RUSTC_WORKSPACE_WRAPPER", "CLIPPY_ARGS", "RUSTFLAGS", "CARGO_BUILD_BUILD_DIR"] {
            cargo.env_remove(inherited);
        }
        // Panic messages would otherwise publish the builder's home folder.
        let home = env::home_dir().map(|home| format!("\x1f--remap-path-prefix={}=~", home.display()));
        cargo.env("CARGO_ENCODED_RUSTFLAGS", format!("{FLAGS}{}", home.unwrap_or_default()));
        cargo
    }

    fn program(&self, name: &str) -> Command {
        let Some(bin) = &self.bin else {
            return Command::new(env::var_os(name.to_uppercase()).unwrap_or(name.into()));
        };
        let mut command = Command::new(bin.join(name));
        let path = env::var_os("PATH").unwrap_or_default();
        let path: OsString =
            env::join_paths([bin.clone()].into_iter().chain(env::split_paths(&path))).unwrap_or(path);
        command.env("PATH", path).env("RUSTC", bin.join("rustc")).env("CARGO", bin.join("cargo"));
        // An outer cargo points this at its own compiler's libraries.
        command.env_remove("LD_LIBRARY_PATH");
        // Build scripts link with the system's compiler: conda's own expects an activated environment.
        if cfg!(target_os = "linux") {
            command.env(
                format!("CARGO_TARGET_{}_UNKNOWN_LINUX_GNU_LINKER", env::consts::ARCH.to_uppercase()),
                "cc",
            );
        }
        command
    }

    fn has_target(&self) -> bool {
        let output = self.program("rustc").args(["--print", "target-libdir", "--target", TARGET]).output();
        output.is_ok_and(|output| Path::new(String::from_utf8_lossy(&output.stdout).trim()).is_dir())
    }
}

fn conda_create(installer: &str, prefix: &Path) -> bool {
    let mut create = Command::new(installer);
    create
        .args(["create", "--yes", "--quiet", "--override-channels", "--channel", "conda-forge", "--prefix"])
        .arg(prefix);
    succeeds(create.args([format!("rust={CONDA_RUST}"), format!("rust-std-{TARGET}={CONDA_RUST}")]))
}

/// A build script's standard output belongs to cargo, so the command's goes to standard error.
fn succeeds(command: &mut Command) -> bool {
    command.stdout(io::stderr()).status().is_ok_and(|status| status.success())
}
