//! `clipscope study`.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
    process::ExitCode,
};

use anyhow::{Context, Result, bail, ensure};
use clap::Args;
use clipscope_experiment::{Report, Status, StudyReport, TrainReport, sheets};
use clipscope_train::{Existing, Folder, Hardware, SavedRun};

use super::{
    csv::CsvFlag,
    exit_code,
    study_file::StudyFile,
    trainer::{Trainer, TrainerFlags},
};
use crate::print;

#[derive(Args)]
#[command(mut_arg("overwrite", |overwrite| overwrite.help(
    "Train again the runs whose model or data has changed, and replace any file at --report."
)))]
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
    #[arg(long, conflicts_with = "csv")]
    list: bool,
    #[command(flatten)]
    trainer: TrainerFlags,
    #[command(flatten)]
    csv: CsvFlag,
    /// The folder for the experiment, and for a folder for each run. [default: runs/ and the file's name]
    #[arg(long, value_name = "DIR", help_heading = "Output")]
    out: Option<PathBuf>,
}

pub(crate) fn study(arguments: &StudyArguments) -> Result<ExitCode> {
    if arguments.list {
        print::to_stdout(
            &read_file(arguments)?.runs.iter().map(|run| format!("{}\n", run.name)).collect::<String>(),
        )?;
        return Ok(ExitCode::SUCCESS);
    }
    arguments.trainer.launch(&arguments.data, |hardware, trainer| lead(arguments, hardware, trainer))
}

fn read_file(arguments: &StudyArguments) -> Result<StudyFile> {
    let overrides = [("data", &arguments.data), ("data-name", &arguments.data_name)];
    let overrides = overrides.into_iter().filter_map(|(key, text)| Some((key.into(), Some(text.clone()?))));
    StudyFile::read(&arguments.file, &overrides.collect())
}

fn lead(arguments: &StudyArguments, hardware: &Hardware, mut trainer: Trainer) -> Result<ExitCode> {
    let StudyFile { name, description, runs } = read_file(arguments)?;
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
    let (folders, record) =
        (Vec::from_iter(runs.iter().map(|run| out.join(&run.name))), out.join(Folder::REPORT));
    let inputs = runs.iter().flat_map(|run| run.flags.files()).chain(folders.iter().map(PathBuf::as_path));
    let inputs = Vec::from_iter(BTreeSet::from_iter(inputs.chain([arguments.file.as_path(), &record])));
    arguments.trainer.output.except_to(&record).check(
        "study",
        &inputs,
        &arguments.csv.with_columns(&sheets::STUDY),
    )?;

    // Every run's record stays in the experiment while another trains, and gives way only to its own successor.
    let (mut reports, mut stale) = (Vec::new(), Vec::new());
    for run in &runs {
        let path = out.join(&run.name);
        let saved = SavedRun::read(&path)?;
        let changed = saved.as_ref().map(|saved| trainer.changed_input(&run.flags, saved)).transpose();
        let changed = changed.with_context(|| path.display().to_string())?.flatten();
        if let Some(input) = changed.as_ref().filter(|_| !arguments.trainer.output.overwrite) {
            bail!(
                "{input}: it has changed since {} was trained. Train such runs again with --overwrite, or give --out another folder",
                path.display()
            );
        }
        reports.push(saved.filter(|_| changed.is_none()).map(|saved| saved.report().clone()));
        stale.push(changed.is_some());
    }
    let so_far = |reports: &[Option<TrainReport>]| StudyReport {
        name: name.clone(),
        description: description.clone(),
        planned_runs: runs.len(),
        runs: reports.iter().flatten().cloned().collect(),
    };
    let save = |reports: &[Option<TrainReport>]| folder.save_report(Report::Study(so_far(reports).into()));
    let mut status = Status::Finished;
    for (nth, run) in runs.iter().enumerate() {
        say!("Run {} of {}: {}", nth + 1, runs.len(), run.name);
        if reports[nth]
            .as_ref()
            .is_some_and(|report| matches!(report.status, Status::Finished | Status::Diverged))
        {
            continue;
        }
        let existing = if stale[nth] { Existing::Outdated } else { Existing::Resume };
        // Once a run has made its folder, only the study's own file lets the same command continue there.
        let claim_folder = || Ok((is_new && nth == 0).then(|| save(&reports)).transpose().map(drop)?);
        let report = trainer.train(&run.flags, &out.join(&run.name), existing, claim_folder)?.report;
        let is_interrupted = report.status == Status::Interrupted;
        reports[nth] = Some(report);
        save(&reports)?;
        if is_interrupted {
            status = Status::Interrupted;
            break;
        }
    }
    save(&reports)?;
    let study = so_far(&reports);
    // A run that diverges is a result like any other, unless there is no other.
    if status == Status::Finished && study.runs.iter().all(|run| run.status == Status::Diverged) {
        status = Status::Diverged;
    }
    let saved = arguments.csv.save(&sheets::study(&study));
    arguments.trainer.output.emit(&print::train::study(&study), Report::Study(study.into())).and(saved)?;
    match status {
        Status::Interrupted => say!("Saved. Run the same command to continue."),
        Status::Diverged => {
            say!("Every run diverged. Lower lr in {}, or add a warmup.", arguments.file.display())
        }
        _ => {
            say!("Saved {}. Drop it on the page's Experiments view.", out.join(Folder::REPORT).display())
        }
    }
    Ok(exit_code(status))
}

/// The name of the study that a folder holds, if it holds one.
fn saved_name(folder: &Path) -> Option<String> {
    let Report::Study(study) = super::saved_report(folder)? else { return None };
    Some(study.name)
}
