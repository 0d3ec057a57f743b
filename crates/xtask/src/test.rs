//! `cargo xtask test`: the lints, the Rust tests, the NEON kernels and the page in Chromium and Firefox.

use std::{
    collections::BTreeSet,
    env, fs,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Result, ensure};
use clipscope_site::Toolchain;

use crate::{
    dist,
    steps::{cargo, step},
    target_folder, workspace,
};

const ARM: &str = "aarch64-unknown-linux-gnu";

/// What could not run, each with the way to get it.
struct Skips {
    strict: bool,
    lines: BTreeSet<String>,
}

impl Skips {
    fn declare(&mut self, line: &str) -> Result<()> {
        ensure!(!self.strict, "skipped under --strict: {line}");
        self.lines.insert(line.to_owned());
        Ok(())
    }
}

pub(crate) fn run(strict: bool, full: bool) -> Result<()> {
    let mut skips = Skips { strict, lines: BTreeSet::new() };
    let toolchain = Toolchain::get()?;
    step("rustfmt", cargo().args(["fmt", "--all", "--check"]))?;
    step(
        "clippy",
        cargo().args(["clippy", "--locked", "--workspace", "--all-targets", "--", "-D", "warnings"]),
    )?;
    let mpi = mpi_feature(&mut skips)?;
    if !mpi.is_empty() {
        let clippy = ["clippy", "--locked", "--workspace", "--all-targets"];
        step("clippy with MPI", cargo().args(clippy).args(mpi).args(["--", "-D", "warnings"]))?;
    }
    let mut wasm_clippy = toolchain.cargo("clippy", &workspace(), &target_folder());
    step("clippy for wasm32", wasm_clippy.args(["--all-targets", "--", "-D", "warnings"]))?;
    python_lints(&mut skips)?;
    rust_tests(&mut skips, mpi, full)?;
    neon_tests(&mut skips)?;
    browser_tests(&mut skips, &toolchain, full)?;
    if full {
        gpu_training_tests(&mut skips)?;
    }

    println!("\nEverything that ran passed.");
    for line in &skips.lines {
        println!("Skipped {line}");
    }
    Ok(())
}

fn python_lints(skips: &mut Skips) -> Result<()> {
    let ruff = |arguments: &[&str]| {
        let mut command = Command::new(env::var_os("CLIPSCOPE_PYTHON").unwrap_or("python3".into()));
        command.current_dir(workspace()).args(["-m", "ruff"]).args(arguments).env("RUFF_NO_CACHE", "true");
        command
    };
    if !ruff(&["--version"]).output().is_ok_and(|output| output.status.success()) {
        return skips.declare("the Python lints: need `pip install -r tests/requirements.txt`");
    }
    step("Python lints", &mut ruff(&["check", "tests/peers"]))?;
    step("Python formatting", &mut ruff(&["format", "--check", "tests/peers"]))
}

/// The arguments that turn it on, where it can be built and run.
fn mpi_feature(skips: &mut Skips) -> Result<&'static [&'static str]> {
    let libraries = Command::new("ldconfig").arg("-p").output().map(|output| output.stdout);
    let has_clang = libraries.map_or(true, |list| String::from_utf8_lossy(&list).contains("libclang"));
    if find("mpirun").and(find("mpicc")).is_some() && (has_clang || env::var_os("LIBCLANG_PATH").is_some()) {
        return Ok(&["--features", "clipscope/mpi"]);
    }
    skips.declare(
        "the MPI tests: need Open MPI. On Debian: apt-get install libopenmpi-dev openmpi-bin libclang-dev",
    )?;
    Ok(&[])
}

fn rust_tests(skips: &mut Skips, features: &[&str], full: bool) -> Result<()> {
    let ignored: &[&str] = if full { &["--", "--include-ignored"] } else { &[] };
    cargo_test("Rust tests", &[&["--workspace"], features, ignored].concat(), skips)
}

/// Last, because it leaves a binary without the page.
fn gpu_training_tests(skips: &mut Skips) -> Result<()> {
    let build =
        ["-p", "clipscope", "-p", "clipscope-train", "--no-default-features", "--features", "train-gpu"];
    step(
        "clippy for train-gpu",
        cargo().args(["clippy", "--locked", "--all-targets"]).args(build).args(["--", "-D", "warnings"]),
    )?;
    cargo_test("training on a GPU", &[&build[..], &["--", "gpu"]].concat(), skips)
}

fn cargo_test(name: &str, arguments: &[&str], skips: &mut Skips) -> Result<()> {
    let log = target_folder().join("skipped.txt");
    fs::write(&log, "")?;
    let mut tests = cargo();
    tests.args(["test", "--locked", "--no-fail-fast"]).args(arguments).env("CLIPSCOPE_SKIP_LOG", &log);
    if skips.strict {
        tests.env("CLIPSCOPE_STRICT", "1");
    }
    // Tests run in their packages' folders.
    if let Some(fixtures) = env::var_os("CLIPSCOPE_FIXTURES") {
        tests.env("CLIPSCOPE_FIXTURES", std::path::absolute(fixtures)?);
    }
    step(name, &mut tests)?;
    fs::read_to_string(log)?.lines().try_for_each(|line| skips.declare(line))
}

