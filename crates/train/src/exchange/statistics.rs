//! Batch norm over the batches of all workers together, which are all of one size.

use std::rc::Rc;

use burn_backend::Backend;
use clipscope_experiment::BatchNorm;

use super::Exchange;
use crate::{TrainError, tensor::Tensor};

/// Two figures for each channel.
type Pair<B> = [Tensor<B>; 2];

impl Exchange {
    /// Returns this exchange only if batch norm is synchronized, and so must pool its statistics.
    pub(crate) fn for_batch_norm(self: &Rc<Self>) -> Option<&Rc<Self>> {
        (self.batch_norm == BatchNorm::Synchronized).then_some(self)
    }

    /// Pools the means and the biased variances. Every worker adds the same figures in the same order, so all agree.
    pub(crate) fn pool_moments<B: Backend>(&self, own: Pair<B>) -> Pair<B> {
        self.pool(own, |own| {
            let (all, channels) = (self.group.all_gather(own)?, own.len() / 2);
            let mean_of = |term: &dyn Fn(&[f32]) -> f64| {
                all.chunks(2 * channels).map(term).sum::<f64>() / self.group.size() as f64
            };
            for channel in 0..channels {
                let mean = mean_of(&|worker| worker[channel].into());
                let spread = |worker: &[f32]| {
                    f64::from(worker[channels + channel]) + (f64::from(worker[channel]) - mean).powi(2)
                };
                (own[channel], own[channels + channel]) = (mean as f32, mean_of(&spread) as f32);
            }
            Ok(())
        })
    }

    pub(crate) fn pool_totals<B: Backend>(&self, own: Pair<B>) -> Pair<B> {
        self.pool(own, |own| Ok(self.group.all_reduce(own)?))
    }

    /// After a failure it returns what it was given, so that the pass can end.
    fn pool<B: Backend>(
        &self,
        own: Pair<B>,
        combine: impl FnOnce(&mut [f32]) -> Result<(), TrainError>,
    ) -> Pair<B> {
        let pooled = self.check().and_then(|()| {
            let mut values = Tensor::pack(&own).to_vec()?;
            self.timed(|| combine(&mut values))?;
            Ok(Tensor::unpack(values, &own))
        });
        match pooled {
            Ok(pooled) => [0, 1].map(|nth| pooled[nth].clone()),
            Err(error) => {
                self.failure.replace(Some(error));
                own
            }
        }
    }
}
