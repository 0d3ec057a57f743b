//! `clipscope train`, and the commands that share its models or workers: `study`, `calibrate`, `scale` and `allreduce`.

mod all_reduce;
mod bert;
mod calibrate;
mod csv;
mod distill;
mod flags;
mod launch;
mod naming;
mod request;
mod scale;
mod size;
mod study;
mod study_file;
mod trainer;
mod watch;

use std::{
    path::{Path, PathBuf},
    process::ExitCode,
};

pub(crate) use all_reduce::{AllReduceArguments, all_reduce};
use anyhow::{Result, ensure};
pub(crate) use calibrate::{CalibrateArguments, calibrate};
use clap::Args;
use clipscope_experiment::{Document, Report, Status};
use clipscope_formats::{Checkpoint, decode_text};
use clipscope_model::shell_word;
use clipscope_train::{Existing, Folder, Hardware};
pub(crate) use scale::{ScaleArguments, scale};
pub(crate) use study::{StudyArguments, study};

use self::{
    distill::DistillFlags,
    flags::Flags,
    trainer::{Outcome, Trainer, TrainerFlags},
};
use crate::{outputs::resolved, print};

/// Shells expect this exit code after Ctrl-C.
const INTERRUPTED: u8 = 130;

#[derive(Args)]
#[command(mut_arg("overwrite", |overwrite| overwrite.conflicts_with("resume").help(
    "Replace the run in --out, once the new one has its first result, and any file at --report."
)))]
pub(crate) struct Arguments {
    #[command(flatten)]
    flags: Flags,
    #[command(flatten)]
    distillation: DistillFlags,
    #[command(flatten)]
    trainer: TrainerFlags,
    /// The folder for the checkpoint and the experiment. [default: a new one in runs/]
    #[arg(long, value_name = "DIR", help_heading = "Output")]
    out: Option<PathBuf>,
    /// Continue the run in --out, or start it if there is none. Its settings need not be given again, unless it distills.
    #[arg(long, requires = "out", help_heading = "Output")]
    resume: bool,
}

pub(crate) fn run(arguments: &Arguments) -> Result<ExitCode> {
    arguments
        .trainer
        .launch(&arguments.flags.data.data, |hardware, trainer| lead(arguments, hardware, trainer))
}

fn lead(arguments: &Arguments, hardware: &Hardware, mut trainer: Trainer) -> Result<ExitCode> {
    let mut flags = arguments.flags.clone();
    if let Some(processes) = hardware.processes() {
        let workers = flags.workers.count.get_or_insert(processes.try_into()?).get();
        ensure!(
            workers == processes,
            "--workers is {workers}, but this job has {processes} processes. Leave it out"
        );
    }
    if flags.workers.sharing.gradients.codes().is_some()
        && !arguments.resume
        && flags.workers.count.is_none_or(|count| count.get() == 1)
    {
        say!("warning: one worker sends no gradients, so --gradient-bits changes nothing. Add --workers");
    }
    let out = arguments
        .out
        .clone()
        .unwrap_or_else(|| unused_folder(&arguments.flags.stem(arguments.distillation.distill)));
    let existing = match (arguments.resume, arguments.trainer.output.overwrite) {
        (true, _) => Existing::Resume,
        (_, true) => Existing::Overwrite,
        _ => Existing::Refuse,
    };
    let checkpoint = out.join(Checkpoint::FILE_NAME);
    if let (Existing::Overwrite, Some(init)) = (existing, flags.start().1) {
        ensure!(
            ![&out, &checkpoint].iter().any(|own| resolved(own) == resolved(Path::new(init))),
            "{init}: the new run would replace the model that it starts from. Give --out another folder"
        );
    }
    if arguments.distillation.distill {
        let saving = (&arguments.trainer.output, trainer.save_interval);
        return pollster::block_on(arguments.distillation.run(
            &arguments.flags,
            (&out, existing),
            saving,
            hardware,
        ));
    }
    let check_output = || {
        let inputs: Vec<&Path> = arguments.flags.files().chain([checkpoint.as_path()]).collect();
        arguments.trainer.output.except_to(&out.join(Folder::REPORT)).check("train", &inputs, &[])
    };
    trainer.fits_batch_to_data = true;
    let Outcome { report, is_saved } = trainer.train(&flags, &out, existing, check_output)?;
    let (status, is_of_questions) = (report.status, report.is_of_questions());
    arguments.trainer.output.emit(&print::train::run(&report), Report::Train(report.into()))?;
    let out = shell_word(&out.to_string_lossy());
    match status {
        _ if !is_saved => say!("This run ended before its first result, so {out} keeps the earlier one."),
        Status::Finished if is_of_questions => {
            say!("Saved in {out}. Drop that folder on the page's Experiments view.")
        }
        Status::Finished => say!(
            "Saved in {out}. Drop that folder on the page of `clipscope serve`, or export the model with\n`clipscope quantize {out} --data {} --out model.onnx`.",
            shell_word(trainer.data_path())
        ),
        Status::Diverged => say!("The run diverged. Its record is in {out}."),
        _ => say!("Saved. Continue with `clipscope train --resume --out {out}`."),
    }
    Ok(exit_code(status))
}

fn saved_report(folder: &Path) -> Option<Report> {
    let file = clipscope_store::read(&folder.join(Folder::REPORT)).ok()?;
    Some(Document::from_json(&decode_text(&file.bytes().ok()?)).ok()?.report)
}

fn exit_code(status: Status) -> ExitCode {
    match status {
        Status::Finished => ExitCode::SUCCESS,
        Status::Diverged => ExitCode::FAILURE,
        _ => ExitCode::from(INTERRUPTED),
    }
}

fn unused_folder(stem: &str) -> PathBuf {
    let name = |nth: usize| if nth == 1 { stem.to_owned() } else { format!("{stem}-{nth}") };
    let mut folders = (1..).map(|nth| Path::new("runs").join(name(nth)));
    folders
        .find(|folder| Folder::check(folder, Existing::Refuse).is_ok())
        .expect("the numbers do not run out")
}
