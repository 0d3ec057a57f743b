//! Where results go, and which files they may replace.

use std::{
    fs,
    io::Read,
    path::{Component, Path, PathBuf},
};

use anyhow::{Result, bail};
use clap::Args;
use clipscope_experiment::{Document, Report};
use clipscope_formats::{
    C_SIGNATURE, Checkpoint, Dataset, File, Images, NO_LABELS, is_class_list, read_model,
};
use clipscope_model::shell_word;
use clipscope_web::html_report;

use crate::print;

const HEAD_BYTES: usize = 256;

#[derive(Args)]
#[command(next_help_heading = "Output")]
pub(crate) struct Output {
    /// Print the experiment document, and nothing else.
    #[arg(long)]
    json: bool,
    /// Save the experiment document. For a quantized model, a name that ends in .html gives a page with its charts.
    #[arg(long, value_name = "FILE")]
    report: Option<PathBuf>,
    /// Let an output replace a file that is not an earlier output of its kind. No input is ever replaced.
    #[arg(long)]
    pub(crate) overwrite: bool,
}

/// What an output is. Its first bytes tell that this program wrote it.
#[derive(Clone, Copy)]
pub(crate) enum Kind {
    /// An experiment document, with the value of its `kind` key.
    Report(&'static str),
    Export,
    Preview,
    /// A CSV file, which is known by these columns.
    #[cfg(feature = "train")]
    Table(&'static [&'static str]),
}

impl Kind {
    fn flag(self) -> &'static str {
        match self {
            Self::Report(_) => "--report",
            Self::Export => "--out",
            Self::Preview => "--preview",
            #[cfg(feature = "train")]
            Self::Table(_) => "--csv",
        }
    }

    /// Whether the file is an earlier output of this kind. An empty one has nothing to lose.
    fn wrote(self, path: &Path) -> bool {
        let mut head = Vec::new();
        let read = fs::File::open(path).and_then(|file| file.take(HEAD_BYTES as u64).read_to_end(&mut head));
        let text: String = String::from_utf8_lossy(&head).split_whitespace().collect();
        let is_own = match self {
            Self::Report(_) if is_html(path) => head.starts_with(html_report::SIGNATURE.as_bytes()),
            Self::Report(kind) => {
                text.contains(Document::FORMAT) && text.contains(&format!("\"kind\":\"{kind}\""))
            }
            Self::Export => {
                head.get(2..).is_some_and(|rest| rest.starts_with(b"\x12\x09clipscope"))
                    || head.starts_with(C_SIGNATURE.as_bytes())
                    || (head.get(4..8) == Some(b"TFL3") && text.contains("clipscope"))
            }
            Self::Preview => text.contains("tEXtSoftware\0clipscope"),
            #[cfg(feature = "train")]
            Self::Table(columns) => (columns.join(",") + "\n").bytes().take(HEAD_BYTES).eq(head
                .split_inclusive(|&byte| byte == b'\n')
                .take(1)
                .flatten()
                .copied()),
        };
        let is_protected = fs::metadata(path).is_ok_and(|found| found.permissions().readonly());
        read.is_ok() && !is_protected && (head.is_empty() || (is_own && !belongs_to_a_run(path)))
    }
}

impl Output {
    /// Refuses the report, or any other file to write, that could not be saved or would cost the user a file,
    /// before any work is done. `inputs` are files and folders.
    pub(crate) fn check(
        &self,
        kind: &'static str,
        inputs: &[&Path],
        others: &[(Kind, &Option<PathBuf>)],
    ) -> Result<()> {
        if let Some(path) = self.report.as_ref().filter(|path| is_html(path) && kind != "quantize") {
            bail!(
                "{}: only a model that `quantize` runs on data has a report in HTML. Give --report a name that ends in .json, and drop that on the page",
                path.display()
            );
        }
        let mut taken = Vec::new();
        for &(kind, path) in [(Kind::Report(kind), &self.report)].iter().chain(others) {
            let Some(path) = path else { continue };
            let (own, flag, name) = (resolved(path), kind.flag(), path.display());
            let is_foreign = path.is_file() && !kind.wrote(path);
            // Which files of a folder are read is known only later, so all but earlier outputs count.
            let is_input = |input: &&Path| {
                own == resolved(input)
                    || (is_foreign
                        && (is_in(path, input) || is_companion(&own, input) || is_listed(path, input)))
            };
            if inputs.iter().any(is_input) {
                bail!("{name}: it would replace the input. Give {flag} another name");
            }
            if taken.contains(&own) {
                bail!("{name}: it would replace another output. Give {flag} another name");
            }
            if is_foreign && !self.overwrite {
                bail!(
                    "{name}: it exists, and is no earlier output of {flag}. Give {flag} another name, or add --overwrite"
                );
            }
            clipscope_store::check_writable(path)?;
            taken.push(own);
        }
        Ok(())
    }

