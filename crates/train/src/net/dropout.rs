//! Dropout. Each sample draws its own mask, so neither its batch nor its worker changes it.

use rand::Rng;

use super::{
    Mode,
    step::{Step, unary},
};
use crate::{
    kernels::{Kernels, TensorOf},
    random::{Purpose, generator},
    squad::Tokens,
    tensor::Tensor,
};

/// How a batch's values divide among its samples, since windows of text differ in length.
#[derive(Clone, Copy)]
pub(super) enum Share {
    Equal,
    Tokens,
    /// Attention has a weight for each pair of a window's tokens.
    TokenPairs,
}

#[derive(Clone, Copy)]
pub(super) struct Dropout {
    pub(super) probability: f32,
    pub(super) share: Share,
}

impl Dropout {
    pub(super) fn forward<K: Kernels>(
        self,
        x: TensorOf<K>,
        node: usize,
        mode: Mode,
        tokens: &Tokens,
    ) -> Step<K> {
        let probability = self.probability;
        let (Mode::Train { draw, samples, .. }, true) = (mode, probability > 0.0) else {
            return unary(x, |gradient| gradient);
        };
        let share = |nth: usize| match self.share {
            Share::Equal => 1,
            Share::Tokens => tokens.spans[nth].len(),
            Share::TokenPairs => tokens.spans[nth].len().pow(2),
        };
        let unit = x.len() / (0..samples.len()).map(share).sum::<usize>();
        let of_sample = |(nth, &sample): (usize, &usize)| {
            let mut random = generator(draw.seed, Purpose::Dropout { epoch: draw.epoch, sample, node });
            (0..share(nth) * unit).map(move |_| {
                if random.random::<f32>() < probability { 0.0 } else { (1.0 - probability).recip() }
            })
        };
        let mask =
            Tensor::new(samples.iter().enumerate().flat_map(of_sample).collect(), &x.sides(), &x.device());
        unary(x * mask.clone(), |gradient: TensorOf<K>| gradient * mask)
    }
}
