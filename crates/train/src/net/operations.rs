//! Each operation's forward step, and beside it the backward step that it leaves behind.

use std::rc::Rc;

use clipscope_model::{Conv, Rearrangement, Shape};
use rand::Rng;

use super::{Backward, Gradients, Mode, Node, Parameter, Role, UsedClips, transformer::Transform};
use crate::{
    kernels::{Kernels, Pointwise, Pool, TensorOf, weight_sides},
    random::{Purpose, generator},
    squad::Tokens,
    tensor::Tensor,
};

/// The weight of each batch in the running statistics, as in PyTorch.
const STATISTICS_MOMENTUM: f32 = 0.1;

/// Parameters are named by their indices.
pub(super) enum Operation {
    Layer {
        conv: Conv,
        weights: usize,
        bias: Option<usize>,
    },
    /// `running` has the mean and the variance.
    BatchNorm {
        scale: usize,
        shift: usize,
        running: [usize; 2],
        epsilon: f32,
    },
    Affine {
        scale: Option<usize>,
        shift: Option<usize>,
    },
    Dropout(f32),
    Pointwise(Pointwise),
    MaxPool(Pool),
    /// Of all pixels.
    Mean,
    /// A depthwise convolution with ones, over each output pixel's count.
    AveragePool {
        conv: Conv,
        counts: Vec<f32>,
    },
    Add,
    Mul,
    Concat,
    Gather {
        moves: Rearrangement,
        input: Shape,
        output: Shape,
    },
    Transform(Transform),
}

pub(super) type Step<K> = (TensorOf<K>, Backward<K>);

impl<K: Kernels> Gradients<K> {
    pub(super) fn of(
        inputs: impl IntoIterator<Item = TensorOf<K>>,
        parameters: impl IntoIterator<Item = (usize, TensorOf<K>)>,
    ) -> Self {
        Self { inputs: Vec::from_iter(inputs), parameters: Vec::from_iter(parameters), layer_output: None }
    }
}

/// For an operation with one input and no parameters.
pub(super) fn unary<K: Kernels>(
    output: TensorOf<K>,
    backward: impl FnOnce(TensorOf<K>) -> TensorOf<K> + 'static,
) -> Step<K> {
    (output, Box::new(|gradient| Gradients::of([backward(gradient)], [])))
}

impl<K: Kernels> Node<K> {
    /// The operation between its quantizers.
    pub(super) fn forward(
        &self,
        index: usize,
        mut operands: Vec<TensorOf<K>>,
        parameters: &mut [Parameter<K>],
        (mode, tokens): (Mode, &Rc<Tokens>),
    ) -> (TensorOf<K>, UsedClips<K>, Backward<K>) {
        let (mut clips, mut slopes) = (Vec::new(), Vec::new());
        if !self.input_quantizers.is_empty() {
            let quantized = operands.into_iter().zip(&self.input_quantizers);
            (operands, clips, slopes) = quantized.map(|(x, quantizer)| quantizer.apply(x, mode)).collect();
        }
        let mut used = UsedClips { weights: None, inputs: clips };
        let (output, backward) = self.operate(index, operands, parameters, (mode, tokens), &mut used);
        let through_quantizers = move |gradient| {
            let mut gradients = backward(gradient);
            if !slopes.is_empty() {
                let inputs = gradients.inputs.into_iter().zip(slopes);
                gradients.inputs = inputs.map(|(gradient, slope)| slope.apply(gradient)).collect();
            }
            gradients
        };
        (output, used, Box::new(through_quantizers))
    }

