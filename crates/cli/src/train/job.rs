//! One run, from its flags to its report: new, continued, or over already.

use std::{path::Path, rc::Rc, time::Duration};

use anyhow::{Context, Result, bail, ensure};
use clipscope_experiment::{Report, Status, TrainReport};
use clipscope_formats::{Dataset, File, read_model};
use clipscope_model::Architecture;
use clipscope_train::{Device, Existing, Folder, Run, SavedRun, Start};

use super::{flags::Flags, request::Request, watch::Watch};
use crate::{embedded, inputs};

pub(super) struct Trainer {
    device: Device,
    save_interval: Duration,
    /// The last that was opened, and what named it. A study's runs mostly share one.
    data: Option<([Option<String>; 3], Rc<Dataset>)>,
}

impl Trainer {
    pub(super) fn new(device: Device, save_interval: Duration) -> Self {
        Self { device, save_interval, data: None }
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
                saved.resume(&*self.data(&request)?, request.limit, request.test_limit, &self.device)?;
            say!("Continuing from step {} of {}.", run.report().steps, run.report().planned_steps());
            (run, folder)
        } else {
            (self.begin(flags)?, Folder::open(out, existing)?)
        };
        before_training()?;
        for warning in run.report().notes.iter().filter(|note| note.starts_with("warning: ")) {
            say!("{warning}");
        }
        let mut watch = Watch::new(run.report());
        let report = run.train(&folder, self.save_interval, &mut watch)?;
        watch.show_epochs(&report);
        Ok(report)
    }

    /// Of the run that was trained last.
    pub(super) fn data_path(&self) -> &str {
        self.data.as_ref().and_then(|open| open.0[0].as_deref()).unwrap_or("PATH")
    }

    /// Refuses a missing model or data set, so that a study does not stop for it after days.
    pub(super) fn check_files(&mut self, flags: &Flags) -> Result<()> {
        if let Some(init) = flags.start().1 {
            init_file(init)?;
        }
        self.data(&flags.request("")).map(drop)
    }

    fn begin(&mut self, flags: &Flags) -> Result<Run> {
        if flags.has_idle_quantizers() {
            say!(
                "warning: without --bits the run is in full precision, and has no use for a method or an estimator"
            );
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
                (Start::From(model), architecture)
            }
        };
        let request = flags.request(&architecture);
        request.options().check()?;
        Ok(Run::new(start, &*self.data(&request)?, request.options(), &self.device)?)
    }

    fn data(&mut self, request: &Request) -> Result<Rc<Dataset>> {
        let names =
            [Some(request.data.clone()), request.data_name.clone(), request.preparation.classes.clone()];
        if let Some((_, data)) = self.data.as_ref().filter(|open| open.0 == names) {
            return Ok(data.clone());
        }
        let mut data = request.preparation.open(Path::new(&request.data))?;
        if !embedded::dataset(&request.data).is_empty() {
            data.notes.push("the built-in Fashion-MNIST has few of the training images, so it needs a small --batch, such as 16. For all, run `clipscope data fetch fashion-mnist` and give --data fashion-mnist-full".into());
        }
        data.name = request.data_name.clone().unwrap_or(data.name);
        Ok(self.data.insert((names, data.into())).1.clone())
    }
}

fn init_file(init: &str) -> Result<File> {
    if embedded::model(init).is_none() && !init.contains(['.', ':', '/', '\\']) && !Path::new(init).exists() {
        ensure!(
            init.parse::<Architecture>().is_err(),
            "{init}: an architecture has no weights to start from. Give it as --model"
        );
        let known: Vec<_> = Architecture::ALL.iter().map(ToString::to_string).collect();
        bail!(
            "{init}: there is no such architecture or file. Give a model's path, or one of {}",
            known.join(", ")
        );
    }
    inputs::model_file(Path::new(init))
}

fn continued_request(flags: &Flags, saved: &SavedRun) -> Result<Request> {
    let Ok(started) = serde_json::from_value(saved.origin().clone()) else {
        bail!("its checkpoint does not record the flags of its run. Start a new run from it with --init");
    };
    flags.continuing(&started, saved.report().model.architecture.as_deref().unwrap_or_default())
}
