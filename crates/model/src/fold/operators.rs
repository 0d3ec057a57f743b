//! The operator that each operation of a graph becomes, with its parameters looked up.

use std::sync::Arc;

use super::rescaling::{per_channel, rescaling};
use crate::{Average, Graph, GraphNode, Layer, Mismatch, ModelError, Node, Op, Operator, Shape, ops};

/// `inputs` are the indices of its operands among `nodes`.
pub(super) fn operator(
    graph: &Graph,
    node: &GraphNode,
    inputs: &[usize],
    nodes: &[Node],
) -> Result<Arc<dyn Operator>, ModelError> {
    let name = node.name.as_str();
    let shapes: Vec<Shape> = inputs.iter().map(|&index| nodes[index].shape).collect();
    let input =
        || shapes.first().copied().ok_or_else(|| ModelError::mismatch(name, "an earlier node", "none"));
    let with_bias = |layer: Result<Layer, Mismatch>, bias: &Option<String>| {
        let layer = layer.map_err(|mismatch| mismatch.at(name))?;
        per_channel(graph, name, bias.as_ref(), layer.bias.len(), 0.0)
            .map(|bias| Arc::new(Layer { bias, ..layer }))
    };
    Ok(match &node.op {
        &Op::Input(shape) => Arc::new(ops::Input { shape }),
        Op::Conv { weight, bias, window, groups } => {
            with_bias(Layer::convolution(input()?, graph.parameter(weight)?, *window, *groups), bias)?
        }
        Op::Linear { weight, bias } => with_bias(Layer::linear(input()?, graph.parameter(weight)?), bias)?,
        Op::BatchNorm { .. } | Op::Affine { .. } | Op::Dropout { .. } => {
            let mut affine = ops::Affine::identity(name, input()?)?;
            affine.0.rescale(&rescaling(graph, node, input()?.channels)?.unwrap_or_default())?;
            Arc::new(affine)
        }
        Op::Relu => Arc::new(ops::Relu),
        &Op::Clamp { low, high } => Arc::new(ops::Clamp(vec![[low, high]])),
        Op::Activation { function, figures } => {
            let figures = per_channel(graph, name, figures.as_ref(), input()?.channels, 0.0)?;
            Arc::new(ops::Pointwise::new(*function, figures))
        }
        &Op::MaxPool(window) => Arc::new(ops::MaxPool(window)),
        &Op::AveragePool(average) => Arc::new(ops::AveragePool(average)),
        Op::GlobalAveragePool => Arc::new(ops::AveragePool(Average::global(input()?))),
        Op::Add => Arc::new(ops::Add),
        Op::Mul => Arc::new(ops::Mul),
        Op::Concat => Arc::new(ops::Concat { widths: shapes.iter().map(|shape| shape.channels).collect() }),
        Op::Resize(blends) => Arc::new(ops::Resize(blends.clone())),
        Op::Foreign(foreign) => Arc::new(foreign.clone()),
        Op::Rearrange { moves, output } => {
            Arc::new(ops::Rearrange::new(input()?, moves, *output).map_err(|mismatch| mismatch.at(name))?)
        }
    })
}
