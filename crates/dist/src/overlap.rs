//! A thread that averages buckets while its worker computes the next ones.

use std::{
    cell::Cell,
    sync::mpsc::{self, Receiver, Sender},
    thread::{self, JoinHandle},
    time::Instant,
};

use crate::{
    Feedback, Shard, coded,
    transport::{GroupError, Transport},
};

pub(crate) type Fetch = Box<dyn FnOnce() -> Result<Vec<f32>, String> + Send>;
type Bucket = (Fetch, Option<Feedback>);

/// A bucket's mean over the workers.
#[derive(Debug)]
#[non_exhaustive]
pub struct Averaged {
    pub values: Vec<f32>,
    /// If it travelled as codes, this has the errors to feed into its next step.
    pub feedback: Option<Feedback>,
    /// The codes that this worker sent took so many bytes.
    pub coded_bytes: usize,
    /// The two instants bound the all-reduce, including the wait for the other workers.
    pub started: Instant,
    pub ended: Instant,
}

pub(crate) struct Overlap {
    running: Option<(Sender<Bucket>, JoinHandle<()>)>,
    results: Receiver<Result<Averaged, GroupError>>,
    outstanding: Cell<usize>,
}

impl Overlap {
    /// The transport must be its own: the worker goes on using another meanwhile.
    pub(crate) fn new(transport: Box<dyn Transport>, shard: Shard) -> Self {
        let ((fetches, to_fetch), (finished, results)) = (mpsc::channel(), mpsc::channel());
        let average = move |(fetch, mut feedback): Bucket| {
            let (mut values, started) = (fetch().map_err(GroupError::Fetch)?, Instant::now());
            let coded_bytes = match &mut feedback {
                Some(feedback) => coded::average(&*transport, shard, &mut values, feedback)?,
                None => {
                    transport.all_reduce(&mut values)?;
                    values.iter_mut().for_each(|sum| *sum /= shard.workers as f32);
                    0
                }
            };
            Ok(Averaged { values, feedback, coded_bytes, started, ended: Instant::now() })
        };
        let thread = thread::spawn(move || {
            for result in to_fetch.into_iter().map(average) {
                let has_failed = result.is_err();
                if finished.send(result).is_err() || has_failed {
                    break;
                }
            }
        });
        Self { running: Some((fetches, thread)), results, outstanding: Cell::new(0) }
    }

    pub(crate) fn start(&self, fetch: Fetch, feedback: Option<Feedback>) {
        self.outstanding.update(|count| count + 1);
        // If the thread has ended, `finish` tells why.
        if let Some((fetches, _)) = &self.running {
            fetches.send((fetch, feedback)).ok();
        }
    }

    pub(crate) fn finish(&self) -> Result<Averaged, GroupError> {
        self.outstanding.set(self.outstanding.get().checked_sub(1).expect("an average was started"));
        self.results.recv().map_err(|_| GroupError::Lost)?
    }
}

/// Joins the thread, because MPI must outlive its transport. A thread with an unfinished average is left, since after a
/// failure it may wait for a peer that never comes.
impl Drop for Overlap {
    fn drop(&mut self) {
        if let Some((fetches, thread)) = self.running.take().filter(|_| self.outstanding.get() == 0) {
            drop(fetches);
            thread.join().ok();
        }
    }
}
