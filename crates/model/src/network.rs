//! A graph made ready for inference, with every shape checked.

use crate::{Average, Conv, Curve, ModelError, Rearrangement, Shape, Tensor, Window};

/// A convolution or linear layer.
#[derive(Clone, Debug, PartialEq)]
pub struct Layer {
    pub conv: Conv,
    pub weights: Tensor,
    pub bias: Vec<f32>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum NodeOp {
    Input,
    Layer(Layer),
    /// A scale and a shift with no layer to fold into. Each channel's weight is its scale.
    Affine(Layer),
    Relu,
    Clamp {
        low: f32,
        high: f32,
    },
    Curve(Curve),
    MaxPool(Window),
    AveragePool(Average),
    Add,
    Mul,
    Concat,
    Rearrange(Rearrangement),
}

impl NodeOp {
    /// Whether it can work on a layer's sums as they are, and so needs no quantizer.
    pub fn passes_sums(&self) -> bool {
        match self {
            Self::Relu | Self::Clamp { .. } | Self::MaxPool(_) => true,
            Self::Rearrange(rearrangement) => rearrangement.channel_origins().is_some(),
            _ => false,
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Node {
    pub name: String,
    pub op: NodeOp,
    /// Indices of earlier nodes.
    pub inputs: Vec<usize>,
    pub shape: Shape,
    /// Proved by the graph, whatever the data.
    pub non_negative: bool,
}

/// A graph ready for inference, from [`Graph::fold`](crate::Graph::fold). Its nodes are numbered in the order they
/// run, from the input at 0.
#[derive(Clone, Debug, PartialEq)]
pub struct Network {
    pub(crate) nodes: Vec<Node>,
    pub(crate) output: usize,
}

impl Network {
    #[doc(hidden)]
    pub fn nodes(&self) -> &[Node] {
        &self.nodes
    }

    /// Of one sample.
    pub fn input_shape(&self) -> Shape {
        self.nodes[0].shape
    }

    /// The index of the node whose values are the logits.
    #[doc(hidden)]
    pub fn output(&self) -> usize {
        self.output
    }

    /// The number of logits for one sample.
    pub fn classes(&self) -> usize {
        self.nodes[self.output].shape.size()
    }

    /// The weighted layers, each with its node's index.
    #[doc(hidden)]
    pub fn layers(&self) -> impl Iterator<Item = (usize, &Layer)> {
        self.nodes.iter().enumerate().filter_map(|(index, node)| match &node.op {
            NodeOp::Layer(layer) => Some((index, layer)),
            _ => None,
        })
    }

    /// The number of weights, without biases.
    pub fn weight_count(&self) -> usize {
        self.layers().map(|(_, layer)| layer.weights.values().len()).sum()
    }

    /// The index of the weighted layer with this name, as in [`Plan::nodes`](crate::Plan::nodes).
    pub fn find_layer(&self, name: &str) -> Result<usize, ModelError> {
        let names = || self.layers().map(|(index, _)| (index, self.nodes[index].name.as_str()));
        names().find(|layer| layer.1 == name).map(|layer| layer.0).ok_or_else(|| ModelError::UnknownLayer {
            name: name.to_owned(),
            known: names().map(|layer| layer.1).collect::<Vec<_>>().join(", "),
        })
    }

    /// The ReLU or ReLU6 that reads this node, if one does.
    #[doc(hidden)]
    pub fn relu_after(&self, index: usize) -> Option<usize> {
        self.nodes.iter().position(|node| {
            matches!(node.op, NodeOp::Relu | NodeOp::Clamp { low: 0.0, .. }) && node.inputs == [index]
        })
    }
}
