//! From a graph to a net. Quantizers go where the plan of the folded network has them.

use burn_backend::tensor::Device;
use clipscope_experiment::Qat;
use clipscope_model::{
    Average, Conv, Graph, Kernel, ModelError, Node as FoldedNode, Op, Plan, Quantizer, Shapes,
};

use super::{
    FakeQuantizer, Input, Net, Node,
    dropout::{Dropout, Share},
    operations::Operation,
};
use crate::{
    kernels::{Kernels, Pointwise, Pool, weight_sides},
    parameter::{Parameter, Role},
    tensor::Tensor,
};

struct Builder<'a, K: Kernels> {
    graph: &'a Graph,
    device: &'a Device<K::Backend>,
    dropout: Option<f32>,
    parameters: Vec<Parameter<K>>,
}

impl<K: Kernels> Net<K> {
    /// `dropout` takes the place of the graph's own probabilities.
    pub(crate) fn new(
        graph: &Graph,
        qat: Option<&Qat>,
        dropout: Option<f32>,
        device: &Device<K::Backend>,
    ) -> Result<Self, ModelError> {
        let folded = graph.fold_traced()?;
        let network = &folded.network;
        network.check_is_classifier()?;
        let plan = qat.map_or_else(|| Ok(Plan::float(network)), |qat| Plan::place(network, &qat.settings))?;
        let estimators = qat.map(|qat| qat.estimator).unwrap_or_default();
        let mut builder = Builder { graph, device, dropout, parameters: Vec::new() };
        let (mut nodes, mut learns) = (Vec::new(), vec![false]);
        for (node, &place) in graph.nodes().iter().zip(&folded.places[1..]) {
            let inputs: Vec<usize> = node.inputs.iter().map(|input| input.index()).collect();
            let (holder, earlier_parameters) = (&network.nodes()[place], builder.parameters.len());
            let operation = builder.operation(&node.op, holder, network.shapes(place))?;
            let inputs_learn: Vec<bool> = inputs.iter().map(|&input| learns[input]).collect();
            let placed = (holder.name == node.name).then(|| &plan.nodes[place]);
            learns.push(
                inputs_learn.contains(&true)
                    || placed.is_some_and(|placed| placed.inputs.iter().any(|it| it.method.is_learned()))
                    || builder.parameters[earlier_parameters..].iter().any(|it| it.role == Role::Trained),
            );
            let weights = placed.and_then(|placed| placed.weights.as_ref());
            let operands = placed.into_iter().flat_map(|placed| &placed.inputs);
            let quantizer = |placed: &Quantizer, estimator| {
                FakeQuantizer::new(placed.grid, placed.method, placed.rows, estimator)
            };
            nodes.push(Node {
                name: node.name.clone(),
                operation,
                inputs,
                inputs_learn,
                weight_quantizer: weights.map(|placed| quantizer(placed, estimators.weights())),
                input_quantizers: operands
                    .map(|placed| quantizer(placed, estimators.activations()))
                    .collect(),
            });
        }
        Ok(Self { input: Input::Images(network.input_shape()), nodes, parameters: builder.parameters }
            .with_learned_clips())
    }
}

