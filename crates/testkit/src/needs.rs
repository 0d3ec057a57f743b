//! What a test needs from its machine. A test that cannot run says so, and fails under `--strict`.

use std::{env, fs::OpenOptions, io::Write, path::PathBuf, process::Command, sync::OnceLock};

use crate::files::repository;

/// Declares that the calling test did not run. Returns `None`, for `let ... else`.
pub fn skip<T>(missing: &str, remedy: &str) -> Option<T> {
    let line = format!("{}: needs {missing}. {remedy}\n", std::thread::current().name().unwrap_or("a test"));
    assert!(env::var_os("CLIPSCOPE_STRICT").is_none(), "skipped under --strict: {line}");
    eprint!("skipped {line}");
    if let Some(log) = env::var_os("CLIPSCOPE_SKIP_LOG") {
        OpenOptions::new().create(true).append(true).open(log).unwrap().write_all(line.as_bytes()).unwrap();
    }
    None
}

pub fn skip_without_gpu<T>() -> Option<T> {
    skip("a GPU or a software adapter", "On Debian: apt-get install mesa-vulkan-drivers libvulkan1")
}

/// The folder with the NumPy reference and other people's data.
pub fn fixtures() -> Option<PathBuf> {
    let folder = env::var_os("CLIPSCOPE_FIXTURES").map(PathBuf::from).filter(|folder| folder.is_dir());
    folder.or_else(|| skip("the reference and its data", "Set CLIPSCOPE_FIXTURES to their folder"))
}

/// A command that runs a script of the fixtures folder.
pub fn fixture_script(script: &str) -> Option<Command> {
    python(fixtures()?.join(script))
}

/// A command that runs a script of `tests/peers`.
pub fn peer_script(script: &str) -> Option<Command> {
    python(repository("tests/peers").join(script))
}

/// A command that runs this script, with the packages of `tests/requirements.txt`.
pub fn python(script: PathBuf) -> Option<Command> {
    static HAS_PACKAGES: OnceLock<bool> = OnceLock::new();
    let python = || Command::new(env::var_os("CLIPSCOPE_PYTHON").unwrap_or("python3".into()));
    let imports = || python().args(["-c", "import numpy, onnx, onnxruntime, PIL, safetensors"]).output();
    if !HAS_PACKAGES.get_or_init(|| imports().is_ok_and(|output| output.status.success())) {
        return skip(
            "Python",
            "pip install -r tests/requirements.txt, and set CLIPSCOPE_PYTHON if it is not python3",
        );
    }
    let mut command = python();
    command.arg("-B").arg(script);
    Some(command)
}
