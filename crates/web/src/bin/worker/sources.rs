//! The model and the data in use. The page names them, so that a link or Back can bring a pair back.

use std::num::NonZeroUsize;

use clipscope_engine::{DataOptions, Device, Error, Monitor, Settled, Workbench};
use clipscope_experiment::QuantizeRequest;
use clipscope_formats::{File, Model, Opened, read_class_names, read_model};
use clipscope_model::{Normalization, Settings, Tensor};
use clipscope_web::protocol::{BUILT_IN_MODELS, Names, Setup, Source};

use crate::{album::Album, arrival::Arrival, data::Data, served};

/// A model's file is read again for each setup, which keeps one copy of its weights in memory and not two.
type Partners = (File, Data);

/// A model and a data set that fit each other.
pub(crate) struct Pair {
    partners: Partners,
    setup: Setup,
    pub(crate) album: Album,
    pub(crate) workbench: Workbench,
}

/// What opening files led to.
pub(crate) enum Opening {
    /// With the settings of a checkpoint that was not in use before.
    Pair(Names, Box<Setup>, Option<Box<Settings>>),
    /// Of a model that cannot be run.
    Weights { file: File, tensors: Vec<Tensor>, why: String },
}

#[derive(Default)]
pub(crate) struct Sources {
    pair: Option<Pair>,
    /// The pair before this one.
    previous: Option<Partners>,
    /// Opened, but without a partner that fits: models and data arrive one at a time.
    waiting_model: Option<File>,
    waiting_data: Option<Data>,
    /// The pair that was last asked about, with the answers so far.
    pending: Option<(Partners, Setup)>,
    /// Each file's name and its classes, the latest first.
    class_lists: Vec<(String, Vec<String>)>,
}

impl Sources {
    pub(crate) fn current(&mut self) -> Result<&mut Pair, Error> {
        self.pair.as_mut().ok_or_else(|| Error::Input("No model is open".into()))
    }

    pub(crate) async fn pair(
        &mut self,
        names: &Names,
        setup: &Setup,
        device: &mut Device,
        monitor: &mut impl Monitor,
    ) -> Result<&mut Pair, Error> {
        if self.pair.as_ref().is_none_or(|pair| names_of(&pair.partners) != *names || pair.setup != *setup) {
            let partners = (self.model(&names.model).await?, self.data(&names.data).await?);
            let pair = self.join(partners, setup.clone(), device, monitor).await?;
            self.adopt(pair);
        }
        self.current()
    }

    pub(crate) fn forget_question(&mut self) {
        self.pending = None;
    }

    /// Pairs what was opened with a waiting partner, or else with the one in use. Nothing changes unless that runs.
    pub(crate) async fn open(
        &mut self,
        source: Source,
        files: &[File],
        mut in_use: (Names, Setup),
        device: &mut Device,
        monitor: &mut impl Monitor,
    ) -> Result<Opening, Error> {
        let mut answers = if let Source::Answered(answers) = &source { answers.clone() } else { Vec::new() };
        let arrival = Arrival::sort(source, files).await?;
        if let Some(file) = &arrival.model
            && let Opened::Weights(tensors, why) = read_model(file, None)?
        {
            return Ok(Opening::Weights { file: file.clone(), tensors, why: why.to_string() });
        }
        if let Some(list) = &arrival.classes {
            self.class_lists.insert(0, (list.name.clone(), read_class_names(list)?));
            answers.push(("classes".into(), list.name.clone()));
        }
        // Every checkpoint has the same file name, and a link that waits for one has settings of its own.
        let replaces_namesake = arrival
            .model
            .as_ref()
            .zip(self.pair.as_ref())
            .is_some_and(|(new, pair)| new.name == pair.partners.0.name);
        let model_before = Some(in_use.0.model.clone()).filter(|_| !replaces_namesake);
        // The answers were about the files that these replace.
        let held_data = self.pair.as_ref().map(|pair| &pair.partners.1.name);
        if replaces_namesake {
            in_use.1 = Setup::default();
        } else if arrival.data.as_ref().is_some_and(|data| Some(&data.name) == held_data) {
            in_use.1 = for_other_data(&in_use.1);
        }
        self.pending.take_if(|_| answers.is_empty());
        let mut pair = match self.pending.clone() {
            Some((partners, setup)) => {
                self.ask(partners, answered(setup, &answers)?, device, monitor).await?
            }
            None => self.pair_up(arrival, (in_use.0, answered(in_use.1, &answers)?), device, monitor).await?,
        };
        // Calibration is where finite weights can still overflow.
        let mut trial = QuantizeRequest::default();
        trial.limit = Some(1);
        pair.workbench.quantize(device, &trial, monitor).await?;
        let (names, trained) = (names_of(&pair.partners), pair.workbench.trained());
        let trained = trained.filter(|_| model_before.as_ref() != Some(&names.model));
        let settings = trained.and_then(|trained| Some(trained.settings.as_ref()?.plain().into()));
        let opening = Opening::Pair(names, pair.setup.clone().into(), settings);
        self.adopt(pair);
        (self.waiting_model, self.waiting_data) = (None, None);
        Ok(opening)
    }

