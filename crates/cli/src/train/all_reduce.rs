//! `clipscope allreduce`.

use std::process::ExitCode;

use anyhow::Result;
use clap::Args;
use clipscope_experiment::{AllReduceReport, LinkSweep, Report};
use clipscope_model::Note;
use clipscope_train::SweepSizes;

use super::{launch::Patience, scale::Labels, size};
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
    patience: Patience,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    labels: Labels,
}

pub(crate) fn all_reduce(arguments: &AllReduceArguments) -> Result<ExitCode> {
    let usual = || (4..=26).step_by(2).map(|power| 1 << power).collect();
    let mut sizes =
        SweepSizes::new(if arguments.sizes.is_empty() { usual() } else { arguments.sizes.clone() });
    if !arguments.predict.is_empty() {
        sizes.fitted.retain(|size| !arguments.predict.contains(size));
        sizes.held_out = arguments.predict.clone();
        anyhow::ensure!(!sizes.fitted.is_empty(), "--predict leaves no size to fit. Give others as --sizes");
    }
    arguments.patience.launch_on_cpu(|hardware| {
        let mut workers: Vec<usize> = arguments.workers.iter().map(|&workers| workers as usize).collect();
        workers.extend(workers.is_empty().then(|| hardware.processes().unwrap_or(2)));
        workers.sort_unstable();
        workers.dedup();
        if hardware.is_leader() {
            workers.iter().try_for_each(|&workers| hardware.check_workers(workers))?;
            arguments.output.check("allreduce", &[], &[])?;
        }
        hardware.wait_for_leader()?;
        let sweeps = workers.iter().filter_map(|&workers| hardware.sweep(workers, &sizes).transpose());
        let sweeps = sweeps.collect::<Result<Vec<LinkSweep>, _>>()?;
        if !hardware.is_leader() {
            return Ok(ExitCode::SUCCESS);
        }
        let wrong: usize = sweeps.iter().map(LinkSweep::wrong).sum();
        let mut notes: Vec<Note> = sweeps.iter().flat_map(|sweep| sweep.cluster.warnings()).collect();
        notes.extend(
            (wrong > 0)
                .then(|| Note::warning(format!("{wrong} sums were wrong. Do not train over this link"))),
        );
        let name = arguments
            .labels
            .name
            .clone()
            .unwrap_or(format!("All-reduce over {}", sweeps[0].cluster.carrier()));
        let report =
            AllReduceReport { name, description: arguments.labels.description.clone(), sweeps, notes };
        arguments.output.emit(&print::scale::all_reduce(&report), Report::AllReduce(report.into()))?;
        Ok(if wrong > 0 { ExitCode::FAILURE } else { ExitCode::SUCCESS })
    })
}
