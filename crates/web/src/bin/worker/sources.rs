//! The model and the data in use. The page names them, so that a link or Back can bring a pair back.

use std::{num::NonZeroUsize, sync::Arc};

use clipscope_engine::{DataOptions, Device, Monitor, Workbench};
use clipscope_experiment::QuantizeRequest;
use clipscope_formats::{Dataset, File, Opened, read_class_names, read_model};
use clipscope_model::{Normalization, Resize, Settings, Size, Tensor};
use clipscope_web::protocol::{BUILT_IN_MODELS, Names, Setup, Source};

use crate::{album::Album, arrival::Arrival, served};

/// A model's file is read again for each setup, which keeps one copy of its weights in memory and not two.
type Partners = (File, Arc<Dataset>);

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
    Pair(Names, Setup, Option<Box<Settings>>),
    /// Of a model that cannot be run.
    Weights { file: String, tensors: Vec<Tensor>, why: String },
}

#[derive(Default)]
pub(crate) struct Sources {
    pair: Option<Pair>,
    /// The pair before this one.
    previous: Option<Partners>,
    /// Opened, but without a partner that fits: models and data arrive one at a time.
    waiting_model: Option<File>,
    waiting_data: Option<Arc<Dataset>>,
    /// The pair that was last refused, with a setup that would make it fit.
    resized: Option<(Partners, Setup)>,
    /// Each file's name and its classes, the latest first.
    class_lists: Vec<(String, Vec<String>)>,
}

impl Sources {
    pub(crate) fn current(&mut self) -> Result<&mut Pair, String> {
        self.pair.as_mut().ok_or_else(|| "No model is open".into())
    }

    pub(crate) fn can_resize(&self) -> bool {
        self.resized.is_some()
    }

    pub(crate) async fn pair(&mut self, names: &Names, setup: &Setup) -> Result<&mut Pair, String> {
        if self.pair.as_ref().is_none_or(|pair| names_of(&pair.partners) != *names || pair.setup != *setup) {
            let pair =
                self.join((self.model(&names.model).await?, self.data(&names.data).await?), setup.clone())?;
            self.adopt(pair);
        }
        self.current()
    }

    /// Pairs what was opened with a waiting partner, or else with the one in use. Nothing changes unless that runs.
    pub(crate) async fn open(
        &mut self,
        source: Source,
        files: &[File],
        in_use: (Names, Setup),
        device: &mut Device,
        monitor: &mut impl Monitor,
    ) -> Result<Opening, String> {
        let resized = self.resized.take().filter(|_| source == Source::Resized);
        let arrival = Arrival::sort(source, files).await?;
        if let Some(file) = &arrival.model
            && let Opened::Weights(tensors, why) = read_model(file, None).map_err(text)?
        {
            return Ok(Opening::Weights { file: file.name.clone(), tensors, why: text(why) });
        }
        // Every checkpoint has the same file name, and a link that waits for one has settings of its own.
        let replaces_namesake = arrival
            .model
            .as_ref()
            .zip(self.pair.as_ref())
            .is_some_and(|(new, pair)| new.name == pair.partners.0.name);
        let model_before = Some(in_use.0.model.clone()).filter(|_| !replaces_namesake);
        let mut pair = match resized {
            Some((partners, setup)) => self.join(partners, setup)?,
            None => self.pair_up(arrival, in_use).await?,
        };
        // Calibration is where finite weights can still overflow.
        let mut trial = QuantizeRequest::default();
        trial.limit = Some(1);
        pair.workbench.quantize(device, &trial, monitor).await.map_err(text)?;
        let (names, trained) = (names_of(&pair.partners), pair.workbench.trained());
        let trained = trained.filter(|_| model_before.as_ref() != Some(&names.model));
        let settings = trained.and_then(|trained| Some(trained.settings.as_ref()?.plain().into()));
        let opening = Opening::Pair(names, pair.setup.clone(), settings);
        self.adopt(pair);
        (self.waiting_model, self.waiting_data) = (None, None);
        Ok(opening)
    }

