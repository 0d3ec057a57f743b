//! Flags that the commands share.

use std::{
    fs,
    io::Read,
    path::{Path, PathBuf},
};

use anyhow::{Result, bail};
use clap::Args;
use clipscope_experiment::{DeviceChoice, Document, Report};
use clipscope_model::{Settings, Signedness};
use clipscope_quant::{Bits, Granularity, GridKind, Method};

use crate::print;

#[derive(Args, Clone)]
pub(crate) struct Quantization {
    /// The width of the codes, from 2 to 8. [default: 8]
    #[arg(long, value_name = "N")]
    pub(crate) bits: Option<Bits>,
    /// max, octav, sweep, percentile:P, sigma:K or entropy. [default: octav]
    #[arg(long)]
    pub(crate) method: Option<Method>,
    /// standard puts the clip on the highest code; paper puts it one step above. [default: standard]
    #[arg(long)]
    pub(crate) grid: Option<GridKind>,
}

/// Where a model's quantizers go, and how wide they are.
#[derive(Args, Clone)]
pub(crate) struct Quantizers {
    #[command(flatten)]
    common: Quantization,
    /// [default: --bits]
    #[arg(long, value_name = "N")]
    weight_bits: Option<Bits>,
    /// [default: --bits]
    #[arg(long, value_name = "N")]
    activation_bits: Option<Bits>,
    /// The least width of the first and the last layer. [default: 8]
    #[arg(long, value_name = "N")]
    edge_bits: Option<Bits>,
    /// One weight clip for each output channel, or for each tensor. [default: channel]
    #[arg(long)]
    granularity: Option<Granularity>,
    /// auto makes an activation unsigned where the graph proves that it can be; signed never does. [default: auto]
    #[arg(long)]
    activations: Option<Signedness>,
}

impl Quantizers {
    /// `base`, changed by the flags that were given.
    pub(crate) fn over(&self, mut base: Settings) -> Settings {
        let Quantization { bits, method, grid } = self.common;
        base.weight_bits = self.weight_bits.or(bits).unwrap_or(base.weight_bits);
        base.activation_bits = self.activation_bits.or(bits).unwrap_or(base.activation_bits);
        base.edge_bits = self.edge_bits.unwrap_or(base.edge_bits);
        (base.method, base.grid) = (method.unwrap_or(base.method), grid.unwrap_or(base.grid));
        base.granularity = self.granularity.unwrap_or(base.granularity);
        base.activations = self.activations.unwrap_or(base.activations);
        base
    }

    #[cfg(feature = "train")]
    pub(crate) fn has_width(&self) -> bool {
        self.common.bits.or(self.weight_bits).or(self.activation_bits).is_some()
    }
}

#[derive(Args)]
pub(crate) struct DeviceFlag {
    /// auto, cpu or gpu. gpu accepts a software adapter, and fails rather than fall back.
    #[arg(id = "device", long, default_value = "auto")]
    pub(crate) choice: DeviceChoice,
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
            // Which files of a folder are read is known only later, so only an earlier output is replaced there.
            let is_inside = |input: &&Path| {
                resolved(path).zip(resolved(input)).is_some_and(|(own, input)| own.starts_with(input))
            };
            if path.is_file() && inputs.iter().any(is_inside) && !is_output(path) {
                bail!("{}: it would replace the input. Give {flag} another name", path.display());
            }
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

    /// To the file alone.
    #[cfg(feature = "train")]
    pub(crate) fn save(&self, report: Report) -> Result<()> {
        let Some(path) = self.report.as_ref().filter(|path| path.is_file() || !path.exists()) else {
            return Ok(());
        };
        Ok(clipscope_store::write(path, Document::new(report).to_json().as_bytes())?)
    }

    /// Tries both outputs, so that the failure of one does not lose the result.
    pub(crate) fn emit(&self, table: &str, report: Report) -> Result<()> {
        let json = Document::new(report).to_json();
        let saved =
            self.report.as_ref().map(|path| clipscope_store::write(path, json.as_bytes())).transpose();
        print::to_stdout(&if self.json { json } else { print::harmless(table) })?;
        Ok(saved.map(drop)?)
    }
}

/// A report or an exported model: both name this program in their first bytes. An empty file has nothing to lose.
fn is_output(path: &Path) -> bool {
    let mut head = Vec::new();
    let read = fs::File::open(path).and_then(|file| file.take(256).read_to_end(&mut head));
    let is_export = head.get(2..).is_some_and(|rest| rest.starts_with(b"\x12\x09clipscope"));
    read.is_ok()
        && (head.is_empty() || is_export || String::from_utf8_lossy(&head).contains(Document::FORMAT))
}
