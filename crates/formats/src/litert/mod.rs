//! A quantized network as a `.tflite` file, with channels last. `docs/deploying.md` has its interface.
//!
//! Every operator of LiteRT gives codes, so each node's result is rounded at once to the levels that its readers want.

mod encode;
mod graph;
mod inputs;
mod moves;
mod pointwise;
mod schema;
mod windows;

use std::collections::HashMap;

use clipscope_model::{
    IntegerForm, IntegerKernel, Kernel, ModelError, Network, Output, Plan, Quantizer, Runtime, Shape,
};
use clipscope_quant::{Bits, Grid, GridKind, Levels};

use self::{
    graph::{Graph, Value, pixels_of},
    inputs::Inputs,
    schema::{Builtin, Field, NO_ACTIVATION},
    windows::Filter,
};
use crate::{Finish, InputArray, Interface, codecs};

/// The bytes of a LiteRT model. The plan must be this network's, made for that target and with all its clips.
/// `arrays` are those that the network was built for, if any.
pub fn write_litert(
    network: &Network,
    interface: &Interface,
    arrays: &[InputArray],
    plan: &Plan,
    metadata: &[(String, String)],
) -> Result<Vec<u8>, ModelError> {
    (codecs().litert)(network, interface, arrays, plan, metadata)
}

pub(crate) fn write(
    network: &Network,
    interface: &Interface,
    arrays: &[InputArray],
    plan: &Plan,
    metadata: &[(String, String)],
) -> Result<Vec<u8>, ModelError> {
    let mut plan = plan.clone();
    plan.round(network)?;
    let (network, plan) = (plan.network(network), &plan);
    let is_float = |&index: &usize| {
        let node = &network.nodes()[index];
        node.foreign().is_some() || (node.layer().is_some() && plan.nodes[index].codes().is_none())
    };
    if (0..plan.nodes.len()).any(|index| is_float(&index)) {
        return Err(ModelError::beyond_target(
            Runtime::Litert,
            network,
            (0..plan.nodes.len()).filter(is_float),
        ));
    }
    let broken = |name: &str, rule: &str| ModelError::broken_rule(Runtime::Litert, name, rule);
    let (mut graph, demands) = (Graph::default(), demands(network, plan));
    let Inputs { tensors: inputs, moved } =
        inputs::write(&mut graph, network, interface, arrays, plan, &demands)
            .ok_or_else(|| ModelError::beyond(Runtime::Litert, "a move that mixes its inputs".into()))?;
    let mut writer = Writer { network, plan, graph, values: HashMap::new() };
    for (((index, node), levels), moved) in network.nodes().iter().enumerate().zip(demands).zip(moved) {
        if plan.nodes[index].inputs.iter().map(Quantizer::levels).any(|it| !it.fill_a_byte()) {
            return Err(broken(&node.name, "activations have 8 bits"));
        }
        writer.graph.scope.clone_from(&node.name);
        let value = match moved {
            Some(value) => value,
            None => Some(writer.node(index, levels).ok_or_else(|| {
                ModelError::beyond(
                    Runtime::Litert,
                    format!("\"{}\" with its padding, dilation or way of resizing", node.name),
                )
            })?),
        };
        writer.values.extend(value.map(|value| (index, writer.graph.rounded(value, levels))));
    }
    let mut outputs = Vec::new();
    for port in &interface.outputs {
        let output = network
            .outputs()
            .iter()
            .find(|output| output.name == port.name)
            .ok_or(ModelError::OtherInterface)?;
        let taken = [&inputs[..], &outputs].concat();
        outputs.push(writer.output(output, &port.sides, port.finish, &taken));
    }
    match writer.graph.broken_rule() {
        Some((name, rule)) => Err(broken(name, rule)),
        None => Ok(encode::encode(&writer.graph, &inputs, &outputs, metadata)),
    }
}

/// The levels of each node's result. Where its readers' differ, they span all of them, unless it can still be floats.
fn demands(network: &Network, plan: &Plan) -> Vec<Option<Levels>> {
    let (nodes, mut is_early) = (network.nodes(), Vec::<bool>::new());
    for (node, placed) in nodes.iter().zip(&plan.nodes) {
        is_early.push(placed.inputs.is_empty() && node.inputs.iter().all(|&source| is_early[source]));
    }
    let passes = |index: usize| {
        plan.nodes[index].inputs.is_empty() && nodes[index].op.float(network.shapes(index)).conv().is_none()
    };
    let spanning = |index: usize, wishes: &[Option<Levels>]| {
        let ends =
            wishes.iter().flatten().map(|it| it.ends()).reduce(|a, b| [a[0].min(b[0]), a[1].max(b[1])]);
        Some(
            Grid::unsigned(Bits::EIGHT, GridKind::Standard)
                .levels_between(ends.filter(|_| !is_early[index])?),
        )
    };
    plan.demands(network, Quantizer::levels, passes, spanning)
}

struct Writer<'a> {
    network: &'a Network,
    plan: &'a Plan,
    graph: Graph,
    /// By node, its result, with its values in our order and any sides.
    values: HashMap<usize, Value>,
}

