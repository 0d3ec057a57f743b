//! The operations that a device may replace. Each default is written in Burn's own, and is the twin that a
//! replacement is tested against.

#[cfg(feature = "gpu")]
mod adapter;
mod cpu;
#[cfg(feature = "gpu")]
mod gpu;
mod portable;

#[cfg(feature = "gpu")]
pub(crate) use adapter::Adapter;
use burn_backend::Backend;
use clipscope_model::{Activation, Conv, Rearrangement, Shape, Window};
use clipscope_quant::{Estimator, Grid, Levels, Method};
pub(crate) use cpu::CpuKernels;
#[cfg(feature = "gpu")]
pub(crate) use gpu::GpuKernels;

use crate::tensor::Tensor;

pub(crate) type TensorOf<K> = Tensor<<K as Kernels>::Backend>;

/// A function of each value alone.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Pointwise {
    Clamp {
        low: f32,
        high: f32,
    },
    /// An activation that takes no figures.
    Activation(Activation),
    /// The nearest level. Its gradient is that of a clamp to the levels' ends.
    Round(Levels),
}

impl Pointwise {
    fn within(levels: Levels) -> Self {
        let [low, high] = levels.ends();
        Self::Clamp { low, high }
    }
}

/// The normal density at 0.
const NORMAL_PEAK: f32 = 0.398_942_3;
const ADAM_EPSILON: f32 = 1e-8;

#[derive(Clone, Copy, Debug)]
pub(crate) struct AdamStep {
    pub(crate) gradient_scale: f32,
    pub(crate) betas: [f32; 2],
    /// `rate` and `root_scale` make up for means that began at 0.
    pub(crate) rate: f32,
    pub(crate) root_scale: f32,
    /// The share of each value that weight decay leaves.
    pub(crate) kept: f32,
}

