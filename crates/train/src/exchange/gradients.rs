//! Averaging a step's gradients over the workers.

use std::time::Instant;

use burn_backend::Backend;
use clipscope_dist::Buckets;
use clipscope_experiment::{Bucket, Span};

use super::{Exchange, residuals::Layout};
use crate::{TrainError, tensor::Tensor};

/// A parameter's index and its gradient.
pub(crate) type Gradient<B> = (usize, Tensor<B>);

pub(crate) struct Averaging<'a, B: Backend> {
    exchange: &'a Exchange,
    step_start: Instant,
    open: Buckets<Gradient<B>>,
    /// Each closed bucket comes with the seconds into the step at which it closed.
    closed: Vec<(Vec<Gradient<B>>, f64)>,
}

impl<'a, B: Backend> Averaging<'a, B> {
    pub(crate) fn new(exchange: &'a Exchange, step_start: Instant) -> Self {
        Self { exchange, step_start, open: Buckets::new(exchange.buckets), closed: Vec::new() }
    }

    /// A bucket that is now full starts on its way.
    pub(crate) fn push(&mut self, gradient: Gradient<B>) {
        let bytes = 4 * gradient.1.len();
        let full = self.open.push(gradient, bytes);
        self.send(full);
    }

    /// Starts the last bucket.
    pub(crate) fn flush(&mut self) {
        let last = self.open.close();
        self.send(last);
    }

    /// Waits for every bucket, and returns the mean gradients and each bucket's timing. A worker that does not update
    /// the weights gets no means.
    pub(crate) fn finish(self) -> Result<(Vec<Gradient<B>>, Vec<Bucket>), TrainError> {
        let (mut means, mut buckets) = (Vec::new(), Vec::new());
        if self.exchange.group.size() == 1 {
            return Ok((self.closed.into_iter().flat_map(|closed| closed.0).collect(), buckets));
        }
        self.exchange.coded_bytes.set(0);
        for (gradients, ready) in self.closed {
            let layout = layout_of(&gradients);
            let (indices, tensors): (Vec<_>, Vec<_>) = gradients.into_iter().unzip();
            self.exchange.timed(|| {
                let (values, instants) = reduce(self.exchange, layout, &tensors)?;
                let [start, end] = instants.map(|instant| (instant - self.step_start).as_secs_f64());
                buckets.push(Bucket {
                    bytes: 4 * tensors.iter().map(Tensor::len).sum::<usize>(),
                    ready,
                    span: Span { start, end },
                });
                means.extend(
                    values
                        .into_iter()
                        .flat_map(|values| indices.iter().copied().zip(Tensor::unpack(values, &tensors))),
                );
                Ok(())
            })?;
        }
        Ok((means, buckets))
    }

    fn send(&mut self, bucket: Option<Vec<Gradient<B>>>) {
        let Some(bucket) = bucket else { return };
        if self.exchange.group.size() > 1 && !self.exchange.is_gathered() {
            let packed = Tensor::pack(&bucket.iter().map(|gradient| gradient.1.clone()).collect::<Vec<_>>());
            let Exchange { group, codes, residuals, .. } = self.exchange;
            let feedback = codes.map(|codes| {
                residuals.borrow_mut().take(&layout_of(&bucket), group.shard().rank, codes.packing())
            });
            group.start_average(feedback, move || packed.read());
        }
        self.closed.push((bucket, self.step_start.elapsed().as_secs_f64()));
    }
}

fn layout_of<B: Backend>(bucket: &[Gradient<B>]) -> Layout {
    bucket.iter().map(|(index, gradient)| (*index, gradient.len())).collect()
}

/// Returns the next bucket's means, unless another worker gathers them, and when its reduction began and ended.
fn reduce<B: Backend>(
    exchange: &Exchange,
    layout: Layout,
    tensors: &[Tensor<B>],
) -> Result<(Option<Vec<f32>>, [Instant; 2]), TrainError> {
    let group = &exchange.group;
    if !exchange.is_gathered() {
        let averaged = group.finish_average()?;
        exchange.coded_bytes.update(|bytes| bytes + averaged.coded_bytes);
        if let Some(feedback) = averaged.feedback {
            exchange.residuals.borrow_mut().keep(layout, feedback);
        }
        return Ok((Some(averaged.values), [averaged.started, averaged.ended]));
    }
    let (started, own) = (Instant::now(), Tensor::pack(tensors).to_vec()?);
    let all = group.gather(&own)?;
    let means = group.is_leader().then(|| {
        let mut sums = vec![0.0; own.len()];
        for worker in all.chunks(own.len()) {
            sums.iter_mut().zip(worker).for_each(|(sum, value)| *sum += value / group.size() as f32);
        }
        sums
    });
    Ok((means, [started, Instant::now()]))
}
