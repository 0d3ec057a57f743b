//! The kernels in Burn's own operations, which run on any of its back ends.

use std::f32::consts::FRAC_1_SQRT_2;

use burn_backend::{
    Backend, FloatDType, IntDType, TensorData,
    ops::{ConvOptions, PadMode},
    tensor::{FloatTensor, IndexingUpdateOp, IntTensor},
};
use clipscope_model::{Conv, Real, Rearrangement, Shape, Window};
use clipscope_quant::{Estimator, Grid, Levels};

use super::{ADAM_EPSILON, AdamStep, NORMAL_PEAK, Pointwise, Pool, batch_of, weight_sides};
use crate::tensor::Tensor;

/// The values in rows, and beside them each row's clip.
fn by_rows<B: Backend>(x: Tensor<B>, clips: &Tensor<B>) -> (Tensor<B>, Tensor<B>) {
    let (rows, len) = (clips.len(), x.len());
    (x.reshape(&[rows, len / rows]), clips.clone().reshape(&[rows, 1]))
}

pub(super) fn fake_quantize<B: Backend>(x: Tensor<B>, clips: &Tensor<B>, grid: Grid) -> Tensor<B> {
    let sides = x.sides();
    let (rows, clips) = by_rows(x, clips);
    let step = clips / grid.steps() as f32;
    let codes = (rows / step.clone().where_positive(step.clone(), 1.0)).round();
    (codes.clamp(grid.lowest() as f32, grid.highest() as f32) * step).reshape(&sides)
}

pub(super) fn fake_quantize_backward<B: Backend>(
    gradient: Tensor<B>,
    x: &Tensor<B>,
    clips: &Tensor<B>,
    estimator: Estimator,
) -> Tensor<B> {
    let (magnitudes, clips) = by_rows(x.clone().abs(), clips);
    let beyond = match estimator {
        Estimator::Ste => return gradient,
        Estimator::Pwl => magnitudes.clone() * 0.0,
        Estimator::Mad => clips.clone() / magnitudes.clone(),
    };
    gradient * beyond.where_positive(magnitudes - clips, 1.0).reshape(&x.sides())
}

pub(super) fn learned_backward<B: Backend>(
    gradient: Tensor<B>,
    x: &Tensor<B>,
    clips: &Tensor<B>,
    grid: Grid,
    rounding: bool,
) -> [Tensor<B>; 2] {
    let ((rows, steps), (gradient, _)) =
        (by_rows(x.clone(), &(clips.clone() / grid.steps() as f32)), by_rows(gradient, clips));
    let positions = rows / steps.clone().where_positive(steps, 1.0);
    let within = positions.clone().clamp(grid.lowest() as f32, grid.highest() as f32);
    let (beyond, zeros) = ((positions - within.clone()).abs(), gradient.constant(0.0));
    let of_rounding = if rounding { within.clone().round() - within.clone() } else { zeros.clone() };
    let of_steps = (gradient.clone() * beyond.clone().if_positive(within, of_rounding)).sum_over_last();
    [beyond.if_positive(zeros, gradient).reshape(&x.sides()), of_steps.reshape(&[clips.len()])]
}

fn options(conv: Conv) -> ConvOptions<2> {
    let Window { stride, dilation, pad_before, pad_after, .. } = conv.window;
    let padding = [0, 1].map(|axis| (pad_before[axis], pad_after[axis]));
    ConvOptions::new_with_padding(stride, padding, dilation, conv.groups)
}

/// Burn's gradients read only the shape of the operand that they are for.
fn placeholder<B: Backend>(sides: [usize; 4], beside: &Tensor<B>) -> FloatTensor<B> {
    B::float_empty(sides.into(), &beside.device(), FloatDType::F32)
}

pub(super) fn conv<B: Backend>(
    conv: Conv,
    x: &Tensor<B>,
    weights: &Tensor<B>,
    bias: Option<&Tensor<B>>,
) -> Tensor<B> {
    let bias = bias.map(|bias| bias.clone().reshape(&[bias.len()]).0);
    Tensor::from_planes(B::conv2d(x.clone().into_planes(), weights.0.clone(), bias, options(conv)))
}

pub(super) fn conv_input_gradient<B: Backend>(
    conv: Conv,
    gradient: &Tensor<B>,
    weights: &Tensor<B>,
) -> Tensor<B> {
    let x =
        placeholder([gradient.batch(), conv.input.channels, conv.input.height, conv.input.width], gradient);
    Tensor::from_planes(B::conv2d_x_backward(
        x,
        weights.0.clone(),
        gradient.clone().into_planes(),
        options(conv),
    ))
}

pub(super) fn conv_weight_gradient<B: Backend>(conv: Conv, gradient: &Tensor<B>, x: &Tensor<B>) -> Tensor<B> {
    let [x, weights, gradient] =
        [x.clone().into_planes(), placeholder(weight_sides(conv), x), gradient.clone().into_planes()];
    Tensor(B::conv2d_weight_backward(x, weights, gradient, options(conv)))
}

pub(super) fn pointwise<B: Backend>(function: Pointwise, x: Tensor<B>) -> Tensor<B> {
    match function {
        Pointwise::Clamp { low, high } => x.clamp(low, high),
        Pointwise::Activation(function) => function.at(x.clone(), x.constant(0.0)),
        Pointwise::Round(Levels { lowest, highest, step }) => {
            (x / step).round().clamp(lowest as f32, highest as f32) * step
        }
    }
}