    async fn pair_up(
        &mut self,
        arrival: Arrival,
        (names, mut setup): (Names, Setup),
    ) -> Result<Pair, String> {
        let Arrival { model, data, classes } = arrival;
        if let Some(list) = classes {
            self.class_lists.insert(0, (list.name.clone(), read_class_names(&list).map_err(text)?));
            setup.classes = Some(list.name);
        }
        // A setup belongs to its model, and a list of classes to both.
        let setup_for = |partners: &Partners| match names_of(partners) {
            found if found == names => setup.clone(),
            found if found.model == names.model => Setup { classes: None, ..setup.clone() },
            _ => Setup::default(),
        };
        if let Some(partners) =
            model.clone().or(self.waiting_model.clone()).zip(data.clone().or(self.waiting_data.clone()))
            && let Ok(pair) = self.join(partners.clone(), setup_for(&partners))
        {
            return Ok(pair);
        }
        let complete = async {
            let model =
                if let Some(model) = model.clone() { model } else { self.model(&names.model).await? };
            Ok::<Partners, String>((
                model,
                if let Some(data) = data.clone() { data } else { self.data(&names.data).await? },
            ))
        };
        let partners = complete.await;
        let message =
            match partners.clone().and_then(|partners| self.join(partners.clone(), setup_for(&partners))) {
                Ok(pair) => return Ok(pair),
                Err(message) => message,
            };
        self.resized = partners.ok().and_then(|partners| Some((partners.clone(), self.resizing(partners)?)));
        let kept = match (&model, &data) {
            (Some(model), None) => format!(". {} is kept, in case you open data that it fits", model.name),
            (None, Some(data)) => format!(". {} is kept, in case you open a model that fits it", data.name),
            _ => String::new(),
        };
        self.waiting_model = model.or(self.waiting_model.take());
        self.waiting_data = data.or(self.waiting_data.take());
        Err(message + &kept)
    }

    /// A setup that brings the images to the model's size, if that is all they lack.
    fn resizing(&self, partners: Partners) -> Option<Setup> {
        let input = read_model(&partners.0, None).ok()?.runnable().ok()?.usual_input()?;
        let mut setup = Setup::default();
        setup.preprocessing.resize = Some(Resize::Exactly(Size { height: input.height, width: input.width }));
        self.join(partners, setup).ok().map(|pair| pair.setup)
    }

    fn join(&self, partners: Partners, setup: Setup) -> Result<Pair, String> {
        let (file, mut data) = (&partners.0, partners.1.clone());
        let is_built_in = BUILT_IN_MODELS.contains(&file.name.as_str());
        let model =
            read_model(file, setup.architecture).and_then(Opened::runnable).map_err(text)?.known(is_built_in);
        if let Some(name) = &setup.classes {
            let list = self.class_lists.iter().find(|list| list.0 == *name).ok_or_else(|| not_open(name))?;
            data = (*data).clone().with_classes(name, list.1.clone()).map_err(text)?.into();
        }
        let mut options = DataOptions::default();
        options.calibration = setup.calibration.and_then(NonZeroUsize::new).unwrap_or(options.calibration);
        options.preprocessing = setup.preprocessing;
        options.normalization =
            Normalization::given(&setup.mean, &setup.std).or(is_built_in.then(Normalization::default));
        let workbench = Workbench::open(&model, data.clone(), options).map_err(text)?;
        Ok(Pair { album: Album { data, intake: workbench.intake() }, partners, setup, workbench })
    }

    fn adopt(&mut self, pair: Pair) {
        let names = names_of(&pair.partners);
        let before = self.pair.replace(pair).map(|before| before.partners);
        self.previous = before.filter(|before| names_of(before) != names).or(self.previous.take());
    }

    fn held(&self) -> impl Iterator<Item = &Partners> {
        self.pair.iter().map(|pair| &pair.partners).chain(&self.previous)
    }

    async fn model(&self, name: &str) -> Result<File, String> {
        match self.held().map(|held| &held.0).chain(&self.waiting_model).find(|model| model.name == name) {
            Some(model) => Ok(model.clone()),
            None if BUILT_IN_MODELS.contains(&name) => served::model(name).await,
            None => Err(not_open(name)),
        }
    }

    async fn data(&self, name: &str) -> Result<Arc<Dataset>, String> {
        match self.held().map(|held| &held.1).chain(&self.waiting_data).find(|data| data.name == name) {
            Some(data) => Ok(data.clone()),
            None => served::data(name).await?.map(Arc::new).ok_or_else(|| not_open(name)),
        }
    }
}

fn names_of((model, data): &Partners) -> Names {
    Names { model: model.name.clone(), data: data.name.clone() }
}

fn not_open(name: &str) -> String {
    format!("These settings are for {name}, and a link does not carry files. Drop it on the page")
}

pub(crate) fn text(error: impl ToString) -> String {
    error.to_string()
}
