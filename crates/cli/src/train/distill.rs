//! `clipscope train --distill`.

use std::{
    num::NonZeroUsize,
    path::{Path, PathBuf},
    process::ExitCode,
    time::Duration,
};

use anyhow::{Context, Result, bail, ensure};
use clap::Args;
use clipscope_engine::{Cancelled, DataOptions, Device, Monitor, Settled};
use clipscope_experiment::{HeldOutCheck, Progress, Report, words::number};
use clipscope_formats::{Checkpoint, Model, read_model};
use clipscope_model::{Settings, shell_word};
use clipscope_quant::Cpu;
use clipscope_train::{DistillOptions, Distiller, Existing, Folder, Hardware};

use super::{INTERRUPTED, flags::Flags, saved_report, watch};
use crate::{export, inputs, options::DistillingFlags, outputs::Output, print, progress::Bar};

/// Distilling has a recipe of its own, and one worker.
const OTHER_FLAGS: [&str; 20] = [
    "estimator",
    "is_static",
    "preset",
    "base_batch",
    "optimizer",
    "max_grad_norm",
    "momentum",
    "weight_decay",
    "schedule",
    "step_epochs",
    "warmup",
    "dropout",
    "workers",
    "batch_norm",
    "scheme",
    "gradient_bits",
    "gradient_method",
    "data_name",
    "max_length",
    "overlap",
];

#[derive(Args)]
#[command(next_help_heading = "Distillation")]
pub(super) struct DistillFlags {
    /// Quantize --init as `clipscope quantize` does, and train that to give the float model's outputs. It needs no labels.
    /// The result is never further from float on held-out samples than the start.
    #[arg(long, conflicts_with_all = OTHER_FLAGS)]
    pub(super) distill: bool,
    /// How many samples the start is calibrated on. A fifth of them, up to 200, is held out. [default: 1000]
    #[arg(long, value_name = "N", value_parser = inputs::count, requires = "distill")]
    calibration: Option<NonZeroUsize>,
    /// Calibrate and train on this data set, and only score on --data.
    #[arg(long, value_name = "PATH", requires = "distill")]
    calibration_data: Option<PathBuf>,
    #[command(flatten)]
    steps: DistillingFlags,
}

/// A bar that ends the training at Ctrl-C.
struct Interruptible(Bar);

impl Monitor for Interruptible {
    async fn check_in(&mut self, progress: Progress) -> Result<(), Cancelled> {
        self.0.show(progress);
        if watch::is_interrupted() { Err(Cancelled) } else { Ok(()) }
    }
}

