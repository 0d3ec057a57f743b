//! `clipscope data`.

use anyhow::{Result, anyhow};
use clap::{Subcommand, builder::PossibleValuesParser};
use clipscope_store::{DataSource, StoreError};

use crate::{print, progress};

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Download a data set, for --data and for the page. Run it again to continue one that was cut off.
    Fetch {
        #[arg(value_parser = PossibleValuesParser::new(DataSource::KNOWN.iter().map(|source| source.name)))]
        name: String,
        /// The address of a folder that holds the same files.
        #[arg(long, value_name = "URL")]
        mirror: Option<String>,
    },
}

pub(crate) fn run(Command::Fetch { name, mirror }: &Command) -> Result<()> {
    let known =
        DataSource::KNOWN.iter().find(|source| source.name == name).expect("the parser takes only these");
    let source = DataSource { url: mirror.as_deref().unwrap_or(known.url), ..*known };
    let folder =
        source.fetch(&clipscope_site::fetched_data_folder(), progress::transfers()).map_err(|error| {
            match error {
                StoreError::Download { .. } => anyhow!("{error}. Another source is named with --mirror"),
                other => other.into(),
            }
        })?;
    print::to_stdout(&format!("{}\n", folder.display()))?;
    say!("Use it with --data {}, or choose it in the page of `clipscope serve`.", source.local_name);
    Ok(())
}
