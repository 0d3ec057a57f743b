//! A graph or BERT on Burn's tensors: its parameters, its quantizers, and passes over it in both directions.
//!
//! Backward walks the graph itself, from the last node to the first, so each layer's gradients are handed over as
//! soon as they exist.

mod bert;
mod build;
mod dropout;
mod normalization;
mod operations;
mod planned;
mod quantizer;
mod step;
mod transformer;

use std::rc::Rc;

pub(crate) use bert::linear_names;
use burn_backend::tensor::Device;
use clipscope_model::Shape;
pub(crate) use planned::{Differentiate, Planned, Slope};
pub(crate) use quantizer::FakeQuantizer;

use self::{
    operations::Operation,
    step::{Backward, Gradients},
    transformer::Transform,
};
use crate::{
    exchange::Exchange,
    feed::Draw,
    kernels::{Kernels, TensorOf, batch_of},
    parameter::{Parameter, Role},
    squad::Tokens,
    tensor::Tensor,
};

pub(crate) struct Node<K: Kernels> {
    pub(crate) name: String,
    operation: Operation,
    /// The network's inputs come first, and then the output of each node.
    pub(crate) inputs: Vec<usize>,
    /// Whether each input depends on a trained parameter.
    inputs_learn: Vec<bool>,
    pub(crate) weight_quantizer: Option<FakeQuantizer<K>>,
    /// A quantized node has one for each input, and any other node has none.
    pub(crate) input_quantizers: Vec<FakeQuantizer<K>>,
}

#[derive(Clone, Copy)]
enum Input {
    Images(Shape),
    Tokens {
        max_length: usize,
    },
    /// The caller brings this many tensors.
    Given(usize),
}

/// A callback that sees each node's index and operands before they are quantized.
pub(crate) type Watch<'a, K> = &'a mut dyn FnMut(usize, &Node<K>, &[TensorOf<K>]);

pub(crate) struct Net<K: Kernels> {
    input: Input,
    pub(crate) nodes: Vec<Node<K>>,
    pub(crate) parameters: Vec<Parameter<K>>,
}

#[derive(Clone, Copy)]
pub(crate) enum Mode<'a> {
    /// Batch norm uses the batch's statistics and updates the running ones, and dropout draws masks for `samples`. With
    /// `peers`, the statistics cover the batches of all workers.
    Train { draw: Draw, samples: &'a [usize], peers: Option<&'a Rc<Exchange>> },
    /// Batch norm uses the running statistics, and nothing is dropped.
    Test,
    /// The pass finds clips but stays in full precision. Batch norm uses the batch's statistics and updates nothing.
    Calibrate,
}

/// The clips that one node used.
pub(crate) struct UsedClips<K: Kernels> {
    pub(crate) weights: Option<TensorOf<K>>,
    pub(crate) inputs: Vec<TensorOf<K>>,
}

pub(crate) struct Pass<K: Kernels> {
    pub(crate) logits: TensorOf<K>,
    /// There is one entry for each node.
    pub(crate) clips: Vec<UsedClips<K>>,
    /// Each node leaves its backward step here, but only in [`Mode::Train`].
    pub(crate) tape: Vec<Backward<K>>,
}

impl<K: Kernels> Node<K> {
    /// The index of its weights, if it is a weighted layer.
    pub(crate) fn weights(&self) -> Option<usize> {
        if let Operation::Layer { weights, .. } = self.operation { Some(weights) } else { None }
    }

    /// Names an operand for reports, such as `layer0.query.input`.
    pub(crate) fn operand_name(&self, nth: usize) -> String {
        let names = match self.operation {
            Operation::Transform(Transform::Attend { .. }) => ["queries", "keys"],
            Operation::Transform(Transform::Mix { .. }) => ["attention", "values"],
            _ => ["input", "second"],
        };
        format!("{}.{}", self.name, names.get(nth).map_or(format!("input{nth}"), ToString::to_string))
    }
}

impl<K: Kernels> Net<K> {
    pub(crate) fn device(&self) -> Device<K::Backend> {
        self.parameters[0].values.device()
    }

    /// Adds a parameter for each quantizer that learns its clips.
    fn with_learned_clips(mut self) -> Self {
        let device = self.device();
        for node in &mut self.nodes {
            let names =
                Vec::from_iter((0..node.input_quantizers.len()).map(|nth| node.operand_name(nth) + ".clip"));
            if let Some(quantizer) = &mut node.weight_quantizer {
                quantizer.learn(format!("{}.weight.clip", node.name), false, &mut self.parameters, &device);
            }
            for (quantizer, name) in node.input_quantizers.iter_mut().zip(names) {
                quantizer.learn(name, true, &mut self.parameters, &device);
            }
        }
        self
    }

