//! From a part of a quantized network to a net that computes the same in floats, and has gradients.

use std::{collections::HashMap, rc::Rc};

use burn_backend::tensor::Device;
use clipscope_model::{Kernel, Network, Plan};
use clipscope_quant::{Bits, Levels};

use super::{Input, Mode, Net, Node, build::differentiable, operations::Operation};
use crate::{
    TrainError,
    feed::Draw,
    kernels::{Kernels, Pointwise, TensorOf, batch_of, weight_sides},
    parameter::{Parameter, Role},
    tensor::Tensor,
};

/// It holds no state of its own: its caller sets every weight and every learned step before a pass. Nodes go by their
/// indices in the network.
pub(crate) struct Planned<K: Kernels> {
    net: Net<K>,
    device: Device<K::Backend>,
    /// Where the net holds each node's result.
    values: HashMap<usize, usize>,
    /// What is learned at a node of the net.
    learned: HashMap<usize, Learned>,
    sides: Vec<[usize; 4]>,
}

#[derive(Clone, Copy)]
enum Learned {
    /// The layer of this node, whose weights and bias are this parameter and the next.
    Layer(usize, usize),
    /// The step of this operand of this node.
    Step(usize, usize),
}

/// The gradient of one thing that is learned.
pub(crate) enum Slope {
    Layer {
        node: usize,
        weights: Vec<f32>,
        bias: Vec<f32>,
    },
    /// That of the logarithm of an operand's step.
    Step {
        node: usize,
        operand: usize,
        slope: f32,
    },
}

/// Turns the values of a target, by its place in the list, into their gradient.
pub(crate) type Loss<'a> = &'a dyn Fn(usize, Vec<f32>) -> Vec<f32>;

/// A [`Planned`] on any device.
pub(crate) trait Differentiate {
    /// `layer` gives a node's weights and bias, and `levels` those of a node's operand.
    fn set(&mut self, layer: &dyn Fn(usize) -> [Vec<f32>; 2], levels: &dyn Fn(usize, usize) -> Levels);

    /// Runs a batch of the given nodes' values, forward to the `targets` and back.
    fn slopes(
        &mut self,
        given: Vec<(usize, Vec<f32>)>,
        targets: &[usize],
        loss: Loss,
    ) -> Result<Vec<Slope>, TrainError>;
}

impl<K: Kernels> Planned<K> {
    /// `nodes` read only each other and those that are `given`. Steps of fewer than 8 bits are learned.
    pub(crate) fn new(
        network: &Network,
        plan: &Plan,
        given: &[usize],
        nodes: &[usize],
        device: &Device<K::Backend>,
    ) -> Self {
        let net = Net { input: Input::Given(given.len()), nodes: Vec::new(), parameters: Vec::new() };
        let mut planned = Self {
            net,
            device: device.clone(),
            values: given.iter().copied().zip(0..).collect(),
            learned: HashMap::new(),
            sides: network.nodes().iter().map(|node| batch_of(1, node.shape)).collect(),
        };
        for &index in nodes {
            let mut operands =
                Vec::from_iter(network.nodes()[index].inputs.iter().map(|source| planned.values[source]));
            for (nth, (operand, quantizer)) in operands.iter_mut().zip(&plan.nodes[index].inputs).enumerate()
            {
                let mut round = Operation::Pointwise(Pointwise::Round(quantizer.levels()));
                if quantizer.grid.bits < Bits::EIGHT {
                    planned.learned.insert(planned.net.nodes.len(), Learned::Step(index, nth));
                    round = Operation::LearnedRound(quantizer.levels());
                }
                *operand = planned.push(round, vec![*operand]);
            }
            let result = planned.push_node(network, index, operands);
            planned.values.insert(index, result);
        }
        planned
    }

    fn push_node(&mut self, network: &Network, index: usize, operands: Vec<usize>) -> usize {
        let (node, shapes) = (&network.nodes()[index], network.shapes(index));
        let kernel = node.op.float(shapes);
        let gains: Vec<[f32; 2]> = match &kernel {
            Kernel::ActivationFloat { gains, .. } => gains.clone(),
            Kernel::ClampFloat(bounds) => gains_of_clamp(bounds),
            _ => Vec::new(),
        };
        let operation = match kernel {
            Kernel::ConvFloat { conv, weights, bias } => {
                if node.layer().is_some() {
                    self.learned
                        .insert(self.net.nodes.len(), Learned::Layer(index, self.net.parameters.len()));
                }
                let weights = self.parameter(weights, &weight_sides(conv));
                Operation::Layer {
                    conv,
                    weights,
                    bias: Some(self.parameter(bias, &[1, 1, 1, conv.output.channels])),
                }
            }
            Kernel::Resize(blends) => Operation::Resize(blends),
            kernel => differentiable(kernel, shapes).expect("only a foreign node lacks a gradient"),
        };
        let [before, after] = [0, 1].map(|end| {
            Vec::from_iter(gains.iter().cycle().take(node.shape.channels).map(|gains| gains[end]))
        });
        let operands = operands.into_iter().map(|operand| self.scaled(operand, &before)).collect();
        let result = self.push(operation, operands);
        self.scaled(result, &after)
    }