    async fn pair_up(
        &mut self,
        Arrival { model, data, .. }: Arrival,
        (names, setup): (Names, Setup),
        device: &mut Device,
        monitor: &mut impl Monitor,
    ) -> Result<Pair, Error> {
        // A setup belongs to its model, and a list of classes to both.
        let setup_for = |partners: &Partners| match names_of(partners) {
            found if found == names => setup.clone(),
            found if found.model == names.model => for_other_data(&setup),
            _ => Setup::default(),
        };
        let waiting =
            model.clone().or(self.waiting_model.clone()).zip(data.clone().or(self.waiting_data.clone()));
        let partners = match waiting.filter(|partners| have_one_size(partners, &setup_for(partners))) {
            Some(partners) => Ok(partners),
            None => self.completed(model.clone(), data.clone(), &names).await,
        };
        let outcome = match partners {
            Ok(partners) => self.ask(partners.clone(), setup_for(&partners), device, monitor).await,
            Err(error) => Err(error),
        };
        outcome.map_err(|error| {
            let mut question = error.into_question();
            question.cause += &match (&model, &data) {
                (Some(model), None) => {
                    format!(". {} is kept, in case you open data that it fits", model.name)
                }
                (None, Some(data)) => {
                    format!(". {} is kept, in case you open a model that fits it", data.name)
                }
                _ => String::new(),
            };
            self.waiting_model = model.or(self.waiting_model.take());
            self.waiting_data = data.or(self.waiting_data.take());
            Error::Question(question)
        })
    }

    /// With the model or the data in use, where either is missing.
    async fn completed(
        &self,
        model: Option<File>,
        data: Option<Data>,
        in_use: &Names,
    ) -> Result<Partners, Error> {
        let model = if let Some(model) = model { model } else { self.model(&in_use.model).await? };
        Ok((model, if let Some(data) = data { data } else { self.data(&in_use.data).await? }))
    }

    /// As [`Sources::join`], but a pair that is refused waits for its answer.
    async fn ask(
        &mut self,
        partners: Partners,
        setup: Setup,
        device: &mut Device,
        monitor: &mut impl Monitor,
    ) -> Result<Pair, Error> {
        let outcome = self.join(partners.clone(), setup.clone(), device, monitor).await;
        match outcome {
            Ok(_) => self.pending = None,
            Err(Error::Question(_)) => self.pending = Some((partners, setup)),
            // An answer that cannot be used leaves its question open.
            Err(_) => {}
        }
        outcome
    }

