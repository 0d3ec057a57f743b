//! All that passes between the workers within a step, and how long it holds this one up.

mod gradients;
mod residuals;
mod statistics;

use std::{
    cell::{Cell, RefCell},
    rc::Rc,
    time::{Duration, Instant},
};

use clipscope_dist::Group;
use clipscope_experiment::{BatchNorm, BucketSizes, GradientCodes, Recipe, Scheme};
pub(crate) use gradients::{Averaging, Gradient};
pub(crate) use residuals::Residuals;

use crate::{
    TrainError,
    feed::Batch,
    kernels::{Kernels, TensorOf},
    loss::{Tally, cross_entropy},
    parameter::{Parameter, Role},
    tensor::Tensor,
};

/// A lone worker has one too, whose calls change nothing, so that the loop has a single form.
pub(crate) struct Exchange {
    pub(crate) group: Rc<Group>,
    scheme: Scheme,
    batch_norm: BatchNorm,
    buckets: BucketSizes,
    codes: Option<GradientCodes>,
    pub(crate) residuals: RefCell<Residuals>,
    /// The bytes of codes that this worker sent in the last step.
    pub(crate) coded_bytes: Cell<usize>,
    exposed: Cell<Duration>,
    /// A pass cannot stop halfway, so a failure within it waits here for [`Exchange::check`].
    failure: RefCell<Option<TrainError>>,
}

impl Exchange {
    pub(crate) fn new(group: Rc<Group>, recipe: &Recipe, buckets: BucketSizes) -> Rc<Self> {
        let (scheme, batch_norm) = match group.size() {
            1 => (Scheme::AllReduce, BatchNorm::Local),
            _ => (recipe.scheme, recipe.batch_norm),
        };
        Rc::new(Self {
            codes: recipe.gradient_codes().filter(|_| group.size() > 1),
            residuals: RefCell::default(),
            coded_bytes: Cell::default(),
            group,
            scheme,
            batch_norm,
            buckets,
            exposed: Cell::default(),
            failure: RefCell::default(),
        })
    }

    /// Whether the first worker loads the images and updates the weights for all.
    pub(crate) fn is_gathered(&self) -> bool {
        self.scheme == Scheme::Gather
    }

    /// Whether every worker has the same values of this parameter.
    pub(crate) fn is_replicated(&self, role: Role) -> bool {
        role != Role::Statistic || self.batch_norm != BatchNorm::Local
    }

    /// Returns how long communication has held this worker up since the last call.
    pub(crate) fn take_exposed_seconds(&self) -> f64 {
        self.exposed.take().as_secs_f64()
    }

    /// Under [`Scheme::Gather`], hands each worker its part of the leader's images. The labels stay with the leader.
    pub(crate) fn scatter(&self, batch: Batch) -> Result<Batch, TrainError> {
        if !self.is_gathered() {
            return Ok(batch);
        }
        self.timed(|| {
            Ok(Batch {
                inputs: self.group.scatter(&batch.inputs)?,
                samples: self.group.scatter(&batch.samples)?,
                ..batch
            })
        })
    }

    /// Takes the first worker's values of whatever only it keeps up to date.
    pub(crate) fn refresh<K: Kernels>(&self, parameters: &mut [Parameter<K>]) -> Result<(), TrainError> {
        let is_stale = |parameter: &&mut Parameter<K>| match parameter.role {
            Role::Trained | Role::Clip => self.is_gathered(),
            Role::Statistic => self.batch_norm == BatchNorm::Broadcast,
            Role::Constant => false,
        };
        let stale: Vec<_> =
            parameters.iter_mut().filter(is_stale).map(|parameter| &mut parameter.values).collect();
        if stale.is_empty() {
            return Ok(());
        }
        let tensors: Vec<TensorOf<K>> = stale.iter().map(|tensor| (*tensor).clone()).collect();
        if self.group.is_leader() {
            tensors[0].wait()?;
            return self.timed(|| Ok(self.group.broadcast(&mut Tensor::pack(&tensors).to_vec()?)?));
        }
        self.timed(|| {
            let mut values = vec![0.0; tensors.iter().map(Tensor::len).sum()];
            self.group.broadcast(&mut values)?;
            stale.into_iter().zip(Tensor::unpack(values, &tensors)).for_each(|(old, new)| *old = new);
            Ok(())
        })
    }

    /// The tally of the labels that this worker holds, and the gradient of the mean loss of its own images.
    pub(crate) fn loss(&self, logits: &[f32], labels: &[u32]) -> Result<(Tally, Vec<f32>), TrainError> {
        if !self.is_gathered() {
            return Ok(cross_entropy(logits, labels));
        }
        let all = self.timed(|| Ok(self.group.gather(logits)?))?;
        let (tally, gradient) =
            if self.group.is_leader() { cross_entropy(&all, labels) } else { Default::default() };
        let own = self.timed(|| Ok(self.group.scatter(&gradient)?))?;
        Ok((tally, own.into_iter().map(|value| value * self.group.size() as f32).collect()))
    }

    /// Adds up the tallies of all workers.
    pub(crate) fn total(&self, own: Tally) -> Result<Tally, TrainError> {
        if self.group.size() == 1 {
            return Ok(own);
        }
        let mut total = Tally::default();
        self.timed(|| Ok(self.group.all_gather(&[own])?))?.into_iter().for_each(|tally| total += tally);
        Ok(total)
    }

    /// Every worker calls this between steps. If the leader is about to save, it gets all that their codes have missed.
    pub(crate) fn before_saving(&self, will_save: bool) -> Result<(), TrainError> {
        let mut is_wanted = [u8::from(will_save)];
        if self.codes.is_some() {
            self.group.broadcast(&mut is_wanted)?;
        }
        if is_wanted == [1] {
            self.residuals.borrow_mut().gather(&self.group)?;
        }
        Ok(())
    }

    /// Fails if a call within the last pass did.
    pub(crate) fn check(&self) -> Result<(), TrainError> {
        self.failure.take().map_or(Ok(()), Err)
    }

    fn timed<T>(&self, communicate: impl FnOnce() -> Result<T, TrainError>) -> Result<T, TrainError> {
        let (start, outcome) = (Instant::now(), communicate());
        self.exposed.update(|exposed| exposed + start.elapsed());
        outcome
    }
}
