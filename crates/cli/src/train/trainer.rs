//! One run, from its flags to its report: new, continued, or over already.

use std::{collections::HashMap, hash::Hasher, path::Path, process::ExitCode, rc::Rc, time::Duration};

use anyhow::{Context, Result, bail, ensure};
use clap::Args;
use clipscope_experiment::{Report, Status, TrainReport};
use clipscope_formats::{File, read_model};
use clipscope_model::{Architecture, Note, Tensor};
use clipscope_train::{
    DEFAULT_ARCHITECTURE, Data, Existing, Folder, Hardware, Preset, Run, SavedRun, Start, TrainError,
};
use fnv::FnvHasher;

use super::{
    bert,
    flags::Flags,
    launch::Machine,
    request::{Request, Task},
    watch::{Follower, Watch},
};
use crate::{embedded, inputs, outputs::Output};

/// How a run ended.
pub(super) struct Outcome {
    pub(super) report: TrainReport,
    /// This is false if the run ended before its first result, so that its folder keeps the run that it was to replace.
    pub(super) is_saved: bool,
}

/// What `train` and `study` take beside the settings of their runs.
#[derive(Args)]
pub(super) struct TrainerFlags {
    #[command(flatten)]
    machine: Machine,
    /// Save this often within an epoch, as well as after each.
    #[arg(long, default_value = "300", value_name = "SECONDS")]
    checkpoint_every: u64,
    #[command(flatten)]
    pub(super) output: Output,
}

impl TrainerFlags {
    /// The leading process calls `lead`. Any other takes part in the runs that it starts, with its own path to the data.
    pub(super) fn launch(
        &self,
        data: &Option<String>,
        lead: impl FnOnce(&Hardware, Trainer) -> Result<ExitCode>,
    ) -> Result<ExitCode> {
        self.machine.launch(|hardware| {
            let mut trainer = Trainer::new(hardware, Duration::from_secs(self.checkpoint_every));
            if hardware.is_leader() {
                let code = lead(hardware, trainer)?;
                SavedRun::announce_end(hardware)?;
                return Ok(code);
            }
            while let Some(announced) = SavedRun::announced(hardware)? {
                trainer.join(announced, data)?.follow(hardware, &mut Follower::new(hardware))?;
            }
            Ok(ExitCode::SUCCESS)
        })
    }
}

pub(super) struct Trainer<'a> {
    hardware: &'a Hardware<'a>,
    pub(super) save_interval: Duration,
    /// The last data set stays open with the settings that named it, because a study's runs mostly share one.
    data: Option<([Option<String>; 4], Rc<Data>)>,
    /// Each starting model's digest is kept under its name, because some take a second to read.
    digests: HashMap<String, String>,
    /// This is off in a study, whose folders' names rest on the recipe's own batch.
    pub(super) fits_batch_to_data: bool,
}

impl<'a> Trainer<'a> {
    pub(super) fn new(hardware: &'a Hardware<'a>, save_interval: Duration) -> Self {
        Self { hardware, save_interval, data: None, digests: HashMap::new(), fits_batch_to_data: false }
    }