/// On an Arm machine the Rust tests have run the NEON kernels already.
fn neon_tests(skips: &mut Skips) -> Result<()> {
    if cfg!(target_arch = "aarch64") {
        return Ok(());
    }
    let library = Command::new("rustc").args(["--print", "target-libdir", "--target", ARM]).output()?;
    let has_library = Path::new(String::from_utf8_lossy(&library.stdout).trim()).is_dir();
    let (Some(linker), Some(_), true) = (find("aarch64-linux-gnu-gcc"), find("qemu-aarch64"), has_library)
    else {
        // Not required by --strict: where rustup cannot add the target, no package can stand in for it.
        skips.lines.insert(format!(
            "the NEON kernels: need `rustup target add {ARM}`, gcc-aarch64-linux-gnu and qemu-user"
        ));
        return Ok(());
    };
    let mut tests = cargo();
    tests.args([
        "test",
        "--locked",
        "--tests",
        "--target",
        ARM,
        "-p",
        "clipscope-quant",
        "-p",
        "clipscope-model",
    ]);
    tests.env("CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER", linker);
    tests.env("CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_RUNNER", "qemu-aarch64 -L /usr/aarch64-linux-gnu");
    step("NEON kernels, emulated", &mut tests)
}

fn browser_tests(skips: &mut Skips, toolchain: &Toolchain, full: bool) -> Result<()> {
    let Some(npm) = find("npm") else {
        return skips
            .declare("the JavaScript lints and the browser tests: need Node.js 20 or later, with npm");
    };
    let npm = |arguments: &[&str]| {
        let mut command = Command::new(&npm);
        command.current_dir(workspace().join("tests/browser")).args(arguments);
        command
    };
    step("npm packages", &mut npm(&["ci", "--no-audit", "--no-fund"]))?;
    step("JavaScript lints and types", &mut npm(&["run", "lint"]))?;

    let Some(chromium) =
        find_browser("CLIPSCOPE_CHROMIUM", &["chromium", "chromium-browser", "google-chrome"])
    else {
        return skips
            .declare("the browser tests: need Chromium on the PATH, or its path in CLIPSCOPE_CHROMIUM");
    };
    let mut tests = npm(&["test"]);
    tests.envs(full.then_some(("CLIPSCOPE_FULL", "1")));
    if let Some(firefox) = find_browser("CLIPSCOPE_FIREFOX", &["firefox", "firefox-esr"]) {
        tests.env("CLIPSCOPE_FIREFOX", firefox);
    } else {
        skips.declare("the Firefox tests: need Firefox on the PATH, or its path in CLIPSCOPE_FIREFOX")?;
    }
    // The Rust tests have built this binary, with the page inside it.
    let binary = target_folder().join("debug").join(format!("clipscope{}", env::consts::EXE_SUFFIX));
    let packed = target_folder().join("tmp/dist");
    dist::write_site(toolchain, &packed.join("site"))?;
    tests
        .env("CLIPSCOPE_SITE", packed.join("site"))
        .env("CLIPSCOPE_ARCHIVE", dist::write_archive(&binary, None, &packed)?);
    if let Some(fixtures) = env::var_os("CLIPSCOPE_FIXTURES") {
        // The Rust tests have unpacked the data too.
        tests
            .env("CLIPSCOPE_FIXTURES", std::path::absolute(fixtures)?)
            .env("CLIPSCOPE_DATA", target_folder().join("tmp/data"));
    }
    let log = target_folder().join("skipped.txt");
    fs::write(&log, "")?;
    tests.env("CLIPSCOPE_CHROMIUM", chromium).env("CLIPSCOPE_BIN", binary).env("CLIPSCOPE_SKIP_LOG", &log);
    step("browser tests", &mut tests)?;
    // Not required by --strict: whether Firefox offers a WebGPU adapter depends on its build.
    skips.lines.extend(fs::read_to_string(log)?.lines().map(str::to_owned));
    Ok(())
}

fn find_browser(variable: &str, programs: &[&str]) -> Option<PathBuf> {
    env::var_os(variable).map(PathBuf::from).or_else(|| programs.iter().copied().find_map(find))
}

fn find(program: &str) -> Option<PathBuf> {
    let endings: &[&str] = if cfg!(windows) { &[".exe", ".cmd"] } else { &[""] };
    let folders: Vec<PathBuf> = env::split_paths(&env::var_os("PATH")?).collect();
    let mut paths = folders
        .iter()
        .flat_map(|folder| endings.iter().map(|ending| folder.join(format!("{program}{ending}"))));
    paths.find(|path| path.is_file())
}
