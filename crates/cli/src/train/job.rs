//! One run, from its flags to its report: new, continued, or over already.

use std::{path::Path, process::ExitCode, rc::Rc, time::Duration};

use anyhow::{Context, Result, bail, ensure};
use clap::Args;
use clipscope_experiment::{Report, Status, TrainReport};
use clipscope_formats::{File, read_model};
use clipscope_model::Architecture;
use clipscope_train::{Data, Existing, Folder, Hardware, Run, SavedRun, Start};

use super::{
    bert,
    flags::Flags,
    launch::Machine,
    request::{Request, Task},
    watch::{Follower, Watch},
};
use crate::{embedded, inputs, options::Output};

/// What `train` and `study` take beside the settings of their runs.
#[derive(Args)]
pub(super) struct Job {
    #[command(flatten)]
    machine: Machine,
    /// Save this often within an epoch, as well as after each.
    #[arg(long, default_value = "300", value_name = "SECONDS")]
    checkpoint_every: u64,
    #[command(flatten)]
    pub(super) output: Output,
}

impl Job {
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
    save_interval: Duration,
    /// The last that was opened, and what named it. A study's runs mostly share one.
    data: Option<([Option<String>; 3], Rc<Data>)>,
    /// Each takes a second to read.
    checked_berts: Vec<String>,
}

impl<'a> Trainer<'a> {
    pub(super) fn new(hardware: &'a Hardware<'a>, save_interval: Duration) -> Self {
        Self { hardware, save_interval, data: None, checked_berts: Vec::new() }
    }

    /// `before_training` may still refuse, once the folder exists.
    pub(super) fn train(
        &mut self,
        flags: &Flags,
        out: &Path,
        existing: Existing,
        before_training: impl FnOnce() -> Result<()>,
    ) -> Result<TrainReport> {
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
                return before_training().map(|()| saved.report().clone());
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
        Ok(report)
    }

    /// Of the run that was trained last.
    pub(super) fn data_path(&self) -> &str {
        self.data.as_ref().and_then(|open| open.0[0].as_deref()).unwrap_or("PATH")
    }

    /// Refuses a missing model or data set, so that a study does not stop for it after days.
    pub(super) fn check_files(&mut self, flags: &Flags) -> Result<()> {
        if flags.task() == Task::Questions {
            self.data(&flags.request(Task::Questions))?;
            let name = bert_name(flags);
            if !self.checked_berts.iter().any(|checked| checked == name) {
                self.checked_berts.push(bert::model(name).map(|_| name.to_owned())?);
            }
            return Ok(());
        }
        if let Some(init) = flags.start().1 {
            init_file(init)?;
        }
        self.data(&flags.request(Task::ANY_IMAGES)).map(drop)
    }

    /// The run that the leader has announced, on this process's own copy of the data.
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
            let request = flags.request(Task::Questions);
            request.check()?;
            if let (Some(model), Some(_)) = (&flags.model, &flags.init) {
                ensure!(
                    bert::is_named(Some(model), None),
                    "--model {model} and --init name two models. Give one"
                );
            }
            let data = self.data(&request)?;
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
                let architecture = named.unwrap_or(Architecture::Lenet);
                (Start::Scratch(architecture), architecture.to_string())
            }
            Some(init) => {
                let is_built_in = embedded::model(init).is_some();
                let model = read_model(&init_file(init)?, named)?.runnable()?.known(is_built_in);
                let architecture = model.architecture().unwrap_or_default();
                (Start::Model(model), architecture)
            }
        };
        let request = flags.request(Task::Images { architecture: &architecture });
        request.check()?;
        Ok(Run::new(start, &*self.data(&request)?, request.options(), self.hardware)?)
    }

    fn data(&mut self, request: &Request) -> Result<Rc<Data>> {
        let names =
            [Some(request.data.clone()), request.data_name.clone(), request.preparation.classes.clone()];
        if let Some((_, data)) = self.data.as_ref().filter(|open| open.0 == names) {
            return Ok(data.clone());
        }
        if request.is_of_questions {
            let mut data = bert::questions(Path::new(&request.data))?;
            data.name = request.data_name.clone().unwrap_or(data.name);
            return Ok(self.data.insert((names, Data::Questions(data).into())).1.clone());
        }
        let mut data = request.preparation.open(Path::new(&request.data))?;
        if !embedded::dataset(&request.data).is_empty() {
            data.notes.push("the built-in Fashion-MNIST has few of the training images, and a model learns less from those. For all, run `clipscope data fetch fashion-mnist` and give --data fashion-mnist-full".into());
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
