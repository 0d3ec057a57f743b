//! The model and the data in use. The page names them, so that a link or Back can bring a pair back.

use std::rc::Rc;

use clipscope_engine::{DataOptions, Device, Unwatched, Workbench};
use clipscope_experiment::QuantizeRequest;
use clipscope_formats::{Dataset, is_dataset_file};
use clipscope_web::protocol::{BUILT_IN_DATA, BUILT_IN_MODELS, Names, Source};
use web_sys::File;

use crate::reading::{Tensors, built_in_data, built_in_model, own_data, own_tensors, text};

/// A model and a data set that fit each other.
pub(crate) struct Pair {
    model: Tensors,
    pub(crate) data: Rc<Dataset>,
    pub(crate) workbench: Workbench,
}

impl Pair {
    fn new(model: Tensors, data: Rc<Dataset>) -> Result<Self, String> {
        let workbench = Workbench::from_weights(&model.0, &model.1, data.clone(), DataOptions::default());
        Ok(Self { workbench: workbench.map_err(text)?, model, data })
    }

    fn names(&self) -> Names {
        Names { model: self.model.0.clone(), data: self.data.name.clone() }
    }
}

#[derive(Default)]
pub(crate) struct Sources {
    pair: Option<Pair>,
    /// The pair before this one.
    previous: Option<(Tensors, Rc<Dataset>)>,
    /// Opened, but without a partner that fits: models and data arrive one at a time.
    waiting_model: Option<Tensors>,
    waiting_data: Option<Rc<Dataset>>,
}

impl Sources {
    pub(crate) async fn pair(&mut self, names: &Names) -> Result<&mut Pair, String> {
        if self.pair.as_ref().is_none_or(|pair| pair.names() != *names) {
            let pair = Pair::new(self.model(&names.model).await?, self.data(&names.data).await?)?;
            self.adopt(pair);
        }
        self.pair.as_mut().ok_or_else(|| "No model is open".into())
    }

    /// Pairs what was opened with a waiting partner, or else with the one in `in_use`. Nothing changes unless that runs.
    pub(crate) async fn open(
        &mut self,
        source: Source,
        files: Vec<File>,
        in_use: &Names,
        device: &mut Device,
    ) -> Result<Names, String> {
        let (model, data) = read_source(source, files).await?;
        let waiting =
            model.clone().or(self.waiting_model.clone()).zip(data.clone().or(self.waiting_data.clone()));
        let mut pair = match waiting.and_then(|(model, data)| Pair::new(model, data).ok()) {
            Some(pair) => pair,
            None => self.complete(model.clone(), data.clone(), in_use).await.map_err(|message| {
                let kept = match (&model, &data) {
                    (Some(model), None) => {
                        format!(". {} is kept, in case you open data that it fits", model.0)
                    }
                    (None, Some(data)) => {
                        format!(". {} is kept, in case you open a model that fits it", data.name)
                    }
                    _ => String::new(),
                };
                self.waiting_model = model.or(self.waiting_model.take());
                self.waiting_data = data.or(self.waiting_data.take());
                message + &kept
            })?,
        };
        // Calibration is where finite weights can still overflow.
        let mut trial = QuantizeRequest::default();
        trial.limit = Some(1);
        pair.workbench.quantize(device, &trial, &mut Unwatched).await.map_err(text)?;
        let names = pair.names();
        self.adopt(pair);
        (self.waiting_model, self.waiting_data) = (None, None);
        Ok(names)
    }

    async fn complete(
        &self,
        model: Option<Tensors>,
        data: Option<Rc<Dataset>>,
        in_use: &Names,
    ) -> Result<Pair, String> {
        let model = match model {
            Some(model) => model,
            None => self.model(&in_use.model).await?,
        };
        match data {
            Some(data) => Pair::new(model, data),
            None => Pair::new(model, self.data(&in_use.data).await?),
        }
    }

    fn adopt(&mut self, pair: Pair) {
        self.previous = self.pair.replace(pair).map(|before| (before.model, before.data));
    }

    fn held(&self) -> impl Iterator<Item = (&Tensors, &Rc<Dataset>)> {
        let current = self.pair.iter().map(|pair| (&pair.model, &pair.data));
        current.chain(self.previous.iter().map(|(model, data)| (model, data)))
    }

    async fn model(&self, name: &str) -> Result<Tensors, String> {
        match self.held().map(|held| held.0).find(|model| model.0 == name) {
            Some(model) => Ok(model.clone()),
            None if BUILT_IN_MODELS.contains(&name) => built_in_model(name).await,
            None => Err(not_open(name)),
        }
    }

    async fn data(&self, name: &str) -> Result<Rc<Dataset>, String> {
        match self.held().map(|held| held.1).find(|data| data.name == name) {
            Some(data) => Ok(data.clone()),
            None if name == BUILT_IN_DATA => built_in_data().await,
            None => Err(not_open(name)),
        }
    }
}

fn not_open(name: &str) -> String {
    format!("These settings are for {name}, and a link does not carry files. Drop it on the page")
}

async fn read_source(
    source: Source,
    files: Vec<File>,
) -> Result<(Option<Tensors>, Option<Rc<Dataset>>), String> {
    let has_data = files.iter().any(|file| is_dataset_file(&file.name()));
    let weights = files.iter().find(|file| file.name().to_lowercase().ends_with(".safetensors"));
    Ok(match source {
        Source::BuiltInModel(name) => (Some(built_in_model(&name).await?), None),
        Source::BuiltInData => (None, Some(built_in_data().await?)),
        Source::DataFiles => (None, Some(own_data(&files).await?)),
        Source::DroppedFiles if has_data && weights.is_none() => (None, Some(own_data(&files).await?)),
        Source::DroppedFiles if has_data => {
            (Some(own_tensors(weights).await?), Some(own_data(&files).await?))
        }
        _ => (Some(own_tensors(weights.or(files.first())).await?), None),
    })
}
