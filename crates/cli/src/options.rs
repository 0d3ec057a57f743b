//! Flags that `clip` and `quantize` share.

use std::{
    fs,
    io::{self, ErrorKind, Write},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail};
use clap::Args;
use clipscope_experiment::{DeviceChoice, Document, Report};
use clipscope_quant::{Bits, GridKind, Method};

use crate::print;

#[derive(Args)]
pub(crate) struct Quantization {
    /// The width of the codes, from 2 to 8.
    #[arg(long, default_value = "8", value_name = "N")]
    pub(crate) bits: Bits,
    /// max, octav, sweep, percentile:P, sigma:K or entropy.
    #[arg(long, default_value = "octav")]
    pub(crate) method: Method,
    /// standard puts the clip on the highest code; paper puts it one step above.
    #[arg(long, default_value = "standard")]
    pub(crate) grid: GridKind,
    /// auto, cpu or gpu. gpu accepts a software adapter, and fails rather than fall back.
    #[arg(long, default_value = "auto")]
    pub(crate) device: DeviceChoice,
}

#[derive(Args)]
#[command(next_help_heading = "Output")]
pub(crate) struct Output {
    /// Print the experiment document, and nothing else.
    #[arg(long)]
    json: bool,
    /// Save the experiment document.
    #[arg(long, value_name = "FILE")]
    report: Option<PathBuf>,
}

impl Output {
    /// Refuses the report, or any other file to write, that could not be saved or would replace another,
    /// before any work is done. Each of the `others` comes with its flag.
    pub(crate) fn check(&self, inputs: &[&Path], others: &[(&str, &Option<PathBuf>)]) -> Result<()> {
        let resolved = |path: &Path| fs::canonicalize(path).or_else(|_| std::path::absolute(path)).ok();
        let mut taken: Vec<_> = inputs.iter().map(|input| ("the input", resolved(input))).collect();
        for (flag, path) in [("--report", &self.report)].iter().chain(others) {
            let Some(path) = path else { continue };
            if let Some((owner, _)) =
                taken.iter().find(|other| other.1.is_some() && other.1 == resolved(path))
            {
                bail!("{}: it would replace {owner}. Give {flag} another name", path.display());
            }
            clipscope_store::check_writable(path)?;
            taken.push(("another output", resolved(path)));
        }
        Ok(())
    }

    /// Tries both outputs, so that the failure of one does not lose the result.
    pub(crate) fn emit(&self, table: &str, report: Report) -> Result<()> {
        let json = Document::new(report).to_json();
        let saved =
            self.report.as_ref().map(|path| clipscope_store::write(path, json.as_bytes())).transpose();
        let text = if self.json { json } else { print::harmless(table) };
        match io::stdout().write_all(text.as_bytes()) {
            Err(error) if error.kind() == ErrorKind::BrokenPipe => {}
            printed => printed.context("cannot print the result")?,
        }
        Ok(saved.map(drop)?)
    }
}
