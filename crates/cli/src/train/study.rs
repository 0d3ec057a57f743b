//! `clipscope study`.

use std::{
    path::{Path, PathBuf},
    process::ExitCode,
};

use anyhow::{Result, bail, ensure};
use clap::Args;
use clipscope_experiment::{Report, Status, StudyReport};
use clipscope_train::{Existing, Folder, Hardware};

use super::{
    exit_code,
    grid::Grid,
    job::{Job, Trainer},
};
use crate::print;

#[derive(Args)]
pub(crate) struct StudyArguments {
    /// A TOML file whose keys are the flags of `clipscope train`. A list stands for each of its values.
    file: PathBuf,
    /// In place of the file's own.
    #[arg(long, value_name = "PATH")]
    data: Option<String>,
    /// What the experiment calls the data.
    #[arg(long, value_name = "NAME")]
    data_name: Option<String>,
    /// List the runs, without opening their files or training.
    #[arg(long)]
    list: bool,
    #[command(flatten)]
    job: Job,
    /// The folder for the experiment, and for a folder for each run. [default: runs/ and the file's name]
    #[arg(long, value_name = "DIR", help_heading = "Output")]
    out: Option<PathBuf>,
}

pub(crate) fn study(arguments: &StudyArguments) -> Result<ExitCode> {
    if arguments.list {
        print::to_stdout(
            &grid(arguments)?.runs.iter().map(|run| format!("{}\n", run.name)).collect::<String>(),
        )?;
        return Ok(ExitCode::SUCCESS);
    }
    arguments.job.launch(&arguments.data, |hardware, trainer| lead(arguments, hardware, trainer))
}

fn grid(arguments: &StudyArguments) -> Result<Grid> {
    let overrides = [("data", &arguments.data), ("data-name", &arguments.data_name)];
    let overrides = overrides.into_iter().filter_map(|(key, text)| Some((key.into(), Some(text.clone()?))));
    Grid::read(&arguments.file, &overrides.collect())
}

fn lead(arguments: &StudyArguments, hardware: &Hardware, mut trainer: Trainer) -> Result<ExitCode> {
    let Grid { name, description, runs } = grid(arguments)?;
    let most_workers =
        runs.iter().filter_map(|run| run.flags.workers.count).fold(1, |most, count| count.get().max(most));
    hardware.check_workers(most_workers)?;
    if let Some(processes) = hardware.processes().filter(|&processes| processes > most_workers) {
        bail!(
            "{}: no run has more workers than {most_workers}, and this job has {processes} processes. Write workers = {processes}, or start fewer",
            arguments.file.display()
        );
    }
    let default_out = || Path::new("runs").join(arguments.file.file_stem().unwrap_or_default());
    let out = arguments.out.clone().unwrap_or_else(default_out);
    let is_new = !Folder::is_used(&out);
    ensure!(
        is_new || saved_name(&out).as_ref() == Some(&name),
        "{}: this folder is not empty, and does not hold the study \"{name}\". Give --out another",
        out.display()
    );
    runs.iter().try_for_each(|run| trainer.check_files(&run.flags))?;
    let folder = Folder::open(&out, Existing::Resume)?;
    arguments.job.output.check(&[&arguments.file], &[])?;

    let mut study = StudyReport { name, description, planned_runs: runs.len(), runs: Vec::new() };
    let save = |study: &StudyReport| folder.save_report(Report::Study(study.clone().into()));
    if is_new {
        save(&study)?;
    }
    // A run that diverges is a result like any other.
    let mut status = Status::Finished;
    for (nth, run) in (1..).zip(&runs) {
        say!("Run {nth} of {}: {}", runs.len(), run.name);
        let report = trainer.train(&run.flags, &out.join(&run.name), Existing::Resume, || Ok(()))?;
        let is_interrupted = report.status == Status::Interrupted;
        study.runs.push(report);
        save(&study)?;
        if is_interrupted {
            status = Status::Interrupted;
            break;
        }
    }
    arguments.job.output.emit(&print::train::study(&study), Report::Study(study.into()))?;
    match status {
        Status::Interrupted => say!("Saved. Run the same command to continue."),
        _ => {
            say!("Saved {}. Drop it on the page's Experiments view.", out.join(Folder::REPORT).display())
        }
    }
    Ok(exit_code(status))
}

/// Of the study that a folder holds.
fn saved_name(folder: &Path) -> Option<String> {
    let Report::Study(study) = super::saved_report(folder)? else { return None };
    Some(study.name)
}
