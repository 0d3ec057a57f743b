//! A model with the data that it learns from. All that the training loop must know of either is here.

use std::sync::Arc;

use burn_backend::tensor::Device;
use clipscope_engine::Preprocessor;
use clipscope_experiment::TrainReport;
use clipscope_formats::{Bert, BuiltModel, Dataset, Images, Trainable};
use clipscope_model::Note;

use crate::{
    Questions, TrainError,
    feed::Feed,
    images::{Loader, options_of},
    kernels::Kernels,
    memory::Footprint,
    net::Net,
    selection::train_split,
    squad::Splits,
};

/// What a run is given to learn from.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Data {
    Images(Box<Dataset>),
    Questions(Questions),
}

#[derive(Clone, Debug)]
pub(crate) enum Task {
    /// `data` always has a training split and a test split.
    Images {
        model: Box<BuiltModel>,
        data: Box<Dataset>,
    },
    Questions {
        model: Box<Bert>,
        splits: Splits,
    },
}

impl Data {
    /// How many images a run with this limit trains on. Questions are counted only once they are in windows.
    pub fn train_samples(&self, limit: Option<usize>) -> usize {
        let Self::Images(data) = self else { return usize::MAX };
        let of_one_split = data.test.count() - data.test.count().div_ceil(10);
        data.train.as_ref().map_or(of_one_split, Images::count).min(limit.unwrap_or(usize::MAX))
    }

    /// The error for giving this data to a model of the other kind.
    pub(crate) fn misfit(&self, model: &str) -> TrainError {
        match self {
            Self::Images(data) => TrainError::asking(
                format!("{}: these are images, and {model} answers questions", data.name),
                [Note::advice("Give SQuAD's JSON").give("data")],
            ),
            Self::Questions(data) => TrainError::asking(
                format!("{}: these are questions, and {model} classifies images", data.name),
                [Note::advice("Train a BERT").set("model", "bert-base")],
            ),
        }
    }
}

impl Task {
    pub(crate) fn model(&self) -> Trainable {
        match self {
            Self::Images { model, .. } => Trainable::Graph(model.clone()),
            Self::Questions { model, .. } => Trainable::Bert(model.clone()),
        }
    }

    pub(crate) fn net<K: Kernels>(
        &self,
        report: &TrainReport,
        device: &Device<K::Backend>,
    ) -> Result<Net<K>, TrainError> {
        let (qat, dropout) = (report.quantization.as_ref(), report.recipe.dropout);
        match self {
            Self::Images { model, .. } => Net::new(&model.graph, qat, dropout, device)
                .map_err(|error| TrainError::Input(format!("{}: {error}", report.model.name))),
            Self::Questions { model, splits } => {
                Ok(Net::of_bert(model, splits.test.max_length, qat, dropout, device))
            }
        }
    }

    /// Returns the feed to train on and the feed to test on.
    pub(crate) fn feeds(&self, report: &TrainReport) -> Result<[Feed; 2], TrainError> {
        match self {
            Self::Images { model, data } => {
                let preprocessor =
                    Preprocessor::new(model.network.input_shape(), options_of(model).preprocessing);
                let feed = |images: &Images| {
                    Feed(Arc::new(Loader {
                        images: images.clone(),
                        preprocessor,
                        shape: model.network.input_shape(),
                        normalization: report
                            .data
                            .images
                            .clone()
                            .map(|it| it.normalization)
                            .unwrap_or_default(),
                    }))
                };
                Ok([train_split(data), &data.test].map(feed))
            }
            Self::Questions { splits, .. } => Ok([Feed(splits.train.clone()), Feed(splits.test.clone())]),
        }
    }

    pub(crate) fn footprint(&self, report: &TrainReport) -> Footprint {
        match self {
            Self::Images { model, .. } => Footprint::of(&model.network, report),
            Self::Questions { model, splits } => {
                Footprint::of_bert(model.config(), splits.train.longest().max(splits.test.longest()), report)
            }
        }
    }

    /// How many answers a model that only guesses chooses from.
    pub(crate) fn choices(&self) -> usize {
        match self {
            Self::Images { model, .. } => model.network.classes(),
            Self::Questions { splits, .. } => splits.test.max_length,
        }
    }
}