impl<K: Kernels> Builder<'_, K> {
    /// `holder` is the folded network's node that holds the result.
    fn operation(&mut self, op: &Op, holder: &FoldedNode, shapes: Shapes) -> Result<Operation, ModelError> {
        Ok(match (op, holder.layer()) {
            (Op::Conv { weight, bias, .. } | Op::Linear { weight, bias }, Some(layer)) => Operation::Layer {
                conv: layer.conv,
                weights: self.parameter(weight, Some(layer.conv), Role::Trained)?,
                bias: self.optional(bias, Role::Trained)?,
            },
            (Op::BatchNorm { scale, shift, mean, variance, epsilon }, _) => Operation::BatchNorm {
                scale: self.parameter(scale, None, Role::Trained)?,
                shift: self.parameter(shift, None, Role::Trained)?,
                running: [
                    self.parameter(mean, None, Role::Statistic)?,
                    self.parameter(variance, None, Role::Statistic)?,
                ],
                epsilon: *epsilon,
            },
            // A shift straight after a layer is its bias. Any other figure may be a constant such as 1 / 255.
            (Op::Affine { scale, shift }, layer) => Operation::Affine {
                scale: self.optional(scale, Role::Constant)?,
                shift: self.optional(shift, if layer.is_some() { Role::Trained } else { Role::Constant })?,
            },
            (Op::Dropout { probability }, _) => Operation::Dropout(Dropout {
                probability: self.dropout.unwrap_or(*probability),
                share: Share::Equal,
            }),
            (Op::Conv { .. } | Op::Linear { .. }, None) => {
                unreachable!("folding makes a layer of each of these")
            }
            // These have nothing to train, so their gradient is that of their float kernel.
            (
                Op::Input(_)
                | Op::Relu
                | Op::Clamp { .. }
                | Op::Activation { .. }
                | Op::MaxPool(_)
                | Op::AveragePool(_)
                | Op::GlobalAveragePool
                | Op::Add
                | Op::Mul
                | Op::Concat
                | Op::Rearrange { .. }
                | Op::Resize(_)
                | Op::Foreign(_),
                _,
            ) => differentiable(holder.op.float(shapes), shapes).ok_or_else(|| {
                let (expected, found) = (
                    "an operation with a gradient".into(),
                    holder.foreign().map_or("Resize", |it| &it.kind).into(),
                );
                ModelError::Mismatch { node: holder.name.clone(), expected, found }
            })?,
        })
    }

    fn optional(&mut self, name: &Option<String>, role: Role) -> Result<Option<usize>, ModelError> {
        name.as_ref().map(|name| self.parameter(name, None, role)).transpose()
    }

    /// Adds a parameter and returns its index. It is the weights of `conv`, or without that one figure for each channel.
    fn parameter(&mut self, name: &str, conv: Option<Conv>, role: Role) -> Result<usize, ModelError> {
        let tensor = self.graph.parameter(name)?;
        let values = match conv {
            Some(conv) => Tensor::new(tensor.values().to_vec(), &weight_sides(conv), self.device),
            None => Tensor::per_channel(tensor.values().to_vec(), self.device),
        };
        self.parameters.push(Parameter {
            name: name.to_owned(),
            shape: tensor.shape().to_vec(),
            values,
            role,
        });
        Ok(self.parameters.len() - 1)
    }
}

/// The operation that computes this kernel and its gradient, if training has one.
pub(super) fn differentiable(kernel: Kernel, Shapes { input, output }: Shapes) -> Option<Operation> {
    Some(match kernel {
        Kernel::Relu => Operation::Pointwise(Pointwise::Clamp { low: 0.0, high: f32::MAX }),
        // Equalization's bounds and gains by channel are left to the caller.
        Kernel::ClampFloat(bounds) => {
            Operation::Pointwise(Pointwise::Clamp { low: bounds[0][0], high: bounds[0][1] })
        }
        Kernel::ActivationFloat { function, figures, .. } if function.takes_figures() => {
            Operation::ByChannel { function, figures }
        }
        Kernel::ActivationFloat { function, .. } => Operation::Pointwise(Pointwise::Activation(function)),
        Kernel::MaxPool(window) => Operation::MaxPool(Pool { window, input, output }),
        Kernel::MeanFloat { window, .. } if window == Average::global(input).window => Operation::Mean,
        Kernel::MeanFloat { window, counts } => Operation::AveragePool {
            conv: Conv { input, output, window, groups: input.channels },
            counts: counts.into_iter().map(|count| count as f32).collect(),
        },
        Kernel::AddFloat => Operation::Add,
        Kernel::MulFloat => Operation::Mul,
        Kernel::Concat => Operation::Concat,
        Kernel::Gather(moves) => Operation::Gather { moves, input, output },
        Kernel::ConvFloat { .. }
        | Kernel::ConvInt { .. }
        | Kernel::ClampInt(_)
        | Kernel::AddInt { .. }
        | Kernel::MulInt
        | Kernel::MeanInt { .. }
        | Kernel::Lookup(_)
        | Kernel::Resize(_)
        | Kernel::Foreign(_)
        | Kernel::Quantize
        | Kernel::Requantize(_)
        | Kernel::Dequantize => return None,
    })
}