    async fn join(
        &self,
        partners: Partners,
        setup: Setup,
        device: &mut Device,
        monitor: &mut impl Monitor,
    ) -> Result<Pair, Error> {
        let (model, mut data) =
            (open_model(&partners.0, &setup)?, partners.1.with_labels(setup.labels.as_deref())?);
        if let Some(name) = &setup.classes {
            let (source, list) = match self.class_lists.iter().find(|list| list.0 == *name) {
                Some(list) => (name.as_str(), list.1.clone()),
                None if name.contains(',') => {
                    ("the list", read_class_names(&File::new("the list", name.as_bytes()))?)
                }
                None => return Err(not_open(name)),
            };
            data = (*data).clone().with_classes(source, list)?.into();
        }
        let workbench = Workbench::of(
            Settled::new(&model, data, options(&partners.0, &setup), false, device, monitor).await?,
        )?;
        Ok(Pair {
            album: Album { data: workbench.data().clone(), intake: workbench.intake() },
            partners,
            setup,
            workbench,
        })
    }

    fn adopt(&mut self, pair: Pair) {
        let names = names_of(&pair.partners);
        let before = self.pair.replace(pair).map(|before| before.partners);
        self.previous = before.filter(|before| names_of(before) != names).or(self.previous.take());
    }

    fn held(&self) -> impl Iterator<Item = &Partners> {
        self.pair.iter().map(|pair| &pair.partners).chain(&self.previous)
    }

    async fn model(&self, name: &str) -> Result<File, Error> {
        match self.held().map(|held| &held.0).chain(&self.waiting_model).find(|model| model.name == name) {
            Some(model) => Ok(model.clone()),
            None if BUILT_IN_MODELS.contains(&name) => served::model(name).await,
            None => Err(not_open(name)),
        }
    }

    async fn data(&self, name: &str) -> Result<Data, Error> {
        match self.held().map(|held| &held.1).chain(&self.waiting_data).find(|data| data.name == name) {
            Some(data) => Ok(data.clone()),
            None => served::data(name).await?.ok_or_else(|| not_open(name)),
        }
    }
}

fn names_of((model, data): &Partners) -> Names {
    Names { model: model.name.clone(), data: data.name.clone() }
}

fn for_other_data(setup: &Setup) -> Setup {
    let mut kept = Setup { classes: None, ..setup.clone() };
    kept.forget_data();
    kept
}

fn not_open(name: &str) -> Error {
    Error::Input(format!(
        "These settings are for {name}, and a link does not carry files. Drop it on the page"
    ))
}

fn answered(mut setup: Setup, answers: &[(String, String)]) -> Result<Setup, Error> {
    for (key, value) in answers {
        setup.set(key, value).map_err(|error| Error::Input(format!("The {key}: {error}")))?;
    }
    Ok(setup)
}

fn is_built_in(model: &File) -> bool {
    BUILT_IN_MODELS.contains(&model.name.as_str())
}

fn open_model(file: &File, setup: &Setup) -> Result<Model, Error> {
    let model = read_model(file, setup.architecture)?.runnable()?.known(is_built_in(file));
    Ok(model.choose(setup.output.as_deref(), setup.variant.as_deref())?)
}

fn options(model: &File, setup: &Setup) -> DataOptions {
    let mut options = DataOptions::default();
    options.calibration = setup.calibration.and_then(NonZeroUsize::new).unwrap_or(options.calibration);
    (options.preprocessing, options.numbering) = (setup.preprocessing, setup.numbering);
    options.normalization =
        Normalization::given(&setup.mean, &setup.std).or(is_built_in(model).then(Normalization::default));
    options.rgb = setup.rgb || is_built_in(model);
    options
}

/// Image files can be brought to any size, and arrays only when the user asks.
fn have_one_size((model, data): &Partners, setup: &Setup) -> bool {
    let is_resized = setup.preprocessing.resize.is_some() || setup.preprocessing.crop.is_some();
    is_resized
        || data.shape().is_none_or(|shape| open_model(model, setup).is_ok_and(|model| model.accepts(shape)))
}
