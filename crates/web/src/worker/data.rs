//! A data set with its files, which are read again when other labels are asked for.

use std::{rc::Rc, sync::Arc};

use clipscope_engine::Error;
use clipscope_formats::{
    Dataset, File, FormatError, NO_LABELS, find_dataset, read_dataset, read_dataset_with,
};
use clipscope_model::Shape;

#[derive(Clone)]
pub(super) struct Data {
    name: String,
    files: Rc<[File]>,
    /// This is absent if the user must first say where the labels are.
    usual: Option<Arc<Dataset>>,
}

impl Data {
    pub(super) fn read(name: &str, files: &[File]) -> Result<Self, Error> {
        Self::of(name, files, read_dataset(name, files))
    }

    /// Returns `None` if the files hold no data set of at least so many images.
    pub(super) fn find(name: &str, files: &[File], fewest: usize) -> Result<Option<Self>, Error> {
        let found =
            find_dataset(name, files, None).map(|data| data.filter(|data| data.test.count() >= fewest));
        found.transpose().map(|outcome| Self::of(name, files, outcome)).transpose()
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

    pub(super) fn with_labels(&self, labels: Option<&str>) -> Result<Arc<Dataset>, Error> {
        match (labels, &self.usual) {
            (None, Some(usual)) => Ok(usual.clone()),
            _ => Ok(read_dataset_with(&self.name, &self.files, labels)?.into()),
        }
    }
}
