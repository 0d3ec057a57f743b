//! Development commands: `cargo xtask serve`, `test`, `dist`, `bench` and `gpu`.

mod bench;
mod dist;
mod gpu;
mod licences;
mod steps;
mod test;

use std::{
    env,
    ffi::OsString,
    net::Ipv4Addr,
    path::{Path, PathBuf},
};

use anyhow::Result;
use clap::Parser;
use clipscope_site::Toolchain;

#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Build the page and serve it on this machine.
    Serve {
        /// [default: 8080, or any free port if that is taken]
        #[arg(long)]
        port: Option<u16>,
    },
    /// Run the lints and every test that this machine can, and list the ones that it cannot.
    Test {
        /// Fail where a test would be skipped.
        #[arg(long)]
        strict: bool,
        /// Also run the tests that need PyTorch, and models from Hugging Face.
        #[arg(long)]
        full: bool,
    },
    /// Write the static site, and an archive of the binary, into target/dist.
    Dist {
        /// Write only the site.
        #[arg(long)]
        site_only: bool,
        /// More features for the binary, with commas between: train-gpu, mpi.
        #[arg(long, conflicts_with = "site_only")]
        features: Option<String>,
    },
    /// Time Clipscope and its peers in turn. They are installed from PyPI and npm, into the cache folder.
    #[command(disable_help_flag = true)]
    Bench {
        #[arg(allow_hyphen_values = true)]
        arguments: Vec<OsString>,
    },
    /// Test and time the shaders, from a folder in target/gpu that can be carried to a machine with a GPU.
    Gpu {
        /// Write the folder, and run nothing.
        #[arg(long)]
        only_build: bool,
    },
}

fn workspace() -> PathBuf {
    // Read when run, since checkouts that share a target folder also share this binary.
    let package = env::var_os("CARGO_MANIFEST_DIR").unwrap_or(env!("CARGO_MANIFEST_DIR").into());
    Path::new(&package).ancestors().nth(2).unwrap_or(Path::new(".")).to_owned()
}

fn target_folder() -> PathBuf {
    workspace().join(env::var_os("CARGO_TARGET_DIR").unwrap_or("target".into()))
}

fn main() -> Result<()> {
    match Task::parse() {
        Task::Serve { port } => {
            let files = clipscope_site::bundle(&Toolchain::get()?, &workspace(), &target_folder())?;
            clipscope_site::serve(files, Ipv4Addr::LOCALHOST.into(), port)
        }
        Task::Test { strict, full } => test::run(strict, full),
        Task::Dist { site_only, features } => dist::run(site_only, features.as_deref()),
        Task::Gpu { only_build } => gpu::run(only_build),
        Task::Bench { arguments } => bench::run(&arguments),
    }
}