    /// The same without its report, if that is this file, which the command writes in any case.
    #[cfg(feature = "train")]
    pub(crate) fn except_to(&self, path: &Path) -> Self {
        Self { report: self.report.clone().filter(|report| resolved(report) != resolved(path)), ..*self }
    }

    /// Saves the report to its file, and prints nothing.
    #[cfg(feature = "train")]
    pub(crate) fn save(&self, report: Report) -> Result<()> {
        let Some(path) = self.report.as_ref().filter(|path| path.is_file() || !path.exists()) else {
            return Ok(());
        };
        Ok(clipscope_store::write(path, Document::new(report).to_json().as_bytes())?)
    }

    /// Tries both outputs, so that the failure of one does not lose the result.
    pub(crate) fn emit(&self, table: &str, report: Report) -> Result<()> {
        let html = match (&report, &self.report) {
            (Report::Quantize(report), Some(path)) if is_html(path) => {
                Some(html_report::html(report, Some(&command_line())))
            }
            _ => None,
        };
        let json = Document::new(report).to_json();
        let text = html.as_ref().unwrap_or(&json);
        let saved =
            self.report.as_ref().map(|path| clipscope_store::write(path, text.as_bytes())).transpose();
        print::to_stdout(&if self.json { json } else { print::harmless(table) })?;
        Ok(saved.map(drop)?)
    }
}

fn is_html(path: &Path) -> bool {
    path.extension()
        .is_some_and(|ending| ["html", "htm"].iter().any(|known| ending.eq_ignore_ascii_case(known)))
}

/// What this process was asked, as a shell takes it.
fn command_line() -> String {
    let words = std::env::args_os().skip(1).map(|word| format!(" {}", shell_word(&word.to_string_lossy())));
    words.fold("clipscope".to_owned(), |line, word| line + &word)
}

/// The absolute path with its links followed, even if the file itself does not exist yet.
pub(crate) fn resolved(path: &Path) -> PathBuf {
    let absolute = std::path::absolute(path).unwrap_or(path.to_owned());
    let in_real_folder = || Some(absolute.parent()?.canonicalize().ok()?.join(absolute.file_name()?));
    path.canonicalize().ok().or_else(in_real_folder).unwrap_or(absolute)
}

/// Whether the path or its target is in the folder. Both count, since a data set may be put together from links.
fn is_in(path: &Path, folder: &Path) -> bool {
    let (folder, named) = (resolved(folder), std::path::absolute(path).unwrap_or_default());
    let is_direct = !named.components().any(|part| part == Component::ParentDir);
    resolved(path).starts_with(&folder)
        || (is_direct && named.ancestors().skip(1).any(|above| resolved(above) == folder))
}

/// Whether it is an image that this table of labels names, or could be the list of its classes.
fn is_listed(path: &Path, table: &Path) -> bool {
    let names_it = |data: Dataset| {
        let is_here = |images: &Images| {
            (0..images.count()).any(|index| resolved(Path::new(images.file_name(index))) == resolved(path))
        };
        is_here(&data.test) || data.train.as_ref().is_some_and(is_here)
    };
    clipscope_store::folder_of_table(table).is_some_and(|folder| is_in(path, folder))
        && (is_class_list(&File::new(path.display().to_string(), []))
            || clipscope_store::open_dataset_with(table, Some(NO_LABELS)).is_ok_and(names_it))
}

/// Whether reading this model reads the file too, as its external data or its config.
fn is_companion(path: &Path, model: &Path) -> bool {
    let Some(file) = model.is_file().then(|| clipscope_store::read(model).ok()).flatten() else {
        return false;
    };
    read_model(&file, None).ok();
    file.companions().iter().any(|name| resolved(Path::new(name)) == path)
}

/// Whether the file is a run's or a study's own record, which no single command can make again.
fn belongs_to_a_run(path: &Path) -> bool {
    let has_checkpoint = |folder: &Path| folder.join(Checkpoint::FILE_NAME).exists();
    let folder = resolved(path).with_file_name("");
    let mut below = fs::read_dir(&folder).into_iter().flatten().flatten();
    path.ends_with("experiment.json")
        && (has_checkpoint(&folder) || below.any(|entry| has_checkpoint(&entry.path())))
}
