//! Ordinary, untidy inputs: each gives the right figure, or a question whose answer does.
//! The fixtures' `tools/make-cases` writes them, from the first 300 test images of Fashion-MNIST.

mod files;
mod inputs;
mod labels;
#[cfg(feature = "train")]
mod runs;

use crate::*;

/// Right answers among the 240 that are scored, which depend on the order that the images are in.
const IN_FOLDERS: f64 = 221.0 / 240.0;
const IN_A_TABLE: f64 = 218.0 / 240.0;
const IN_AN_ARRAY: f64 = 219.0 / 240.0;

/// A scratch folder with these of the cases, which have spaces between. They are made once, in the build folder.
fn cases(names: &str) -> Option<Scratch> {
    static MADE: OnceLock<PathBuf> = OnceLock::new();
    let mut make = needs::fixture_script("tools/make-cases")?;
    if !Command::new("dpkg")
        .args(["-L", "dataset-fashion-mnist"])
        .output()
        .is_ok_and(|it| it.status.success())
    {
        return needs::skip("all of Fashion-MNIST", "On Debian: apt-get install dataset-fashion-mnist");
    }
    let folder = MADE.get_or_init(|| {
        let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("cases");
        fs::remove_dir_all(&folder).ok();
        stdout_of(make.arg(&folder));
        folder
    });
    let scratch = Scratch::new();
    for name in names.split(' ') {
        scratch.copy(&folder.join(name), name);
    }
    Some(scratch)
}

impl Scratch {
    fn float_accuracy(&self, flags: &str) -> f64 {
        number(&self.json(&format!("quantize --device cpu {flags}"))["float_accuracy"])
    }

    fn notes(&self, flags: &str) -> String {
        self.json(&format!("quantize --device cpu {flags}"))["notes"].to_string()
    }

    /// Every file below the folder, with its bytes.
    fn contents(&self) -> Vec<(PathBuf, Vec<u8>)> {
        let (mut pending, mut files) = (vec![self.path("")], Vec::new());
        while let Some(path) = pending.pop() {
            match fs::read_dir(&path) {
                Ok(entries) => pending.extend(entries.map(|entry| entry.unwrap().path())),
                Err(_) => files.push((path.clone(), fs::read(path).unwrap())),
            }
        }
        files.sort();
        files
    }

    /// The message of a command that must stop, name all of these, and leave every file as it was.
    fn asks(&self, line: &str, parts: &[&str]) -> String {
        let (before, message) = (self.contents(), self.refusal(line));
        assert!(parts.iter().all(|part| message.contains(part)), "{line}: {message}");
        assert!(self.contents() == before, "{line} changed a file");
        message
    }

    fn rename(&self, from: &str, to: &str) -> &Self {
        fs::rename(self.path(from), self.path(to)).unwrap();
        self
    }

    fn text_of(&self, name: &str) -> String {
        String::from_utf8(self.read(name)).unwrap()
    }
}