    /// `before_training` may still refuse, once the folder exists.
    pub(super) fn train(
        &mut self,
        flags: &Flags,
        out: &Path,
        existing: Existing,
        before_training: impl FnOnce() -> Result<()>,
    ) -> Result<Outcome> {
        Folder::check(out, existing)?;
        // A run that continues is read under its lock. A new one makes no folder until its inputs have passed.
        let (run, folder) = if existing == Existing::Resume && Folder::is_used(out) {
            let folder = Folder::open(out, existing)?;
            let saved = SavedRun::read(out)?;
            let saved = saved.with_context(|| {
                format!("{}: this folder holds no run to continue. Name another", out.display())
            })?;
            let request = continued_request(flags, &saved).with_context(|| out.display().to_string())?;
            if matches!(saved.report().status, Status::Finished | Status::Diverged) {
                if flags.names_data() {
                    saved.check_data(&*self.data(&request)?, request.limit, request.test_limit)?;
                }
                folder.save_report(Report::Train(saved.report().clone().into()))?;
                return before_training()
                    .map(|()| Outcome { report: saved.report().clone(), is_saved: true });
            }
            let run =
                saved.resume(&*self.data(&request)?, request.limit, request.test_limit, self.hardware)?;
            say!("Continuing from step {} of {}.", run.report().steps, run.report().planned_steps());
            (run, folder)
        } else {
            (self.begin(flags)?, Folder::open(out, existing)?)
        };
        before_training()?;
        let mut watch = Watch::new(run.report(), self.hardware);
        let report = run.train(self.hardware, &folder, self.save_interval, &mut watch)?;
        watch.show_news(&report);
        Ok(Outcome { report, is_saved: !folder.keeps_old_run() })
    }

    /// The path to the data of the run that was trained last.
    pub(super) fn data_path(&self) -> &str {
        self.data.as_ref().and_then(|open| open.0[0].as_deref()).unwrap_or("PATH")
    }

    /// Refuses a missing model or data set, so that a study does not stop for it after days.
    pub(super) fn check_files(&mut self, flags: &Flags) -> Result<()> {
        self.data(&flags.request(flags.task()))?;
        self.init_digest(flags).map(drop)
    }

    /// The input that is no longer what the run in this folder started from, if there is one.
    pub(super) fn changed_input(&mut self, flags: &Flags, saved: &SavedRun) -> Result<Option<String>> {
        let request = continued_request(flags, saved)?;
        if request.init_digest.is_some() && request.init_digest != self.init_digest(flags)? {
            return Ok(Some(flags.start().1.unwrap_or(bert::USUAL).to_owned()));
        }
        if !saved.knows_its_data() {
            return Ok(None);
        }
        match saved.check_data(&*self.data(&request)?, request.limit, request.test_limit) {
            Err(TrainError::OtherData { name, .. }) => Ok(Some(name)),
            checked => Ok(checked.map(|()| None)?),
        }
    }

    /// Hashes the starting model's file, and the files that it is read with.
    fn init_digest(&mut self, flags: &Flags) -> Result<Option<String>> {
        let is_bert = flags.task() == Task::Questions;
        let Some(name) = (if is_bert { Some(bert_name(flags)) } else { flags.start().1 }) else {
            return Ok(None);
        };
        if !self.digests.contains_key(name) {
            let mut hasher = FnvHasher::default();
            if is_bert {
                bert::model(name)?
                    .parameters()
                    .flat_map(Tensor::values)
                    .for_each(|value| hasher.write(&value.to_le_bytes()));
            } else {
                let file = init_file(name)?;
                read_model(&file, None).ok();
                let companions = file.companions();
                let beside = companions.iter().filter_map(|name| clipscope_store::read(Path::new(name)).ok());
                for part in beside.chain([file]) {
                    hasher.write(&part.bytes()?);
                }
            }
            self.digests.insert(name.to_owned(), format!("{:016x}", hasher.finish()));
        }
        Ok(self.digests.get(name).cloned())
    }

    /// Opens the run that the leader has announced, on this process's own copy of the data.
    pub(super) fn join(&mut self, announced: SavedRun, data: &Option<String>) -> Result<Run> {
        let mut request = started_request(&announced)?;
        request.data = data.clone().unwrap_or(request.data);
        Ok(announced.resume(&*self.data(&request)?, request.limit, request.test_limit, self.hardware)?)
    }

