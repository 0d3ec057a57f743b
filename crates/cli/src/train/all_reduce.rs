//! `clipscope allreduce`.

use std::process::ExitCode;

use anyhow::{Result, ensure};
use clap::Args;
use clipscope_experiment::{Report, sheets};
use clipscope_train::SweepSizes;

use super::{csv::CsvFlag, flags::GradientFlags, launch::Patience, scale::Labels, size};
use crate::{outputs::Output, print};

#[derive(Args)]
pub(crate) struct AllReduceArguments {
    /// One number, or several with commas between. [default: 2, or under MPI all the processes]
    #[arg(long, value_name = "N", value_delimiter = ',', value_parser = clap::value_parser!(u32).range(2..))]
    workers: Vec<u32>,
    /// Of the messages, such as 1K,64K,4M. [default: from 16 bytes to 64 MiB, in steps of four]
    #[arg(long, value_name = "BYTES", value_delimiter = ',', value_parser = size::bytes)]
    sizes: Vec<usize>,
    /// Sizes to measure too but keep out of the fit, as a test of it. [default: one between the two largest]
    #[arg(long, value_name = "BYTES", value_delimiter = ',', value_parser = size::bytes)]
    predict: Vec<usize>,
    #[command(flatten)]
    gradients: GradientFlags,
    #[command(flatten)]
    patience: Patience,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    csv: CsvFlag,
    #[command(flatten)]
    labels: Labels,
}

pub(crate) fn all_reduce(arguments: &AllReduceArguments) -> Result<ExitCode> {
    let mut sizes = SweepSizes::with_defaults(&arguments.sizes, &arguments.predict);
    sizes.codes = arguments.gradients.codes();
    ensure!(!sizes.fitted.is_empty(), "--predict leaves no size to fit. Give others as --sizes");
    arguments.patience.launch_on_cpu(|hardware| {
        let workers = hardware.workers_to_sweep(arguments.workers.iter().map(|&workers| workers as usize));
        if hardware.is_leader() {
            workers.iter().try_for_each(|&workers| hardware.check_workers(workers))?;
            arguments.output.check("allreduce", &[], &arguments.csv.with_columns(&sheets::ALL_REDUCE))?;
        }
        hardware.wait_for_leader()?;
        let Some(mut report) = hardware.all_reduce_report(&workers, &sizes)? else {
            return Ok(ExitCode::SUCCESS);
        };
        report.name = arguments.labels.name.clone().unwrap_or(report.name);
        report.description = arguments.labels.description.clone();
        let has_wrong_sums = report.sweeps.iter().any(|sweep| sweep.wrong() > 0);
        let saved = arguments.csv.save(&sheets::all_reduce(&report));
        arguments
            .output
            .emit(&print::scale::all_reduce(&report), Report::AllReduce(report.into()))
            .and(saved)?;
        Ok(if has_wrong_sums { ExitCode::FAILURE } else { ExitCode::SUCCESS })
    })
}
