//! How every pass and analysis goes through samples.

use std::{future::poll_fn, ops::Range, pin::pin};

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
        Batches { samples: self, size, done: 0, ahead: None }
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
    /// The next batch, if it has been read already.
    ahead: Option<Result<Batch, Error>>,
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
        let batch = self.ahead.take().or_else(|| self.read()).transpose()?;
        self.done = batch.as_ref().map_or(self.done, |batch| batch.range.end);
        Ok(batch)
    }

    /// Awaits work on this batch. If a GPU or another worker is doing it, the next batch is read meanwhile.
    pub(crate) async fn during<T>(&mut self, work: impl Future<Output = T>) -> T {
        meanwhile(work, || self.ahead = self.ahead.take().or_else(|| self.read())).await
    }

    fn read(&self) -> Option<Result<Batch, Error>> {
        let range = self.done..self.samples.count().min(self.done + self.size);
        (!range.is_empty()).then(|| Ok(Batch { input: self.samples.read(range.clone())?, range }))
    }
}

/// Awaits `work`, and calls `other` once if that has to wait.
pub(crate) async fn meanwhile<T>(work: impl Future<Output = T>, other: impl FnOnce()) -> T {
    let (mut work, mut other) = (pin!(work), Some(other));
    poll_fn(|context| {
        let polled = work.as_mut().poll(context);
        if let Some(other) = other.take_if(|_| polled.is_pending()) {
            other();
        }
        polled
    })
    .await
}
