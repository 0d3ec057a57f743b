//! How every pass and analysis goes through samples.

use std::ops::Range;

use crate::{Error, Monitor, progress::Tracker};

/// Samples that can be turned into a network's input, a part at a time.
pub(crate) trait Samples {
    fn count(&self) -> usize;

    /// The values of these samples, one sample after another.
    fn read(&self, range: Range<usize>) -> Result<Vec<f32>, Error>;

    fn batches(&self, size: usize) -> Batches<'_>
    where
        Self: Sized,
    {
        Batches { samples: self, size, done: 0 }
    }
}

pub(crate) struct Batch {
    /// Which of the samples these are.
    pub(crate) range: Range<usize>,
    pub(crate) input: Vec<f32>,
}

/// A walk through samples that checks in before each batch, so every pass shows its progress and can be cancelled.
pub(crate) struct Batches<'a> {
    samples: &'a dyn Samples,
    size: usize,
    done: usize,
}

impl Batches<'_> {
    /// Leaves out the first samples, for a pass that resumes.
    pub(crate) fn after(self, done: usize) -> Self {
        Self { done, ..self }
    }

    pub(crate) async fn next(
        &mut self,
        progress: &mut Tracker<'_, impl Monitor>,
    ) -> Result<Option<Batch>, Error> {
        if self.done < self.samples.count() {
            progress.check_in(self.done, self.samples.count()).await?;
        }
        self.read_next()
    }

    /// The next batch, for a caller that checks in by itself.
    pub(crate) fn read_next(&mut self) -> Result<Option<Batch>, Error> {
        let total = self.samples.count();
        if self.done >= total {
            return Ok(None);
        }
        let range = self.done..total.min(self.done + self.size);
        self.done = range.end;
        Ok(Some(Batch { input: self.samples.read(range.clone())?, range }))
    }
}