impl Writer<'_> {
    /// The result is at these levels wherever that spares an operator. This gives `None` if LiteRT has no form for it.
    fn node(&mut self, index: usize, levels: Option<Levels>) -> Option<Value> {
        let (node, placed, shapes) =
            (&self.network.nodes()[index], &self.plan.nodes[index], self.network.shapes(index));
        let (graph, first) = (&mut self.graph, self.values[&node.inputs[0]]);
        let (Some(IntegerForm::OnCodes(form)), false) = (node.op.integer(), placed.inputs.is_empty()) else {
            let kernel = node.op.float(shapes);
            let value = graph.rounded(first, levels.filter(|_| kernel.conv().is_none()));
            return match kernel {
                Kernel::Relu => Some(graph.clamped(value, &[[0.0, f32::MAX]], node.shape)),
                Kernel::ClampFloat(bounds) => Some(graph.clamped(value, &bounds, node.shape)),
                Kernel::MaxPool(window) => graph.max_pool(value, window, shapes),
                Kernel::Gather(by) => Some(graph.moved(value, &by, shapes)),
                Kernel::Concat => {
                    let others = node.inputs[1..].iter().map(|&source| self.values[&source]);
                    Some(self.join(
                        index,
                        Builtin::Concatenation,
                        &Vec::from_iter([value].into_iter().chain(others)),
                        levels,
                    ))
                }
                Kernel::ConvFloat { weights, bias, .. } if value.levels.is_none() => {
                    Some(graph.scaled(value, &weights, &bias, node.shape))
                }
                _ => None,
            };
        };
        let each = node.inputs.iter().zip(&placed.inputs);
        let operands =
            Vec::from_iter(each.map(|(&source, it)| graph.rounded(self.values[&source], Some(it.levels()))));
        let (IntegerKernel { kernel, scales }, value) = (form.lower(placed, shapes), operands[0]);
        match (kernel, node.layer().is_none().then(|| node.op.float(shapes))) {
            (Kernel::AddInt { .. }, _) => Some(self.join(index, Builtin::Add, &operands, levels)),
            (Kernel::MulInt, _) => Some(self.join(index, Builtin::Mul, &operands, levels)),
            (Kernel::Concat, _) => Some(self.join(index, Builtin::Concatenation, &operands, levels)),
            (Kernel::ConvInt { conv, weights }, _) => {
                let is_int4 = placed
                    .weights
                    .as_ref()
                    .is_some_and(|it| Runtime::Litert.stored_bits(it.grid.bits) == Bits::FOUR);
                Some(graph.convolution(value, Filter { conv, weights: &weights, is_int4 }, levels))
            }
            (_, Some(Kernel::MeanFloat { window, counts })) => {
                graph.mean(value, window, &counts, shapes, levels)
            }
            (Kernel::Lookup(tables), Some(Kernel::ActivationFloat { function, gains, .. })) => {
                let (levels, has_no_gains) = (levels?, gains.iter().all(|&pair| pair == [1.0; 2]));
                let own = has_no_gains.then(|| graph.activated(value, function, levels)).flatten();
                Some(own.unwrap_or_else(|| graph.looked_up(value, &tables, &scales, node.shape, levels)))
            }
            (Kernel::Gather(by), _) => Some(graph.moved(value, &by, shapes)),
            (Kernel::Resize(blends), _) => graph.resized(value, &blends, shapes),
            _ => None,
        }
    }

    /// An operator with several operands.
    fn join(&mut self, index: usize, kind: Builtin, operands: &[Value], levels: Option<Levels>) -> Value {
        let (nodes, graph) = (self.network.nodes(), &mut self.graph);
        let inputs = Vec::from_iter(operands.iter().zip(&nodes[index].inputs).map(|(&operand, &source)| {
            let pixels = graph.reshaped(operand, &pixels_of(nodes[source].shape));
            graph.rounded(pixels, levels.filter(|_| kind.shares_levels())).tensor
        }));
        let option = if kind == Builtin::Concatenation { Field::Int(3) } else { NO_ACTIVATION };
        graph.apply(kind, &inputs, &[option], &pixels_of(nodes[index].shape), levels)
    }

    /// An image has its channels last, and any other output the `sides` of the model's own. `taken` are other ports.
    fn output(&mut self, output: &Output, sides: &[usize], finish: Option<Finish>, taken: &[usize]) -> usize {
        let (graph, shape) = (&mut self.graph, self.network.nodes()[output.node].shape);
        let Shape { channels, height, width } = shape;
        let mut value = self.values[&output.node];
        if let Some(finish) = finish {
            let row = [graph.reshaped(value, &[shape.size()]).tensor];
            let (kind, options) = match finish {
                Finish::Softmax => (Builtin::Softmax, &[Field::Float(1.0)][..]),
                Finish::LogSoftmax => (Builtin::LogSoftmax, &[][..]),
            };
            value = graph.apply(kind, &row, options, &[shape.size()], Some(finish.litert_levels()));
        }
        let is_image = sides == shape.sides();
        if !is_image && channels > 1 && shape.pixels() > 1 && sides.first() == Some(&channels) {
            let (pixels, order) = (graph.reshaped(value, &pixels_of(shape)), graph.ints(&[4], [0, 3, 1, 2]));
            value = graph.apply(
                Builtin::Transpose,
                &[pixels.tensor, order],
                &[],
                &[channels, height, width],
                value.levels,
            );
        }
        value = graph.reshaped(value, &if is_image { pixels_of(shape).to_vec() } else { sides.to_vec() });
        if taken.contains(&value.tensor) {
            // A tensor has one name, so a second port needs a copy.
            let (sides, wider) = (graph.sides(value), graph.reshaped(value, &[1, 1, 1, shape.size()]));
            value = graph.reshaped(wider, &sides);
        }
        graph.tensors[value.tensor].name.clone_from(&output.name);
        value.tensor
    }
}
