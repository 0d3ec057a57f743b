//! `clipscope calibrate`.

use std::{
    num::NonZeroUsize,
    path::{Path, PathBuf},
};

use anyhow::Result;
use clap::Args;
use clipscope_experiment::Report;
use clipscope_quant::{Bits, GridKind};
use clipscope_train::Calibration;

use super::bert;
use crate::{inputs::count, outputs::Output, print, progress::Bar};

#[derive(Args)]
pub(crate) struct CalibrateArguments {
    /// bert-base, bert-large, a folder, hf:OWNER/NAME, or the folder of a run.
    #[arg(long, default_value = bert::USUAL)]
    model: String,
    /// SQuAD's JSON, or a folder with its training split.
    #[arg(long, value_name = "PATH")]
    data: PathBuf,
    /// What the experiment calls the data. [default: --data]
    #[arg(long, value_name = "NAME")]
    data_name: Option<String>,
    /// The width of the codes, from 2 to 8. [default: 4]
    #[arg(long, value_name = "N")]
    bits: Option<Bits>,
    /// standard puts the clip on the highest code; paper puts it one step above. [default: standard]
    #[arg(long)]
    grid: Option<GridKind>,
    /// An activation's clip is the mean over so many batches. [default: 10]
    #[arg(long, value_name = "N", value_parser = count)]
    batches: Option<NonZeroUsize>,
    /// Windows in a batch. [default: 4]
    #[arg(long, value_name = "N", value_parser = count)]
    batch: Option<NonZeroUsize>,
    /// Tokens in a window. [default: 384]
    #[arg(long, value_name = "N", value_parser = count)]
    max_length: Option<NonZeroUsize>,
    #[command(flatten)]
    output: Output,
}

pub(crate) fn calibrate(arguments: &CalibrateArguments) -> Result<()> {
    arguments.output.check("calibration", &[&arguments.data, Path::new(&arguments.model)], &[])?;
    let mut calibration = Calibration::default();
    calibration.bits = arguments.bits.unwrap_or(calibration.bits);
    calibration.grid = arguments.grid.unwrap_or(calibration.grid);
    calibration.batches = arguments.batches.map_or(calibration.batches, usize::from);
    calibration.batch = arguments.batch.map_or(calibration.batch, usize::from);
    calibration.max_length = arguments.max_length.map(usize::from);
    let mut data = bert::questions(&arguments.data)?;
    data.name = arguments.data_name.clone().unwrap_or(data.name);
    let (model, bar) = (bert::model(&arguments.model)?, Bar::new());
    let report = calibration.run(model, &data, move |progress| bar.show(progress))?;
    arguments.output.emit(&print::calibration::calibration(&report), Report::Calibration(report.into()))
}