impl DistillFlags {
    pub(super) async fn run(
        &self,
        flags: &Flags,
        (out, existing): (&Path, Existing),
        (output, save_interval): (&Output, Duration),
        hardware: &Hardware<'_>,
    ) -> Result<ExitCode> {
        ensure!(
            hardware.processes().is_none(),
            "distilling has one worker. Start it without an MPI launcher"
        );
        ensure!(
            out.is_dir() || export::target_of(out).is_none() && out.extension().is_none_or(|it| it != "onnx"),
            "{}: distilling saves a folder. Give --out a folder's name, and export that with `clipscope quantize FOLDER --out FILE`",
            out.display()
        );
        Folder::check(out, existing)?;
        let (architecture, init) = flags.start();
        let init = init.context("--distill needs a trained model. Give it as --init")?;
        let (checkpoint, data) = (out.join(Checkpoint::FILE_NAME), self.data(flags));
        let resumes = existing == Existing::Resume && checkpoint.exists();
        ensure!(
            resumes || existing != Existing::Resume || !Folder::is_used(out),
            "{}: this folder holds no run to continue. Name another",
            out.display()
        );
        let file = inputs::model_file(if resumes { &checkpoint } else { Path::new(init) })?;
        let architecture = architecture.map(str::parse).transpose().context("--model with --init")?;
        let model = data.preparation.model(&file, read_model(&file, architecture)?)?;
        if let Some(needs) = data.lacking(&model) {
            bail!("{} needs --data to train on: {}", file.name, needs.words());
        }
        let options = self.options(flags, &model, resumes)?;
        if resumes {
            let start = read_model(&inputs::model_file(Path::new(init))?, architecture)?.runnable()?;
            ensure!(
                model.has_origin_of(&start)?,
                "{}: its run began with another model than {init}. Give that one as --init, or name another folder",
                out.display()
            );
        }
        let check_output = || {
            let inputs: Vec<&Path> = [Path::new(init), &checkpoint].into_iter().chain(data.paths()).collect();
            output.except_to(&out.join(Folder::REPORT)).check("quantize", &inputs, &[])
        };
        let is_over = resumes && model.trained().is_some_and(|trained| trained.unfinished.is_none());
        let report = match saved_report(out) {
            Some(Report::Quantize(report)) if is_over => check_output().map(|()| *report)?,
            _ => {
                let ((samples, preparation), mut bar) = (data.open(&model)?, Bar::new());
                let settled =
                    Settled::new(&model, samples, preparation, false, &mut Device::cpu(Cpu::Simd), &mut bar)
                        .await?;
                let folder = Folder::open(out, existing)?;
                check_output()?;
                let distiller = Distiller::begin(&model, settled, options, hardware, &mut bar).await?;
                watch::catch_signals(hardware);
                let show = |HeldOutCheck { step, divergence }, planned| {
                    bar.suspend(|| {
                        say!("step {step} of {planned}: held-out divergence {}", number(divergence))
                    });
                };
                let report = distiller
                    .run(hardware, &folder, save_interval, &mut Interruptible(bar.clone()), show)
                    .await?;
                if folder.keeps_old_run() {
                    say!(
                        "This run ended before its first result, so {} keeps the earlier one.",
                        out.display()
                    );
                    return Ok(INTERRUPTED.into());
                }
                report
            }
        };
        output.emit(&print::quantize(&report, &[]), Report::Quantize(report.into()))?;
        let (out, data) = (shell_word(&out.to_string_lossy()), flags.data.data.as_deref().map(shell_word));
        if watch::is_interrupted() {
            say!("Saved in {out}. To go on, repeat the command with --resume --out {out}.");
            return Ok(INTERRUPTED.into());
        }
        let (data, ending) = (
            data.map_or(String::new(), |data| format!(" --data {data}")),
            self.settings(flags, &model).target.ending(),
        );
        say!("Saved in {out}. Export the model with\n`clipscope quantize {out}{data} --out model.{ending}`.");
        Ok(ExitCode::SUCCESS)
    }

    fn data(&self, flags: &Flags) -> inputs::Data {
        inputs::Data {
            data: flags.data.data.as_ref().map(PathBuf::from),
            calibration: self.calibration.unwrap_or(DataOptions::default().calibration),
            calibration_data: self.calibration_data.clone(),
            limit: None,
            preparation: flags.data.preparation.clone(),
        }
    }

    /// The flags over the model's own settings, as `quantize` takes them.
    fn settings(&self, flags: &Flags, model: &Model) -> Settings {
        let own = model.trained().filter(|it| it.distilled.is_some()).and_then(|it| it.settings.as_ref());
        self.steps.over(
            flags
                .quantization
                .quantizers
                .over(own.map_or_else(Settings::default, Settings::without_exceptions)),
        )
    }

    fn options(&self, flags: &Flags, model: &Model, resumes: bool) -> Result<DistillOptions> {
        let mut options = DistillOptions::default();
        options.settings = self.settings(flags, model);
        if resumes {
            let own = model
                .trained()
                .filter(|trained| trained.distilled.is_some())
                .and_then(|trained| trained.settings.as_ref());
            let own = own.with_context(|| {
                format!(
                    "{}: its run was no distillation. Leave out --distill, or name another folder",
                    model.name()
                )
            })?;
            // The start may have left out a step that was asked for.
            options.settings = clipscope_experiment::Steps::asked_by(own).applied_to(&options.settings);
            if let Some((key, value)) =
                own.short_pairs().into_iter().find(|pair| !options.settings.short_pairs().contains(pair))
            {
                bail!(
                    "{}: its run was started with --{key} {value}. Give that to continue it, or name another folder",
                    model.name()
                );
            }
        }
        (options.epochs, options.batch, options.lr) =
            (flags.recipe.epochs, flags.recipe.batch.map(usize::from), flags.recipe.lr);
        (options.augment, options.seed, options.resumes) =
            (flags.recipe.augment, flags.seed.unwrap_or(0), resumes);
        (options.train_limit, options.test_limit) =
            (flags.data.limit.map(usize::from), flags.data.test_limit.map(usize::from));
        Ok(options)
    }
}
