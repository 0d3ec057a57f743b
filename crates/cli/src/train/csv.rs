//! `--csv`, which `scale`, `allreduce` and `study` share.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use clipscope_experiment::Table;

use crate::outputs::Kind;

#[derive(Args)]
#[command(next_help_heading = "Output")]
pub(super) struct CsvFlag {
    /// Save the table for a spreadsheet, with one unit in each column.
    #[arg(long, value_name = "FILE")]
    csv: Option<PathBuf>,
}

impl CsvFlag {
    /// It is checked with the command's other outputs.
    pub(super) fn with_columns(&self, columns: &'static [&'static str]) -> [(Kind, &Option<PathBuf>); 1] {
        [(Kind::Table(columns), &self.csv)]
    }

    pub(super) fn save(&self, table: &Table) -> Result<()> {
        let Some(path) = &self.csv else { return Ok(()) };
        clipscope_store::write(path, table.to_csv().as_bytes())?;
        say!("Saved {}.", path.display());
        Ok(())
    }
}
