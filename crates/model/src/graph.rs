//! An architecture as it is trained: named parameters, batch norm and dropout included.

use std::collections::{BTreeMap, HashSet};

use crate::{Activation, Average, Blend, Foreign, ModelError, Move, Shape, Tensor, Window};

/// A node of one [`Graph`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct NodeId(pub(crate) usize);

impl NodeId {
    /// This is 0 for the first input, and one more than its place in [`Graph::nodes`] for any other.
    pub fn index(self) -> usize {
        self.0
    }
}

/// An operation, with its parameters by name. Weights have PyTorch's layout.
#[derive(Clone, Debug, PartialEq)]
pub enum Op {
    /// A further input, which takes no operands. A sample holds the values of all inputs, in their order.
    Input(Shape),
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
    /// Some functions have a learned value for each channel, as PRelu has its slopes. `figures` names that parameter.
    Activation {
        function: Activation,
        figures: Option<String>,
    },
    MaxPool(Window),
    AveragePool(Average),
    GlobalAveragePool,
    Add,
    /// The second operand may have one pixel, as the gate of a squeeze-excite block does.
    Mul,
    /// Joins the channels of any number of operands.
    Concat,
    /// Moves values, taken in PyTorch's order, and gives the result this shape.
    Rearrange {
        moves: Vec<Move>,
        output: Shape,
    },
    /// The blend of each row, and of each column.
    Resize([Vec<Blend>; 2]),
    Foreign(Foreign),
}

impl Op {
    /// An activation that takes no figures.
    pub const fn activation(function: Activation) -> Self {
        Self::Activation { function, figures: None }
    }

    /// The names of the parameters that it reads.
    fn parameters(&self) -> Vec<&String> {
        match self {
            Self::Conv { weight, bias, .. } | Self::Linear { weight, bias } => {
                bias.iter().chain([weight]).collect()
            }
            Self::BatchNorm { scale, shift, mean, variance, .. } => vec![scale, shift, mean, variance],
            Self::Affine { scale, shift } => scale.iter().chain(shift).collect(),
            Self::Activation { figures, .. } => figures.iter().collect(),
            Self::Input(_)
            | Self::Dropout { .. }
            | Self::Relu
            | Self::Clamp { .. }
            | Self::MaxPool(_)
            | Self::AveragePool(_)
            | Self::GlobalAveragePool
            | Self::Add
            | Self::Mul
            | Self::Concat
            | Self::Rearrange { .. }
            | Self::Resize(_)
            | Self::Foreign(_) => Vec::new(),
        }
    }
}

/// An operation with its operands. Settings and reports call it by its name, which must be its own.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct GraphNode {
    pub name: String,
    pub op: Op,
    pub inputs: Vec<NodeId>,
}

/// Nodes in the order they run. The last one is the only output, unless [`Graph::set_outputs`] has chosen others.
#[derive(Clone, Debug, PartialEq)]
pub struct Graph {
    pub(crate) input: Shape,
    /// Node `i` has the id `i + 1`, after the input.
    pub(crate) nodes: Vec<GraphNode>,
    pub(crate) outputs: Vec<(String, NodeId)>,
    parameters: BTreeMap<String, Tensor>,
}

impl Graph {
    /// The first input of every graph.
    pub const INPUT: NodeId = NodeId(0);

    /// A graph without nodes, whose first input has this shape. Of parameters that share a name, the last is kept.
    pub fn new(input: Shape, parameters: impl IntoIterator<Item = Tensor>) -> Self {
        let parameters = parameters.into_iter().map(|tensor| (tensor.name().to_owned(), tensor)).collect();
        Self { input, nodes: Vec::new(), outputs: Vec::new(), parameters }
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

    /// Names the outputs, and drops the nodes that none of them depends on. Labels are compared with the first.
    ///
    /// # Panics
    /// If there is none, or one is no node of this graph.
    pub fn set_outputs(&mut self, outputs: impl IntoIterator<Item = (String, NodeId)>) {
        self.outputs = outputs.into_iter().collect();
        assert!(!self.outputs.is_empty(), "a graph needs an output");
        let mut needed = vec![false; self.nodes.len() + 1];
        self.outputs.iter().for_each(|output| needed[output.1.0] = true);
        for (index, node) in self.nodes.iter().enumerate().rev() {
            needed[index + 1] |= matches!(node.op, Op::Input(_));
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
        self.outputs.iter_mut().for_each(|output| output.1 = new_ids[output.1.0]);
    }

    /// Drops the parameters that no node reads.
    pub fn drop_unused_parameters(&mut self) {
        let used: HashSet<&String> = self.nodes.iter().flat_map(|node| node.op.parameters()).collect();
        self.parameters.retain(|name, _| used.contains(name));
    }

    /// Each output's name and node.
    pub fn outputs(&self) -> Vec<(String, NodeId)> {
        match self.outputs.is_empty() {
            true => vec![("logits".to_owned(), NodeId(self.nodes.len()))],
            false => self.outputs.clone(),
        }
    }

    /// The shape of its first input, for one sample.
    pub fn input_shape(&self) -> Shape {
        self.input
    }

    /// Every node but the first input.
    pub fn nodes(&self) -> &[GraphNode] {
        &self.nodes
    }

    /// The parameters in the order of their names. Batch norm's running statistics are among them.
    pub fn parameters(&self) -> impl Iterator<Item = &Tensor> {
        self.parameters.values()
    }

    /// A node's operation and inputs, for any but the input.
    pub fn node(&self, id: NodeId) -> Option<(&Op, &[NodeId])> {
        self.nodes.get(id.0.checked_sub(1)?).map(|node| (&node.op, &node.inputs[..]))
    }

    /// The parameter of this name.
    pub fn parameter(&self, name: &str) -> Result<&Tensor, ModelError> {
        self.parameters.get(name).ok_or_else(|| ModelError::MissingTensor(name.to_owned()))
    }
}