pub(super) fn pointwise_backward<B: Backend>(
    function: Pointwise,
    gradient: Tensor<B>,
    x: &Tensor<B>,
) -> Tensor<B> {
    match function {
        Pointwise::Clamp { low, high: f32::MAX } => gradient.where_positive(x.clone() - low, 0.0),
        Pointwise::Clamp { low, high } => {
            gradient.where_positive(x.clone() - low, 0.0).where_positive(x.clone().below(high), 0.0)
        }
        Pointwise::Activation(function) => gradient * function.slope(x.clone(), x.constant(0.0)),
        Pointwise::Round(levels) => pointwise_backward(Pointwise::within(levels), gradient, x),
    }
}

/// The share of a normal distribution that lies below `x`.
pub(super) fn normal_share<B: Backend>(x: Tensor<B>) -> Tensor<B> {
    (Tensor::<B>(B::float_erf((x * FRAC_1_SQRT_2).0)) + 1.0) * 0.5
}

/// Burn's own gradient of GELU is that of an approximation, so this computes the exact one.
pub(super) fn gelu_backward<B: Backend>(gradient: Tensor<B>, x: &Tensor<B>) -> Tensor<B> {
    let density = Tensor(B::float_exp((x.clone() * x.clone() * -0.5).0)) * NORMAL_PEAK;
    gradient * (normal_share(x.clone()) + x.clone() * density)
}

pub(super) fn adam<B: Backend>(
    values: &mut Tensor<B>,
    [mean, square]: [Tensor<B>; 2],
    gradient: Tensor<B>,
    AdamStep { gradient_scale, betas, rate, root_scale, kept }: AdamStep,
) -> [Tensor<B>; 2] {
    let gradient = gradient * gradient_scale;
    let mean = mean * betas[0] + gradient.clone() * (1.0 - betas[0]);
    let square = square * betas[1] + gradient.clone() * gradient * (1.0 - betas[1]);
    *values =
        values.clone() * kept - mean.clone() * rate / (square.clone().sqrt() * root_scale + ADAM_EPSILON);
    [mean, square]
}

/// Burn's pools take only even padding, so any padding is applied beforehand.
fn padded_planes<B: Backend>(window: Window, x: &Tensor<B>) -> FloatTensor<B> {
    let Window { pad_before, pad_after, .. } = window;
    let amounts = [(0, 0), (0, 0), (pad_before[0], pad_after[0]), (pad_before[1], pad_after[1])];
    B::float_pad(x.clone().into_planes(), &amounts, PadMode::Constant(f32::MIN))
}

pub(super) fn max_pool<B: Backend>(pool: Pool, x: &Tensor<B>) -> Tensor<B> {
    let Window { kernel, stride, dilation, .. } = pool.window;
    Tensor::from_planes(B::max_pool2d(padded_planes(pool.window, x), kernel, stride, [0; 2], dilation, false))
}

pub(super) fn max_pool_backward<B: Backend>(pool: Pool, gradient: &Tensor<B>, x: &Tensor<B>) -> Tensor<B> {
    let Window { kernel, stride, dilation, pad_before: [top, left], .. } = pool.window;
    let (planes, gradient) = (padded_planes(pool.window, x), gradient.clone().into_planes());
    let places =
        B::max_pool2d_with_indices(planes.clone(), kernel, stride, [0; 2], dilation, false, IntDType::I32)
            .indices;
    let padded = B::max_pool2d_with_indices_backward(
        planes, kernel, stride, [0; 2], dilation, false, gradient, places,
    );
    Tensor::from_planes(padded.x_grad)
        .narrow(1, top..top + pool.input.height)
        .narrow(2, left..left + pool.input.width)
}

/// Zero padding is read from one more value, after the sample's last.
fn sources<B: Backend>(moves: &Rearrangement, beside: &Tensor<B>, input_len: usize) -> IntTensor<B> {
    let sources: Vec<i32> =
        moves.sources().iter().map(|&source| source.min(input_len as u32) as i32).collect();
    B::int_from_data(TensorData::new(sources, [moves.sources().len()]), &beside.device())
}

pub(super) fn gather<B: Backend>(moves: &Rearrangement, x: &Tensor<B>, output: Shape) -> Tensor<B> {
    let (batch, len) = (x.batch(), x.len() / x.batch());
    let zeros = Tensor(B::float_zeros([batch, 1].into(), &x.device(), FloatDType::F32));
    let values = Tensor::join(vec![x.clone().reshape(&[batch, len]), zeros], 1);
    Tensor(B::float_select(values.0, 1, sources(moves, x, len))).reshape(&batch_of(batch, output))
}

pub(super) fn gather_backward<B: Backend>(
    moves: &Rearrangement,
    gradient: &Tensor<B>,
    input: Shape,
) -> Tensor<B> {
    let (batch, len) = (gradient.batch(), input.size());
    let zeros = B::float_zeros([batch, len + 1].into(), &gradient.device(), FloatDType::F32);
    let values = gradient.clone().reshape(&[batch, moves.sources().len()]).0;
    let totals =
        B::float_select_assign(zeros, 1, sources(moves, gradient, len), values, IndexingUpdateOp::Add);
    Tensor(totals).narrow(1, 0..len).reshape(&batch_of(batch, input))
}
