//! The operations that scale and shift each channel: batch norm, and the same with given figures.

use super::{
    Mode,
    step::{Gradients, Step},
};
use crate::{
    kernels::{Kernels, TensorOf},
    parameter::{Parameter, Role},
    tensor::Tensor,
};

/// The weight of each batch in the running statistics, as in PyTorch.
const STATISTICS_MOMENTUM: f32 = 0.1;

pub(super) fn batch_norm<K: Kernels>(
    x: TensorOf<K>,
    [scale, shift]: [usize; 2],
    running: [usize; 2],
    epsilon: f32,
    parameters: &mut [Parameter<K>],
    mode: Mode,
) -> Step<K> {
    let peers = if let Mode::Train { peers, .. } = mode { peers.cloned() } else { None };
    let count = (x.len() / x.channels() * peers.as_ref().map_or(1, |peers| peers.group.size())) as f32;
    // A last batch may leave one value for each channel. That has no variance, so the running statistics stand in.
    let uses_batch = count > 1.0 && !matches!(mode, Mode::Test);
    let [mean, variance] = match &peers {
        Some(peers) => peers.pool_moments(K::moments(&x)),
        None if uses_batch => K::moments(&x),
        None => running.map(|index| parameters[index].values.clone()),
    };
    if uses_batch && matches!(mode, Mode::Train { .. }) {
        for (index, seen) in
            running.into_iter().zip([mean.clone(), variance.clone() * (count / (count - 1.0))])
        {
            let figures = &mut parameters[index].values;
            *figures = figures.clone() * (1.0 - STATISTICS_MOMENTUM) + seen * STATISTICS_MOMENTUM;
        }
    }
    let variance = variance + epsilon;
    let gain = parameters[scale].values.clone() / variance.clone().sqrt();
    let output = K::rescale(x.clone(), [&mean, &gain, &parameters[shift].values]);
    let backward = move |gradient: TensorOf<K>| {
        let [total, along] = K::totals_along(&gradient, &x, &mean);
        // Every worker's outputs depend on these inputs. The parameters' gradients are averaged later, like any other.
        let [all_total, all_along] = match peers {
            Some(peers) => peers.pool_totals([total.clone(), along.clone()]),
            None => [total.clone(), along.clone()],
        };
        let per_value = gain.clone() * if uses_batch { -1.0 / count } else { 0.0 };
        let (through_variance, through_mean) =
            (per_value.clone() * all_along / variance.clone(), per_value * all_total);
        let of_input = K::scale_and_add(gradient, &gain, &x, [&mean, &through_variance, &through_mean]);
        Gradients::of([of_input], [(scale, along / variance.sqrt()), (shift, total)])
    };
    (output, Box::new(backward))
}

pub(super) fn affine<K: Kernels>(
    x: TensorOf<K>,
    scale: Option<usize>,
    shift: Option<usize>,
    parameters: &[Parameter<K>],
) -> Step<K> {
    let (channels, device) = (x.channels(), x.device());
    let figures = |index: Option<usize>, absent: f32| {
        index.map_or_else(
            || Tensor::per_channel(vec![absent; channels], &device),
            |index| parameters[index].values.clone(),
        )
    };
    let (zeros, gain, trained) = (
        figures(None, 0.0),
        figures(scale, 1.0),
        shift.filter(|&shift| parameters[shift].role == Role::Trained),
    );
    let output = K::rescale(x, [&zeros, &gain, &figures(shift, 0.0)]);
    let backward = move |gradient: TensorOf<K>| {
        let of_shift = trained.map(|shift| (shift, K::totals(&gradient)));
        Gradients::of([K::rescale(gradient, [&zeros, &gain, &zeros])], of_shift)
    };
    (output, Box::new(backward))
}