    fn scaled(&mut self, value: usize, gains: &[f32]) -> usize {
        if gains.iter().all(|&gain| gain == 1.0) {
            return value;
        }
        let scale = self.parameter(gains.to_vec(), &[1, 1, 1, gains.len()]);
        self.push(Operation::Affine { scale: Some(scale), shift: None }, vec![value])
    }

    fn parameter(&mut self, values: Vec<f32>, sides: &[usize]) -> usize {
        let values = Tensor::new(values, sides, &self.device);
        self.net.parameters.push(Parameter {
            name: String::new(),
            shape: sides.to_vec(),
            values,
            role: Role::Constant,
        });
        self.net.parameters.len() - 1
    }

    /// Returns the place of its result.
    fn push(&mut self, operation: Operation, inputs: Vec<usize>) -> usize {
        let learns = |value: &usize| {
            let node = value.checked_sub(self.net.inputs());
            node.is_some_and(|node| {
                self.learned.contains_key(&node) || self.net.nodes[node].inputs_learn.contains(&true)
            })
        };
        let inputs_learn = inputs.iter().map(learns).collect();
        self.net.nodes.push(Node {
            name: String::new(),
            operation,
            inputs,
            inputs_learn,
            weight_quantizer: None,
            input_quantizers: Vec::new(),
        });
        self.net.inputs() + self.net.nodes.len() - 1
    }
}

impl<K: Kernels> Differentiate for Planned<K> {
    fn set(&mut self, layer: &dyn Fn(usize) -> [Vec<f32>; 2], levels: &dyn Fn(usize, usize) -> Levels) {
        for (&place, &learned) in &self.learned {
            match learned {
                Learned::Layer(node, first) => {
                    for (parameter, values) in self.net.parameters[first..].iter_mut().zip(layer(node)) {
                        parameter.values = Tensor::new(values, &parameter.shape, &self.device);
                    }
                }
                Learned::Step(node, operand) => {
                    self.net.nodes[place].operation = Operation::LearnedRound(levels(node, operand))
                }
            }
        }
    }

    fn slopes(
        &mut self,
        given: Vec<(usize, Vec<f32>)>,
        targets: &[usize],
        loss: Loss,
    ) -> Result<Vec<Slope>, TrainError> {
        let tensor = |node: usize, values: Vec<f32>| -> TensorOf<K> {
            let mut sides = self.sides[node];
            sides[0] = values.len() / sides.iter().product::<usize>();
            Tensor::new(values, &sides, &self.device)
        };
        let mut values = Vec::from_iter(given.into_iter().map(|(node, values)| Some(tensor(node, values))));
        let kept = Vec::from_iter(targets.iter().map(|node| self.values[node]));
        let mode = Mode::Train { draw: Draw { seed: 0, epoch: 0 }, samples: &[], peers: None };
        let (_, tape) = self.net.run(&mut values, &kept, (mode, &Rc::default()), &mut |_, _, _| ());
        let of_target = |(nth, (&node, &place)): (usize, (&usize, &usize))| {
            let own = values[place].take().expect("a target is kept").to_vec()?;
            Ok((place, tensor(node, loss(nth, own))))
        };
        let of_targets: Vec<_> =
            targets.iter().zip(&kept).enumerate().map(of_target).collect::<Result<_, TrainError>>()?;
        let mut found = Vec::new();
        self.net.backward_from(tape, of_targets, |place, gradients| {
            found.extend(self.learned.get(&place).map(|&it| (it, gradients.parameters)))
        });
        let slope = |(learned, gradients): (Learned, Vec<(usize, TensorOf<K>)>)| {
            let mut next =
                gradients.into_iter().map(|gradient| gradient.1.read().map_err(TrainError::Device));
            let mut next = || next.next().expect("each parameter has a gradient");
            Ok(match learned {
                Learned::Layer(node, _) => Slope::Layer { node, weights: next()?, bias: next()? },
                Learned::Step(node, operand) => Slope::Step { node, operand, slope: next()?.iter().sum() },
            })
        };
        found.into_iter().map(slope).collect()
    }
}

/// Equalization divides each channel's bounds by a factor, so the first channel's serve all between these gains.
fn gains_of_clamp(bounds: &[[f32; 2]]) -> Vec<[f32; 2]> {
    let end = (0..2).find(|&end| bounds.iter().all(|it| it[end] != 0.0 && it[end].abs() < 1e30));
    end.map_or(Vec::new(), |end| {
        bounds.iter().map(|it| [bounds[0][end] / it[end], it[end] / bounds[0][end]]).collect()
    })
}