    pub(super) fn begin(&mut self, flags: &Flags) -> Result<Run> {
        if flags.has_idle_quantizers() {
            say!(
                "warning: without --bits the run is in full precision, and has no use for a method or an estimator"
            );
        }
        if flags.task() == Task::Questions {
            // The model may be a long download, so it comes last.
            let mut request = flags.request(Task::Questions);
            request.check()?;
            if let (Some(model), Some(_)) = (&flags.model, &flags.init) {
                ensure!(
                    bert::is_named(Some(model), None),
                    "--model {model} and --init name two models. Give one"
                );
            }
            let data = self.data(&request)?;
            request.init_digest = self.init_digest(flags)?;
            return Ok(Run::new(
                Start::Bert(bert::model(bert_name(flags))?.into()),
                &data,
                request.options(),
                self.hardware,
            )?);
        }
        let (named, init) = flags.start();
        let named: Option<Architecture> = named.map(str::parse).transpose().context("--model with --init")?;
        let (start, architecture) = match init {
            None => {
                let architecture = named.unwrap_or(DEFAULT_ARCHITECTURE);
                (Start::Scratch(architecture), architecture.to_string())
            }
            Some(init) => {
                let file = init_file(init)?;
                let model = flags.data.preparation.model(&file, read_model(&file, named)?)?;
                let architecture = model.architecture().unwrap_or_default();
                (Start::Model(model), architecture)
            }
        };
        let task = Task::Images { architecture: &architecture };
        let request = flags.request(task);
        request.check()?;
        let data = self.data(&request)?;
        let small_batch =
            Preset::small_batch(data.train_samples(request.limit)).filter(|_| self.fits_batch_to_data);
        let mut request = Flags { small_batch, ..flags.clone() }.request(task);
        request.init_digest = self.init_digest(flags)?;
        Ok(Run::new(start, &data, request.options(), self.hardware)?)
    }

    fn data(&mut self, request: &Request) -> Result<Rc<Data>> {
        let (classes, labels) = (request.preparation.classes.clone(), request.preparation.labels.clone());
        let names = [Some(request.data.clone()), request.data_name.clone(), classes, labels];
        if let Some((_, data)) = self.data.as_ref().filter(|open| open.0 == names) {
            return Ok(data.clone());
        }
        if request.is_of_questions {
            let mut data = bert::questions(Path::new(&request.data))?;
            data.name = request.data_name.clone().unwrap_or(data.name);
            return Ok(self.data.insert((names, Data::Questions(data).into())).1.clone());
        }
        let mut data = request.preparation.open(Path::new(&request.data), None)?;
        if !embedded::dataset(&request.data).is_empty() {
            data.notes.push(Note::info("the built-in Fashion-MNIST has few of the training images, and a model learns less from those. For all, run `clipscope data fetch fashion-mnist`").set("data", "fashion-mnist-full"));
        }
        data.name = request.data_name.clone().unwrap_or(data.name);
        Ok(self.data.insert((names, Data::Images(data.into()).into())).1.clone())
    }
}

fn bert_name(flags: &Flags) -> &str {
    flags.init.as_deref().or(flags.model.as_deref()).unwrap_or(bert::USUAL)
}

fn init_file(init: &str) -> Result<File> {
    if embedded::model(init).is_none() && !init.contains(['.', ':', '/', '\\']) && !Path::new(init).exists() {
        ensure!(
            init.parse::<Architecture>().is_err(),
            "{init}: an architecture has no weights to start from. Give it as --model"
        );
        let known: Vec<_> = Architecture::ALL.iter().map(ToString::to_string).collect();
        bail!(
            "{init}: there is no such architecture or file. Give a model's path, or one of {}, bert-base, bert-large",
            known.join(", ")
        );
    }
    inputs::model_file(Path::new(init))
}

fn continued_request(flags: &Flags, saved: &SavedRun) -> Result<Request> {
    flags.continuing(
        &started_request(saved)?,
        saved.report().model.architecture.as_deref().unwrap_or_default(),
    )
}

fn started_request(saved: &SavedRun) -> Result<Request> {
    let started = serde_json::from_value(saved.origin().clone()).ok();
    started
        .context("its checkpoint does not record the flags of its run. Start a new run from it with --init")
}
