//! From a graph to a network: shapes checked, signs proved, and scales folded into the layers before them.

mod geometry;
mod rescaling;

use std::collections::{HashMap, HashSet};

use self::{
    geometry::{conv_geometry, joined_shape, linear_geometry, pooled_shape},
    rescaling::{Rescaling, per_channel, rescaling},
};
use crate::{
    Average, Conv, Graph, GraphNode, Layer, ModelError, Network, Node, NodeOp, Op, Rearrangement, Shape,
    Tensor, shape::MOST_VALUES,
};

/// The most values in all of one sample's activations. ResNet-101 has 40 million.
const MOST_VALUES_IN_ALL: u64 = 1 << 29;

/// A network, and how it came from its graph.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Folded {
    pub network: Network,
    /// By [`crate::NodeId::index`], the network's node that holds each result. It has the same name, unless
    /// the graph's node was folded into it.
    pub places: Vec<usize>,
    /// By the network's node, what each output channel's weights were multiplied by. Absent where nothing was.
    pub gains: HashMap<usize, Vec<f64>>,
}

pub(crate) fn fold(graph: &Graph) -> Result<Folded, ModelError> {
    if !graph.input.is_within_limits() {
        return Err(ModelError::mismatch("input", format!("1 to {MOST_VALUES} values"), graph.input));
    }
    let input = Node {
        name: "input".into(),
        op: NodeOp::Input,
        inputs: vec![],
        shape: graph.input,
        non_negative: false,
    };
    let mut readers = vec![0; graph.nodes.len() + 1];
    for id in graph.nodes.iter().flat_map(|node| &node.inputs) {
        readers[id.0.min(graph.nodes.len())] += 1;
    }
    let (mut nodes, mut names, mut values) = (vec![input], HashSet::from(["input"]), 0);
    // For each node of the graph: the network's node that holds its result, and whether nothing else reads that.
    let mut placed = vec![(0, false)];
    let mut gains: HashMap<usize, Vec<f64>> = HashMap::new();
    for (node, &readers) in graph.nodes.iter().zip(&readers[1..]) {
        let inputs: Vec<usize> = node.inputs.iter().filter_map(|id| Some(placed.get(id.0)?.0)).collect();
        let arity = match node.op {
            Op::Add | Op::Mul => 2,
            Op::Concat => node.inputs.len().max(2),
            _ => 1,
        };
        if inputs.len() != arity || node.inputs.len() != arity {
            return Err(ModelError::mismatch(&node.name, format!("{arity} earlier nodes"), inputs.len()));
        }
        if !names.insert(&node.name) {
            return Err(ModelError::mismatch(&node.name, "a name of its own", "one that is taken"));
        }
        let (source, unshared) = placed[node.inputs[0].0];
        let rescaling = rescaling(graph, node, nodes[source].shape.channels)?;
        match (&node.op, &rescaling, &mut nodes[source].op) {
            (Op::Dropout { .. }, ..) => {}
            (_, Some(rescaling), NodeOp::Layer(layer) | NodeOp::Affine(layer)) if unshared => {
                layer.rescale(rescaling)?;
                let so_far = gains.entry(source).or_insert_with(|| vec![1.0; rescaling.len()]);
                so_far.iter_mut().zip(rescaling).for_each(|(gain, by)| *gain *= by.gain);
            }
            _ => {
                let added = infer(graph, node, inputs, &nodes, rescaling.as_deref())?;
                values += added.shape.size() as u64;
                if values > MOST_VALUES_IN_ALL {
                    let expected = format!("at most {MOST_VALUES_IN_ALL} activations in all for one image");
                    return Err(ModelError::mismatch(&node.name, expected, values));
                }
                nodes.push(added);
                placed.push((nodes.len() - 1, readers == 1));
                continue;
            }
        }
        placed.push((source, unshared && readers == 1));
    }
    let output = placed[graph.nodes.len()].0;
    match nodes[output].shape {
        shape if shape.pixels() == 1 => {
            let places = placed.into_iter().map(|place| place.0).collect();
            Ok(Folded { network: Network { nodes, output }, places, gains })
        }
        shape => Err(ModelError::mismatch("output", "one logit for each class", shape)),
    }
}

fn infer(
    graph: &Graph,
    node: &GraphNode,
    inputs: Vec<usize>,
    nodes: &[Node],
    rescaling: Option<&[Rescaling]>,
) -> Result<Node, ModelError> {
    let (name, input) = (node.name.as_str(), nodes[inputs[0]].shape);
    let non_negative = inputs.iter().all(|&index| nodes[index].non_negative);
    let weighted = |conv: Conv, weights: &Tensor, bias: &Option<String>| {
        let bias = per_channel(graph, name, bias.as_ref(), conv.output.channels, 0.0)?;
        Ok::<_, ModelError>((
            conv.output,
            NodeOp::Layer(Layer { conv, weights: weights.clone(), bias }),
            false,
        ))
    };
    let (shape, op, non_negative) = match &node.op {
        Op::Conv { weight, bias, window, groups } => {
            let weights = graph.parameter(weight)?;
            weighted(conv_geometry(name, input, weights.shape(), *window, *groups)?, weights, bias)?
        }
        Op::Linear { weight, bias } => {
            let weights = graph.parameter(weight)?;
            weighted(linear_geometry(name, input, weights.shape())?, weights, bias)?
        }
        Op::BatchNorm { .. } | Op::Affine { .. } | Op::Dropout { .. } => {
            let mut layer = Layer::identity(name, input)?;
            layer.rescale(rescaling.unwrap_or_default())?;
            (input, NodeOp::Affine(layer), false)
        }
        Op::Relu => (input, NodeOp::Relu, true),
        &Op::Clamp { low, high } if low <= high => {
            (input, NodeOp::Clamp { low, high }, low >= 0.0 || (non_negative && high >= 0.0))
        }
        Op::Clamp { low, high } => {
            return Err(ModelError::mismatch(name, "bounds in order", format!("{low} and {high}")));
        }
        Op::Curve(curve) => (input, NodeOp::Curve(*curve), non_negative || curve.is_non_negative()),
        Op::MaxPool(window) => (pooled_shape(name, input, *window)?, NodeOp::MaxPool(*window), non_negative),
        Op::AveragePool(average) => {
            (pooled_shape(name, input, average.window)?, NodeOp::AveragePool(*average), non_negative)
        }
        Op::GlobalAveragePool => {
            let average = Average::global(input);
            (pooled_shape(name, input, average.window)?, NodeOp::AveragePool(average), non_negative)
        }
        Op::Add | Op::Mul => match nodes[inputs[1]].shape {
            other if other == input && node.op == Op::Add => (input, NodeOp::Add, non_negative),
            other if (other == input || other == Shape::new(input.channels, 1, 1)) && node.op == Op::Mul => {
                (input, NodeOp::Mul, non_negative)
            }
            other => return Err(ModelError::mismatch(name, format!("two operands of {input}"), other)),
        },
        Op::Concat => (
            joined_shape(name, inputs.iter().map(|&index| nodes[index].shape), input)?,
            NodeOp::Concat,
            non_negative,
        ),
        Op::Rearrange { moves, output } => {
            let rearrangement = Rearrangement::new(input, moves, *output);
            let rearrangement = rearrangement.ok_or_else(|| {
                ModelError::mismatch(name, format!("values that can become {output}"), input)
            })?;
            (*output, NodeOp::Rearrange(rearrangement), non_negative)
        }
    };
    Ok(Node { name: name.to_owned(), op, inputs, shape, non_negative })
}
