//! `clipscope train` and `clipscope study`.

/// As `eprintln!`, which panics on a closed pipe: Ctrl-C ends `tee` too, and the run must still be saved.
macro_rules! say {
    ($($words:tt)*) => {
        _ = std::io::Write::write_all(&mut std::io::stderr(), crate::print::harmless(&(format!($($words)*) + "\n")).as_bytes())
    };
}

mod flags;
mod grid;
mod job;
mod request;
mod study;
mod watch;

use std::{
    num::NonZeroUsize,
    path::{Path, PathBuf},
    process::ExitCode,
    time::Duration,
};

use anyhow::Result;
use clap::Args;
use clipscope_experiment::{Report, Status};
use clipscope_formats::Checkpoint;
use clipscope_train::{Device, Existing, Folder};
pub(crate) use study::{StudyArguments, study};

use self::{flags::Flags, job::Trainer};
use crate::{
    inputs,
    options::{DeviceFlag, Output},
    print,
};

/// What shells expect after Ctrl-C.
const INTERRUPTED: u8 = 130;

#[derive(Args)]
pub(crate) struct Arguments {
    #[command(flatten)]
    flags: Flags,
    #[command(flatten)]
    machine: Machine,
    #[command(flatten)]
    output: Output,
    /// The folder for the checkpoint and the experiment. [default: a new one in runs/]
    #[arg(long, value_name = "DIR", help_heading = "Output")]
    out: Option<PathBuf>,
    /// Continue the run in --out, or start it if there is none. Its settings need not be given again.
    #[arg(long, requires = "out", help_heading = "Output")]
    resume: bool,
    /// Replace the run in --out.
    #[arg(long, requires = "out", conflicts_with = "resume", help_heading = "Output")]
    overwrite: bool,
}

/// What does not belong to a run's settings.
#[derive(Args)]
#[command(next_help_heading = "Machine")]
struct Machine {
    #[command(flatten)]
    device: DeviceFlag,
    /// [default: one for each core]
    #[arg(long, value_name = "N", value_parser = inputs::count)]
    threads: Option<NonZeroUsize>,
    /// Save this often within an epoch, as well as after each.
    #[arg(long, default_value = "300", value_name = "SECONDS")]
    checkpoint_every: u64,
}

impl Machine {
    fn trainer(&self) -> Result<Trainer> {
        #[cfg(all(target_os = "linux", target_env = "gnu"))]
        keep_freed_memory();
        // This thread works too, so that no short kernel waits for another to wake.
        rayon::ThreadPoolBuilder::new()
            .num_threads(self.threads.map_or(0, usize::from))
            .use_current_thread()
            .build_global()?;
        Ok(Trainer::new(Device::open(self.device.choice)?, Duration::from_secs(self.checkpoint_every)))
    }
}

/// A step frees and takes again hundreds of megabytes. By default glibc hands them back each time, and a quarter of
/// the step then goes to page faults.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
#[expect(unsafe_code, reason = "a binding: the allocator has no other setting")]
fn keep_freed_memory() {
    for (setting, value) in [(libc::M_MMAP_MAX, 0), (libc::M_TRIM_THRESHOLD, -1)] {
        // SAFETY: `mallopt` takes no pointers, and the pool's threads have not started.
        unsafe { libc::mallopt(setting, value) };
    }
}

pub(crate) fn run(arguments: &Arguments) -> Result<ExitCode> {
    let out = arguments.out.clone().unwrap_or_else(|| unused_folder(&arguments.flags.stem()));
    let existing = match (arguments.resume, arguments.overwrite) {
        (true, _) => Existing::Resume,
        (_, true) => Existing::Overwrite,
        _ => Existing::Refuse,
    };
    let mut trainer = arguments.machine.trainer()?;
    let check_output = || {
        let checkpoint = out.join(Checkpoint::FILE_NAME);
        let inputs = arguments.flags.files().chain([checkpoint.as_path()]);
        arguments.output.check(&inputs.collect::<Vec<_>>(), &[])
    };
    let report = trainer.train(&arguments.flags, &out, existing, check_output)?;
    let status = report.status;
    arguments.output.emit(&print::train::run(&report), Report::Train(report.into()))?;
    let out = out.display();
    match status {
        Status::Finished => say!(
            "Saved. Export it with `clipscope quantize {out} --data {} --out model.onnx`.",
            trainer.data_path()
        ),
        Status::Diverged => say!("The run diverged. Its record is in {out}."),
        _ => say!("Saved. Continue with `clipscope train --resume --out {out}`."),
    }
    Ok(exit_code(status))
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
