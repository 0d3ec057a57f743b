//! A data set with its files, which are read again when other labels are asked for.

use std::{rc::Rc, sync::Arc};

use clipscope_engine::Error;
use clipscope_formats::{
    Dataset, File, FormatError, Model, NO_LABELS, find_dataset, read_dataset, read_dataset_with, read_inputs,
};
use clipscope_model::Shape;

#[derive(Clone)]
pub(super) struct Data {
    name: String,
    files: Rc<[File]>,
    /// This is absent if the user must first say where the labels are, or only a model can make sense of the files.
    usual: Option<Arc<Dataset>>,
}

impl Data {
    /// For files that are known to be data.
    pub(super) fn read(name: &str, files: &[File]) -> Result<Self, Error> {
        Self::of(name, files, read_dataset(name, files))
            .or_else(|error| Self::awaiting_a_model(name, files).ok_or(error))
    }

    /// Returns `None` if the files hold no data set of at least so many images.
    pub(super) fn find(name: &str, files: &[File], fewest: usize) -> Result<Option<Self>, Error> {
        let found =
            find_dataset(name, files, None).map(|data| data.filter(|data| data.test.count() >= fewest));
        found.transpose().map(|outcome| Self::of(name, files, outcome)).transpose()
    }

    /// Arrays and tables may be a model's inputs by name, or its rows of features. They are read once it is known.
    pub(super) fn awaiting_a_model(name: &str, files: &[File]) -> Option<Self> {
        let may_hold_inputs = files.iter().any(|file| file.has_extension(&["npy", "npz", "csv", "tsv"]));
        may_hold_inputs.then(|| Self { name: name.to_owned(), files: files.into(), usual: None })
    }

    fn of(name: &str, files: &[File], outcome: Result<Dataset, FormatError>) -> Result<Self, Error> {
        let usual = match outcome.map_err(Error::from) {
            Err(Error::Question(_)) => None,
            other => Some(other?.into()),
        };
        Ok(Self { name: name.to_owned(), files: files.into(), usual })
    }

    /// Returns the shape of the images, if they are arrays.
    pub(super) fn shape(&self) -> Option<Shape> {
        self.with_labels(self.usual.is_none().then_some(NO_LABELS)).ok()?.test.shape()
    }

    pub(super) fn for_model(
        &self,
        model: &Model,
        labels: Option<&str>,
        raw: bool,
    ) -> Result<Arc<Dataset>, Error> {
        read_inputs(model, &self.name, &self.files, labels, raw)?
            .map_or_else(|| self.with_labels(labels), |data| Ok(data.into()))
    }

    fn with_labels(&self, labels: Option<&str>) -> Result<Arc<Dataset>, Error> {
        match (labels, &self.usual) {
            (None, Some(usual)) => Ok(usual.clone()),
            _ => Ok(read_dataset_with(&self.name, &self.files, labels)?.into()),
        }
    }
}
