//! `clipscope scale`.

use std::{
    num::NonZeroUsize,
    path::{Path, PathBuf},
    process::ExitCode,
    time::Duration,
};

use anyhow::{Context, Result};
use clap::Args;
use clipscope_experiment::{Report, ScaleReport, ScaleRow, sheets, words};
use clipscope_formats::read_timings;
use clipscope_model::Note;
use clipscope_train::{Hardware, SavedRun, Scaling};

use super::{
    csv::CsvFlag,
    flags::{DataFlags, Flags, QuantizationFlags, RecipeFlags, SharingFlags, WorkerFlags},
    launch::{Machine, release_freed_memory},
    size,
    trainer::Trainer,
};
use crate::{inputs::count, outputs::Output, print};

#[derive(Args)]
pub(crate) struct ScaleArguments {
    /// An architecture or a model, as for `clipscope train`. [default: lenet]
    #[arg(long)]
    model: Option<String>,
    /// Numbers of workers, with commas between. [default: 1, 2, 4 and so on, up to the processes, GPUs or cores]
    #[arg(long, value_name = "N", value_delimiter = ',', value_parser = count)]
    workers: Vec<NonZeroUsize>,
    /// Batches of each worker. [default: 32, 128, 512 and so on, until memory or the data runs out]
    #[arg(long, value_name = "N", value_delimiter = ',', value_parser = count)]
    batch: Vec<NonZeroUsize>,
    /// Also time each batch shared out among the workers.
    #[arg(long)]
    strong: bool,
    /// Time this many steps, and extrapolate. [default: a whole epoch]
    #[arg(long, value_name = "N", value_parser = count)]
    steps: Option<NonZeroUsize>,
    /// Steps to take first, untimed.
    #[arg(long, default_value = "3", value_name = "N")]
    warmup_steps: u16,
    /// Time each row this often, in turn with the others of its batch, and keep the median.
    #[arg(long, default_value = "1", value_name = "N", value_parser = count)]
    repeats: NonZeroUsize,
    /// What a machine's CPU workers may take together. [default: what is free]
    #[arg(long, value_name = "BYTES", value_parser = size::bytes)]
    memory: Option<usize>,
    /// none, flip, crop-flip or resized-crop.
    #[arg(long)]
    augment: Option<clipscope_experiment::Augmentation>,
    #[command(flatten)]
    sharing: SharingFlags,
    #[command(flatten)]
    import: Import,
    #[command(flatten)]
    quantization: QuantizationFlags,
    #[command(flatten)]
    data: DataFlags,
    #[command(flatten)]
    machine: Machine,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    csv: CsvFlag,
    #[command(flatten)]
    labels: Labels,
}

#[derive(Args)]
#[command(next_help_heading = "Times from elsewhere")]
struct Import {
    /// Analyse this table, and measure nothing. Its columns are workers, batch_per_worker and epoch_seconds.
    #[arg(id = "import", long, value_name = "FILE.csv")]
    #[arg(conflicts_with_all = ["model", "data", "workers", "batch", "steps", "strong", "bits", "limit", "gradient_bits"])]
    file: Option<PathBuf>,
    /// In its epoch.
    #[arg(long, value_name = "N", value_parser = count, requires = "import")]
    samples: Option<NonZeroUsize>,
    /// Of its model: 4 for each parameter.
    #[arg(long, value_name = "BYTES", value_parser = size::bytes, requires = "import")]
    gradient_bytes: Option<usize>,
}

#[derive(Args)]
#[command(next_help_heading = "Output")]
pub(super) struct Labels {
    /// What the page calls this experiment.
    #[arg(long)]
    pub(super) name: Option<String>,
    /// A sentence that the page shows with it.
    #[arg(long, value_name = "TEXT")]
    pub(super) description: Option<String>,
}

pub(crate) fn scale(arguments: &ScaleArguments) -> Result<ExitCode> {
    let emit = |report: ScaleReport| {
        let report = arguments.labelled(report);
        let saved = arguments.csv.save(&sheets::scale(&report));
        arguments.output.emit(&print::scale::scale(&report), Report::Scale(report.into())).and(saved)?;
        Ok(ExitCode::SUCCESS)
    };
    let csv = arguments.csv.with_columns(&sheets::SCALE);
    if let Some(path) = &arguments.import.file {
        arguments.output.check("scale", &[path], &csv)?;
        return emit(import(path, &arguments.import)?);
    }
    arguments.machine.launch(|hardware| {
        let (mut trainer, scaling) = (Trainer::new(hardware, Duration::MAX), arguments.scaling(hardware));
        if !hardware.is_leader() {
            let announced = SavedRun::announced(hardware)?.context("the first worker has nothing to time")?;
            trainer
                .join(announced, &arguments.data.data)?
                .scale(hardware, &scaling, |_, _| release_freed_memory())?;
            return Ok(ExitCode::SUCCESS);
        }
        let flags = arguments.flags();
        arguments.output.check("scale", &flags.files().collect::<Vec<_>>(), &csv)?;
        emit(trainer.begin(&flags)?.scale(hardware, &scaling, |report, row| arguments.tell(report, row))?)
    })
}

impl ScaleArguments {
    /// The flags of the run that each row varies. Its own batch is 1, so that the memory check does not refuse it.
    fn flags(&self) -> Flags {
        Flags {
            model: self.model.clone(),
            init: None,
            seed: None,
            quantization: self.quantization.clone(),
            recipe: RecipeFlags {
                batch: Some(NonZeroUsize::MIN),
                augment: self.augment,
                ..RecipeFlags::default()
            },
            workers: WorkerFlags { count: None, sharing: self.sharing },
            data: self.data.clone(),
            small_batch: None,
        }
    }

    fn scaling(&self, hardware: &Hardware) -> Scaling {
        let mut scaling = Scaling::default();
        scaling.workers = match self.workers[..] {
            [] => Scaling::default_workers(hardware),
            _ => self.workers.iter().map(|workers| workers.get()).collect(),
        };
        scaling.batches = self.batch.iter().map(|batch| batch.get()).collect();
        (scaling.strong, scaling.steps, scaling.warmup_steps) =
            (self.strong, self.steps.map(usize::from), self.warmup_steps.into());
        scaling.repeats = self.repeats.get();
        scaling.memory = self.memory.map(|bytes| bytes as u64);
        scaling
    }

    fn labelled(&self, report: ScaleReport) -> ScaleReport {
        let Labels { name, description } = &self.labels;
        ScaleReport { name: name.clone().unwrap_or(report.name), description: description.clone(), ..report }
    }

    /// The report is saved after every row, so that stopping a long experiment loses only one.
    fn tell(&self, report: &ScaleReport, row: &ScaleRow) {
        release_freed_memory();
        let time = row
            .epoch_seconds
            .map_or("out of memory".into(), |seconds| words::duration(seconds) + " an epoch");
        say!("{} × {}: {time}", row.workers, words::count(row.batch_per_worker));
        let mut so_far = self.labelled(report.clone());
        so_far.notes.push(Note::warning("this experiment was saved before its end"));
        if let Err(error) = self.output.save(Report::Scale(so_far.into())) {
            say!("warning: {error}");
        }
    }
}

fn import(path: &Path, import: &Import) -> Result<ScaleReport> {
    let timings = read_timings(&clipscope_store::read(path)?)?;
    let name = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
    let times = timings.rows.iter().map(|row| (row.workers, row.batch_per_worker, row.epoch_seconds));
    Ok(ScaleReport::imported(name, times, timings.notes)
        .with_sizes(import.samples.map(usize::from), import.gradient_bytes))
}
