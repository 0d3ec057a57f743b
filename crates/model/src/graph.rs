//! An architecture as it is trained: named parameters, batch norm and dropout included.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{Average, Curve, Folded, ModelError, Move, Network, Shape, Tensor, Window};

/// A node of one [`Graph`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct NodeId(pub(crate) usize);

impl NodeId {
    /// 0 for the input, and one more than its place in [`Graph::nodes`] for any other.
    pub fn index(self) -> usize {
        self.0
    }
}

/// An operation, with its parameters by name. Weights have PyTorch's layout.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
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
    /// Multiplies each channel by its scale, then adds its shift.
    Affine {
        scale: Option<String>,
        shift: Option<String>,
    },
    Dropout {
        probability: f32,
    },
    Relu,
    /// ReLU6 clamps from 0 to 6.
    Clamp {
        low: f32,
        high: f32,
    },
    #[doc(hidden)]
    Curve(Curve),
    MaxPool(Window),
    AveragePool(Average),
    GlobalAveragePool,
    Add,
    /// The second operand may have one pixel, as the gate of a squeeze-excite block does.
    Mul,
    /// Joins the channels of any number of operands.
    Concat,
    /// Moves values, taken in PyTorch's order, and gives the result this shape.
    #[doc(hidden)]
    Rearrange {
        moves: Vec<Move>,
        output: Shape,
    },
}

/// An operation with its operands. Settings and reports call it by its name, which must be its own.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct GraphNode {
    pub name: String,
    pub op: Op,
    pub inputs: Vec<NodeId>,
}

/// Nodes in the order they run. The last one is the output. It serializes without its parameters.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Graph {
    pub(crate) input: Shape,
    /// Node `i` has the id `i + 1`, after the input.
    pub(crate) nodes: Vec<GraphNode>,
    #[serde(skip)]
    parameters: BTreeMap<String, Tensor>,
}

impl Graph {
    /// The input of every graph.
    pub const INPUT: NodeId = NodeId(0);

    /// A graph without nodes, for samples of this shape. Of parameters that share a name, the last is kept.
    pub fn new(input: Shape, parameters: impl IntoIterator<Item = Tensor>) -> Self {
        let parameters = parameters.into_iter().map(|tensor| (tensor.name().to_owned(), tensor)).collect();
        Self { input, nodes: Vec::new(), parameters }
    }

    /// Appends a node. Shapes and parameters are checked by [`Graph::fold`].
    pub fn push(&mut self, name: impl Into<String>, op: Op, inputs: &[NodeId]) -> NodeId {
        self.nodes.push(GraphNode { name: name.into(), op, inputs: inputs.to_vec() });
        NodeId(self.nodes.len())
    }

    /// Adds a parameter, in place of any of the same name.
    pub fn insert(&mut self, parameter: Tensor) {
        self.parameters.insert(parameter.name().to_owned(), parameter);
    }

    /// Makes this node the output, and drops the nodes that it does not depend on.
    #[doc(hidden)]
    pub fn end_at(&mut self, output: NodeId) {
        let mut needed = vec![false; self.nodes.len() + 1];
        needed[output.0] = true;
        for (index, node) in self.nodes.iter().enumerate().rev() {
            if needed[index + 1] {
                node.inputs.iter().for_each(|input| needed[input.0] = true);
            }
        }
        let mut new_ids = vec![Self::INPUT];
        for (mut node, needed) in std::mem::take(&mut self.nodes).into_iter().zip(&needed[1..]) {
            if *needed {
                node.inputs.iter_mut().for_each(|input| *input = new_ids[input.0]);
                self.nodes.push(node);
            }
            new_ids.push(NodeId(self.nodes.len()));
        }
    }

    /// Every node but the input.
    pub fn nodes(&self) -> &[GraphNode] {
        &self.nodes
    }

    /// In the order of their names. Batch norm's running statistics are among them.
    pub fn parameters(&self) -> impl Iterator<Item = &Tensor> {
        self.parameters.values()
    }

    /// A node's operation and inputs, for any but the input.
    #[doc(hidden)]
    pub fn node(&self, id: NodeId) -> Option<(&Op, &[NodeId])> {
        self.nodes.get(id.0.checked_sub(1)?).map(|node| (&node.op, &node.inputs[..]))
    }

    /// The network that inference runs: batch norm folded into the layer before it, dropout gone.
    pub fn fold(&self) -> Result<Network, ModelError> {
        Ok(crate::fold::fold(self)?.network)
    }

    /// As [`Graph::fold`], with what folding did to each node.
    #[doc(hidden)]
    pub fn fold_traced(&self) -> Result<Folded, ModelError> {
        crate::fold::fold(self)
    }

    /// The parameter of this name.
    pub fn parameter(&self, name: &str) -> Result<&Tensor, ModelError> {
        self.parameters.get(name).ok_or_else(|| ModelError::MissingTensor(name.to_owned()))
    }
}