    fn operate(
        &self,
        index: usize,
        mut operands: Vec<TensorOf<K>>,
        parameters: &mut [Parameter<K>],
        (mode, tokens): (Mode, &Rc<Tokens>),
        used: &mut UsedClips<K>,
    ) -> Step<K> {
        if let Operation::Transform(transform) = &self.operation {
            return transform.forward(operands, parameters, tokens);
        }
        let x = operands.remove(0);
        match self.operation {
            Operation::Transform(_) => unreachable!("it has returned above"),
            Operation::Layer { conv, weights, bias } => {
                let (mut levels, mut slope) = (parameters[weights].values.clone(), None);
                if let Some(quantizer) = &self.weight_quantizer {
                    let applied = quantizer.apply(levels, mode);
                    (levels, used.weights, slope) = (applied.0, Some(applied.1), Some(applied.2));
                }
                let output = K::conv(conv, &x, &levels, bias.map(|bias| &parameters[bias].values));
                let input_learns = self.inputs_learn[0];
                let backward = move |gradient: TensorOf<K>| {
                    let of_levels = K::conv_weight_gradient(conv, &gradient, &x);
                    let of_weights = match slope {
                        Some(slope) => slope.apply(of_levels),
                        None => of_levels,
                    };
                    let of_bias = bias.map(|bias| (bias, K::totals(&gradient)));
                    let of_input = input_learns.then(|| K::conv_input_gradient(conv, &gradient, &levels));
                    let gradients =
                        Gradients::of(of_input, [(weights, of_weights)].into_iter().chain(of_bias));
                    Gradients { layer_output: Some(gradient), ..gradients }
                };
                (output, Box::new(backward))
            }
            Operation::BatchNorm { scale, shift, running, epsilon } => {
                batch_norm(x, [scale, shift], running, epsilon, parameters, mode)
            }
            Operation::Affine { scale, shift } => affine(x, scale, shift, parameters),
            Operation::Dropout(probability) => dropout::<K>(x, probability, index, mode, tokens),
            Operation::Pointwise(function) => {
                let input = matches!(function, Pointwise::Curve(_)).then(|| x.clone());
                let output = K::pointwise(function, x);
                let kept = input.unwrap_or_else(|| output.clone());
                unary(output, move |gradient| K::pointwise_backward(function, gradient, &kept))
            }
            Operation::MaxPool(pool) => {
                unary(K::max_pool(pool, &x), move |gradient| K::max_pool_backward(pool, &gradient, &x))
            }
            Operation::Mean => {
                let sides = x.sides();
                let pixels = (sides[1] * sides[2]) as f32;
                unary(x.sum_over_pixels() / pixels, move |gradient: TensorOf<K>| {
                    (gradient / pixels).expand(&sides)
                })
            }
            Operation::AveragePool { conv, ref counts } => {
                let ones = Tensor::new(
                    vec![1.0; conv.groups * conv.window.taps()],
                    &weight_sides(conv),
                    &x.device(),
                );
                let counts =
                    Tensor::new(counts.clone(), &[1, conv.output.height, conv.output.width, 1], &x.device());
                unary(K::conv(conv, &x, &ones, None) / counts.clone(), move |gradient: TensorOf<K>| {
                    K::conv_input_gradient(conv, &(gradient / counts), &ones)
                })
            }
            Operation::Add => (
                K::add(x, &operands[0]),
                Box::new(|gradient| Gradients::of([gradient.clone(), gradient], [])),
            ),
            Operation::Mul => multiply::<K>(x, operands.remove(0)),
            Operation::Concat => concatenate::<K>([x].into_iter().chain(operands).collect()),
            Operation::Gather { ref moves, input, output } => {
                let moves = moves.clone();
                unary(K::gather(&moves, &x, output), move |gradient| {
                    K::gather_backward(&moves, &gradient, input)
                })
            }
        }
    }
}

fn batch_norm<K: Kernels>(
    x: TensorOf<K>,
    [scale, shift]: [usize; 2],
    running: [usize; 2],
    epsilon: f32,
    parameters: &mut [Parameter<K>],
    mode: Mode,
) -> Step<K> {
    let peers = if let Mode::Train { peers, .. } = mode { peers.cloned() } else { None };
    let count = (x.len() / x.channels() * peers.as_ref().map_or(1, |peers| peers.group.size())) as f32;
    // One value for each channel, as a last batch may leave, has no statistics.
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

fn affine<K: Kernels>(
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

fn dropout<K: Kernels>(
    x: TensorOf<K>,
    probability: f32,
    node: usize,
    mode: Mode,
    tokens: &Tokens,
) -> Step<K> {
    let (Mode::Train { draw, samples, .. }, true) = (mode, probability > 0.0) else {
        return unary(x, |gradient| gradient);
    };
    // A sample's share of the values: an image's is one row, a window's its tokens, or in attention their pairs.
    let power = if x.sides().len() == 1 { 2 } else { 1 };
    let share = |nth: usize| tokens.spans.get(nth).map_or(1, |span| span.len().pow(power));
    let unit = x.len() / (0..samples.len()).map(share).sum::<usize>();
    let of_sample = |(nth, &sample): (usize, &usize)| {
        let mut random = generator(draw.seed, Purpose::Dropout { epoch: draw.epoch, sample, node });
        (0..share(nth) * unit).map(move |_| {
            if random.random::<f32>() < probability { 0.0 } else { (1.0 - probability).recip() }
        })
    };
    let mask = Tensor::new(samples.iter().enumerate().flat_map(of_sample).collect(), &x.sides(), &x.device());
    unary(x * mask.clone(), |gradient: TensorOf<K>| gradient * mask)
}

fn multiply<K: Kernels>(x: TensorOf<K>, other: TensorOf<K>) -> Step<K> {
    let output = x.clone() * other.clone();
    let backward = move |gradient: TensorOf<K>| {
        let is_gate = other.len() < x.len();
        let of_other = gradient.clone() * x;
        Gradients::of([gradient * other, if is_gate { of_other.sum_over_pixels() } else { of_other }], [])
    };
    (output, Box::new(backward))
}

fn concatenate<K: Kernels>(parts: Vec<TensorOf<K>>) -> Step<K> {
    let widths: Vec<usize> = parts.iter().map(Tensor::channels).collect();
    let backward = move |gradient: TensorOf<K>| {
        let spans = widths.iter().scan(0, |end, width| Some(std::mem::replace(end, *end + width)..*end));
        Gradients::of(spans.map(|span| gradient.clone().narrow(3, span)), [])
    };
    (Tensor::join(parts, 3), Box::new(backward))
}