    /// Counts the values in all parameters that have this role.
    pub(crate) fn count(&self, role: Role) -> usize {
        self.parameters
            .iter()
            .filter(|parameter| parameter.role == role)
            .map(|parameter| parameter.values.len())
            .sum()
    }

    /// Runs one batch, whose `inputs` are laid out as in [`crate::feed::Batch`].
    pub(crate) fn forward(&mut self, inputs: Vec<f32>, mode: Mode) -> Pass<K> {
        self.forward_watched(inputs, mode, &mut |_, _, _| ())
    }

    pub(crate) fn forward_watched(&mut self, inputs: Vec<f32>, mode: Mode, watch: Watch<K>) -> Pass<K> {
        let (input, tokens) = match self.input {
            Input::Images(shape) => {
                let sides = batch_of(inputs.len() / shape.size(), shape);
                (Some(Tensor::new(inputs, &sides, &self.device())), Rc::default())
            }
            Input::Tokens { max_length } => (None, Rc::new(Tokens::of_batch(&inputs, max_length))),
            Input::Given(_) => unreachable!("such a net takes tensors"),
        };
        let mut values = vec![input];
        let (clips, tape) = self.run(&mut values, &[], (mode, &tokens), watch);
        Pass { logits: values.pop().flatten().expect("nothing reads the last node"), clips, tape }
    }

    /// Adds each node's output to the inputs in `values`. Only those that are `kept`, or that nothing reads, stay there.
    fn run(
        &mut self,
        values: &mut Vec<Option<TensorOf<K>>>,
        kept: &[usize],
        (mode, tokens): (Mode, &Rc<Tokens>),
        watch: Watch<K>,
    ) -> (Vec<UsedClips<K>>, Vec<Backward<K>>) {
        let mut readers = vec![0; self.nodes.len() + values.len()];
        self.nodes.iter().flat_map(|node| &node.inputs).chain(kept).for_each(|&source| readers[source] += 1);
        let (mut clips, mut tape) = (Vec::new(), Vec::new());
        for (index, node) in self.nodes.iter().enumerate() {
            // The last reader owns the value, and may change it in place.
            let mut read = |&source: &usize| {
                readers[source] -= 1;
                let value = if readers[source] == 0 { values[source].take() } else { values[source].clone() };
                value.expect("a value is kept for its last reader")
            };
            let operands: Vec<_> = node.inputs.iter().map(&mut read).collect();
            watch(index, node, &operands);
            let (output, used, backward) =
                node.forward(index, operands, &mut self.parameters, (mode, tokens));
            values.push(Some(output));
            clips.push(used);
            tape.extend(matches!(mode, Mode::Train { .. }).then_some(backward));
        }
        (clips, tape)
    }

    fn inputs(&self) -> usize {
        if let Input::Given(count) = self.input { count } else { 1 }
    }

    /// Calls `hand_over` with each node's index and gradients, from the last node to the first.
    pub(crate) fn backward(
        &self,
        tape: Vec<Backward<K>>,
        of_logits: TensorOf<K>,
        hand_over: impl FnMut(usize, Gradients<K>),
    ) {
        self.backward_from(tape, [(self.nodes.len(), of_logits)], hand_over);
    }

    /// As [`Net::backward`], from the gradients of several values.
    fn backward_from(
        &self,
        tape: Vec<Backward<K>>,
        of_values: impl IntoIterator<Item = (usize, TensorOf<K>)>,
        mut hand_over: impl FnMut(usize, Gradients<K>),
    ) {
        let mut pending: Vec<Option<TensorOf<K>>> = vec![None; self.inputs() + self.nodes.len()];
        of_values.into_iter().for_each(|(value, gradient)| pending[value] = Some(gradient));
        for (index, (node, backward)) in self.nodes.iter().zip(tape).enumerate().rev() {
            let Some(gradient) = pending[self.inputs() + index].take() else { continue };
            let mut gradients = backward(gradient);
            let sources = node.inputs.iter().zip(&node.inputs_learn).zip(gradients.inputs.drain(..));
            for ((&source, _), gradient) in sources.filter(|source| *source.0.1) {
                pending[source] = Some(match pending[source].take() {
                    Some(earlier) => K::add(gradient, &earlier),
                    None => gradient,
                });
            }
            hand_over(index, gradients);
        }
    }
}
