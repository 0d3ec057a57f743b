//! An architecture as it is trained: named parameters, batch norm and dropout included.

use std::collections::BTreeMap;

use crate::{ModelError, Network, Shape, Tensor, Window};

/// A node of one [`Graph`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct NodeId(pub(crate) usize);

/// An operation, with its parameters by name. Weights have PyTorch's layout.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Op {
    Conv {
        weight: String,
        bias: Option<String>,
        window: Window,
        groups: usize,
    },
    /// Flattens its input, channel by channel, if that is not flat already.
    Linear {
        weight: String,
        bias: Option<String>,
    },
    BatchNorm {
        scale: String,
        shift: String,
        mean: String,
        variance: String,
        epsilon: f32,
    },
    Dropout {
        probability: f32,
    },
    Relu,
    MaxPool(Window),
    GlobalAveragePool,
    Add,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct GraphNode {
    pub(crate) name: String,
    pub(crate) op: Op,
    pub(crate) inputs: Vec<NodeId>,
}

/// Nodes in the order they run. The last one is the output.
#[derive(Clone, Debug, PartialEq)]
pub struct Graph {
    pub(crate) input: Shape,
    /// Node `i` has the id `i + 1`, after the input.
    pub(crate) nodes: Vec<GraphNode>,
    parameters: BTreeMap<String, Tensor>,
}

impl Graph {
    pub const INPUT: NodeId = NodeId(0);

    pub fn new(input: Shape, parameters: impl IntoIterator<Item = Tensor>) -> Self {
        let parameters = parameters.into_iter().map(|tensor| (tensor.name().to_owned(), tensor)).collect();
        Self { input, nodes: Vec::new(), parameters }
    }

    /// Appends a node. Shapes and parameters are checked by [`Graph::fold`].
    pub fn push(&mut self, name: impl Into<String>, op: Op, inputs: &[NodeId]) -> NodeId {
        self.nodes.push(GraphNode { name: name.into(), op, inputs: inputs.to_vec() });
        NodeId(self.nodes.len())
    }

    /// The network that inference runs: batch norm folded into the layer before it, dropout gone.
    pub fn fold(&self) -> Result<Network, ModelError> {
        Network::from_graph(self)
    }

    pub(crate) fn parameter(&self, name: &str) -> Result<&Tensor, ModelError> {
        self.parameters.get(name).ok_or_else(|| ModelError::MissingTensor(name.to_owned()))
    }

    pub(crate) fn readers(&self, id: NodeId) -> usize {
        self.nodes.iter().flat_map(|node| &node.inputs).filter(|&&input| input == id).count()
    }
}
