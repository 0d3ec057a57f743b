//! Each operation's forward step, and beside it the backward step that it leaves behind.

use std::rc::Rc;

use clipscope_model::{Activation, Blend, Conv, Rearrangement, Shape};
use clipscope_quant::Levels;

use super::{
    Mode, Node, UsedClips,
    dropout::Dropout,
    normalization::{affine, batch_norm},
    quantizer::{FakeQuantizer, Slope},
    step::{Backward, Gradients, Step, unary},
    transformer::Transform,
};
use crate::{
    kernels::{Kernels, Pointwise, Pool, TensorOf, weight_sides},
    parameter::Parameter,
    squad::Tokens,
    tensor::Tensor,
};

/// What a node computes. A `usize` here is the index of one of the net's parameters.
pub(super) enum Operation {
    Layer {
        conv: Conv,
        weights: usize,
        bias: Option<usize>,
    },
    /// `running` names the running mean and the running variance.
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
    Dropout(Dropout),
    Pointwise(Pointwise),
    /// An activation with a figure for each channel. The figures stay as they are.
    ByChannel {
        function: Activation,
        figures: Vec<f32>,
    },
    /// Rounds to levels whose step is learned. The gradient of the step's logarithm comes by channel, as that of a parameter.
    LearnedRound(Levels),
    /// It has the blends of the rows and of the columns.
    Resize([Vec<Blend>; 2]),
    MaxPool(Pool),
    /// Averages each channel over all its pixels.
    Mean,
    /// Sums each window by a depthwise convolution with ones, then divides each output pixel by its entry in `counts`.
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

impl<K: Kernels> Node<K> {
    /// Quantizes the operands and runs the operation. The backward step passes through the same quantizers.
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
            (operands, clips, slopes) =
                quantized.map(|(x, quantizer)| quantizer.apply(x, mode, parameters)).collect();
        }
        let mut used = UsedClips { weights: None, inputs: clips };
        let (output, backward) = self.operate(index, operands, parameters, (mode, tokens), &mut used);
        let through_quantizers = move |gradient| {
            let mut gradients = backward(gradient);
            if !slopes.is_empty() {
                let inputs = gradients.inputs.into_iter().zip(slopes);
                gradients.inputs = inputs
                    .map(|(gradient, slope)| slope.apply(gradient, &mut gradients.parameters))
                    .collect();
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
        let mut next = || operands.remove(0);
        match self.operation {
            Operation::Layer { conv, weights, bias } => {
                let (x, mut levels, mut slope) = (next(), parameters[weights].values.clone(), Slope::One);
                if let Some(quantizer) = &self.weight_quantizer {
                    let applied = quantizer.apply(levels, mode, parameters);
                    (levels, used.weights, slope) = (applied.0, Some(applied.1), applied.2);
                }
                let output = K::conv(conv, &x, &levels, bias.map(|bias| &parameters[bias].values));
                let input_learns =
                    self.inputs_learn[0] || self.input_quantizers.iter().any(FakeQuantizer::learns);
                let backward = move |gradient: TensorOf<K>| {
                    let mut others = Vec::from_iter(bias.map(|bias| (bias, K::totals(&gradient))));
                    let of_weights = slope.apply(K::conv_weight_gradient(conv, &gradient, &x), &mut others);
                    let of_input = input_learns.then(|| K::conv_input_gradient(conv, &gradient, &levels));
                    let gradients =
                        Gradients::of(of_input, [(weights, of_weights)].into_iter().chain(others));
                    Gradients { layer_output: Some(gradient), ..gradients }
                };
                (output, Box::new(backward))
            }
            Operation::BatchNorm { scale, shift, running, epsilon } => {
                batch_norm(next(), [scale, shift], running, epsilon, parameters, mode)
            }
            Operation::Affine { scale, shift } => affine(next(), scale, shift, parameters),
            Operation::Dropout(dropout) => dropout.forward::<K>(next(), index, mode, tokens),
            Operation::Pointwise(function) => {
                let x = next();
                let input =
                    matches!(function, Pointwise::Activation(_) | Pointwise::Round(_)).then(|| x.clone());
                let output = K::pointwise(function, x);
                let kept = input.unwrap_or_else(|| output.clone());
                unary(output, move |gradient| K::pointwise_backward(function, gradient, &kept))
            }
            Operation::ByChannel { function, ref figures } => {
                let x = next();
                let figures = Tensor::per_channel(figures.clone(), &x.device()).expand(&x.sides());
                unary(function.at(x.clone(), figures.clone()), move |gradient| {
                    gradient * function.slope(x, figures)
                })
            }
            Operation::LearnedRound(levels) => learned_round::<K>(next(), levels),
            Operation::Resize(ref blends) => resize::<K>(next(), blends),
            Operation::MaxPool(pool) => {
                let x = next();
                unary(K::max_pool(pool, &x), move |gradient| K::max_pool_backward(pool, &gradient, &x))
            }
            Operation::Mean => {
                let x = next();
                let sides = x.sides();
                let pixels = (sides[1] * sides[2]) as f32;
                unary(x.sum_over_pixels() / pixels, move |gradient: TensorOf<K>| {
                    (gradient / pixels).expand(&sides)
                })
            }
            Operation::AveragePool { conv, ref counts } => average_pool::<K>(next(), conv, counts),
            Operation::Add => (
                K::add(next(), &next()),
                Box::new(|gradient| Gradients::of([gradient.clone(), gradient], [])),
            ),
            Operation::Mul => multiply::<K>(next(), next()),
            Operation::Concat => concatenate::<K>(operands),
            Operation::Gather { ref moves, input, output } => {
                let moves = moves.clone();
                unary(K::gather(&moves, &next(), output), move |gradient| {
                    K::gather_backward(&moves, &gradient, input)
                })
            }
            Operation::Transform(ref transform) => transform.forward(operands, parameters, tokens),
        }
    }
}

/// As in LSQ, a step's logarithm moves each result by itself, less the value that it came from if that lay within the levels.
fn learned_round<K: Kernels>(x: TensorOf<K>, levels: Levels) -> Step<K> {
    let output = K::pointwise(Pointwise::Round(levels), x.clone());
    let (rounded, zeros) = (output.clone(), Tensor::per_channel(vec![0.0; x.channels()], &x.device()));
    let backward = move |gradient: TensorOf<K>| {
        let [_, along_levels] = K::totals_along(&gradient, &rounded, &zeros);
        let gradient = K::pointwise_backward(Pointwise::Round(levels), gradient, &x);
        let [_, along_values] = K::totals_along(&gradient, &x, &zeros);
        Gradients::of([gradient], [(0, along_levels - along_values)])
    };
    (output, Box::new(backward))
}

/// Each axis is multiplied by the matrix of its blends, and the gradient by the transposes.
fn resize<K: Kernels>(x: TensorOf<K>, blends: &[Vec<Blend>; 2]) -> Step<K> {
    let matrices = [0, 1].map(|axis| {
        let (blends, side) = (&blends[axis], x.sides()[axis + 1]);
        let mut shares = vec![0.0; blends.len() * side];
        for (row, blend) in shares.chunks_mut(side).zip(blends) {
            blend
                .sources
                .iter()
                .zip(blend.float_shares())
                .for_each(|(&source, share)| row[source as usize] += share);
        }
        Tensor::new(shares, &[1, blends.len(), side], &x.device())
    });
    let apply = |x: TensorOf<K>, [rows, columns]: [TensorOf<K>; 2]| {
        let (sides, height, width) = (x.sides(), rows.sides()[1], columns.sides()[1]);
        let tall = rows.matmul(x.reshape(&[sides[0], sides[1], sides[2] * sides[3]]));
        let whole = columns.matmul(tall.reshape(&[sides[0] * height, sides[2], sides[3]]));
        whole.reshape(&[sides[0], height, width, sides[3]])
    };
    unary(apply(x, matrices.clone()), move |gradient| {
        apply(gradient, matrices.map(|matrix| matrix.swap(1, 2)))
    })
}

fn average_pool<K: Kernels>(x: TensorOf<K>, conv: Conv, counts: &[f32]) -> Step<K> {
    let ones = Tensor::new(vec![1.0; conv.groups * conv.window.taps()], &weight_sides(conv), &x.device());
    let counts = Tensor::new(counts.to_vec(), &[1, conv.output.height, conv.output.width, 1], &x.device());
    unary(K::conv(conv, &x, &ones, None) / counts.clone(), move |gradient: TensorOf<K>| {
        K::conv_input_gradient(conv, &(gradient / counts), &ones)
    })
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