/// Weights have PyTorch's layout. Figures for each channel are shaped as [`Tensor::per_channel`] has them.
pub(crate) trait Kernels: Sized + 'static {
    type Backend: Backend;

    /// One clip for each of `rows` equal rows, left on the device. Every device has `max` and `octav`.
    fn clips(x: &TensorOf<Self>, rows: usize, grid: Grid, method: Method) -> TensorOf<Self>;

    /// Moves each value to its level.
    fn fake_quantize(x: TensorOf<Self>, clips: &TensorOf<Self>, grid: Grid) -> TensorOf<Self> {
        portable::fake_quantize(x, clips, grid)
    }

    fn fake_quantize_backward(
        gradient: TensorOf<Self>,
        x: &TensorOf<Self>,
        clips: &TensorOf<Self>,
        estimator: Estimator,
    ) -> TensorOf<Self> {
        portable::fake_quantize_backward(gradient, x, clips, estimator)
    }

    /// The gradients of the values and of each row's step. A value beyond the levels has none, and adds its code to the
    /// step's. With `rounding`, any other adds its code less its position.
    fn learned_backward(
        gradient: TensorOf<Self>,
        x: &TensorOf<Self>,
        clips: &TensorOf<Self>,
        grid: Grid,
        rounding: bool,
    ) -> [TensorOf<Self>; 2] {
        portable::learned_backward(gradient, x, clips, grid, rounding)
    }

    fn conv(
        conv: Conv,
        x: &TensorOf<Self>,
        weights: &TensorOf<Self>,
        bias: Option<&TensorOf<Self>>,
    ) -> TensorOf<Self> {
        portable::conv(conv, x, weights, bias)
    }

    fn conv_input_gradient(
        conv: Conv,
        gradient: &TensorOf<Self>,
        weights: &TensorOf<Self>,
    ) -> TensorOf<Self> {
        portable::conv_input_gradient(conv, gradient, weights)
    }

    fn conv_weight_gradient(conv: Conv, gradient: &TensorOf<Self>, x: &TensorOf<Self>) -> TensorOf<Self> {
        portable::conv_weight_gradient(conv, gradient, x)
    }

    /// Each channel's mean and biased variance.
    fn moments(x: &TensorOf<Self>) -> [TensorOf<Self>; 2] {
        let count = (x.len() / x.channels()) as f32;
        let mean = x.clone().sum_over_batch() / count;
        let centred = x.clone() - mean.clone();
        [mean, (centred.clone() * centred).sum_over_batch() / count]
    }

    /// The total of each channel.
    fn totals(x: &TensorOf<Self>) -> TensorOf<Self> {
        x.clone().sum_over_batch()
    }

    /// Each channel's total of `gradient`, and of `gradient · (x − centre)`.
    fn totals_along(
        gradient: &TensorOf<Self>,
        x: &TensorOf<Self>,
        centre: &TensorOf<Self>,
    ) -> [TensorOf<Self>; 2] {
        [Self::totals(gradient), Self::totals(&(gradient.clone() * (x.clone() - centre.clone())))]
    }

    /// `(x − centre) · gain + shift`.
    fn rescale(x: TensorOf<Self>, [centre, gain, shift]: [&TensorOf<Self>; 3]) -> TensorOf<Self> {
        (x - centre.clone()) * gain.clone() + shift.clone()
    }

    /// `y · scale`, plus [`Kernels::rescale`] of `x`: the gradient through batch norm has this form.
    fn scale_and_add(
        y: TensorOf<Self>,
        scale: &TensorOf<Self>,
        x: &TensorOf<Self>,
        by: [&TensorOf<Self>; 3],
    ) -> TensorOf<Self> {
        y * scale.clone() + Self::rescale(x.clone(), by)
    }

    fn add(first: TensorOf<Self>, second: &TensorOf<Self>) -> TensorOf<Self> {
        first + second.clone()
    }

    fn pointwise(function: Pointwise, x: TensorOf<Self>) -> TensorOf<Self> {
        portable::pointwise(function, x)
    }

    /// For a clamp, its output serves as `x` too.
    fn pointwise_backward(
        function: Pointwise,
        gradient: TensorOf<Self>,
        x: &TensorOf<Self>,
    ) -> TensorOf<Self> {
        portable::pointwise_backward(function, gradient, x)
    }

    fn gelu(x: TensorOf<Self>) -> TensorOf<Self> {
        x.clone() * portable::normal_share(x)
    }

    fn gelu_backward(gradient: TensorOf<Self>, x: &TensorOf<Self>) -> TensorOf<Self> {
        portable::gelu_backward(gradient, x)
    }

    /// The sum of the squares, as a tensor of one value.
    fn sum_of_squares(x: &TensorOf<Self>) -> TensorOf<Self> {
        let row = x.clone().reshape(&[x.len()]);
        (row.clone() * row).sum_over_last()
    }

    /// Updates the values, and returns the new means of the gradient and of its square.
    fn adam(
        values: &mut TensorOf<Self>,
        moments: [TensorOf<Self>; 2],
        gradient: TensorOf<Self>,
        step: AdamStep,
    ) -> [TensorOf<Self>; 2] {
        portable::adam(values, moments, gradient, step)
    }

    fn max_pool(pool: Pool, x: &TensorOf<Self>) -> TensorOf<Self> {
        portable::max_pool(pool, x)
    }

    /// Each window's gradient goes to the first of its largest values.
    fn max_pool_backward(pool: Pool, gradient: &TensorOf<Self>, x: &TensorOf<Self>) -> TensorOf<Self> {
        portable::max_pool_backward(pool, gradient, x)
    }

    fn gather(moves: &Rearrangement, x: &TensorOf<Self>, output: Shape) -> TensorOf<Self> {
        portable::gather(moves, x, output)
    }

    fn gather_backward(moves: &Rearrangement, gradient: &TensorOf<Self>, input: Shape) -> TensorOf<Self> {
        portable::gather_backward(moves, gradient, input)
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Pool {
    pub(crate) window: Window,
    pub(crate) input: Shape,
    pub(crate) output: Shape,
}

/// The sides of a batch of activations.
pub(crate) fn batch_of(batch: usize, shape: Shape) -> [usize; 4] {
    [batch, shape.height, shape.width, shape.channels]
}

pub(crate) fn weight_sides(conv: Conv) -> [usize; 4] {
    let [height, width] = conv.window.kernel;
    [conv.output.channels, conv.input.channels / conv.groups, height, width]
}
