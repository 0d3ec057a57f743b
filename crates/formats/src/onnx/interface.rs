//! How a model meets its caller: names, layout and types, which an export keeps.

use std::collections::HashSet;

use clipscope_model::{ModelError, Network, Node, Output, volume};
use clipscope_quant::Levels;

use super::{proto::data_type, source::Source};

/// What a model does to its logits at the very end. It changes no answer, so networks leave it out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Finish {
    Softmax,
    LogSoftmax,
}

impl Finish {
    pub fn onnx_name(self) -> &'static str {
        match self {
            Self::Softmax => "Softmax",
            Self::LogSoftmax => "LogSoftmax",
        }
    }

    /// The levels that LiteRT prescribes for its result.
    pub const fn litert_levels(self) -> Levels {
        match self {
            Self::Softmax => Levels { lowest: 0, highest: 255, step: 1.0 / 256.0 },
            Self::LogSoftmax => Levels { lowest: -255, highest: 0, step: 1.0 / 16.0 },
        }
    }

    /// `logits` are those of one sample.
    pub fn apply(self, logits: &[f64]) -> Vec<f64> {
        let top = logits.iter().copied().fold(f64::MIN, f64::max);
        let normalizer = top + logits.iter().map(|logit| (logit - top).exp()).sum::<f64>().ln();
        let logarithms = logits.iter().map(|logit| logit - normalizer);
        logarithms.map(|logarithm| if self == Self::Softmax { logarithm.exp() } else { logarithm }).collect()
    }
}

/// What the graph shows of the meaning of an output.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// One score for each class.
    Scores,
    /// A row that could be such scores. Only labels or its values can tell.
    Row,
    /// One value from a sigmoid.
    Probability,
    /// Any other single float.
    Number,
    Integers,
    /// A grey or a colour image.
    Image,
    /// A probability for each pixel.
    Mask,
    /// The scores of classes at each pixel.
    ClassMap,
    Other,
}

/// The names, layouts and types of a model's inputs and outputs, which an export keeps.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Interface {
    /// The inputs, in the network's order.
    pub(crate) inputs: Vec<Port>,
    /// The outputs, in the order of the model's file. They have the names of the network's outputs.
    pub(crate) outputs: Vec<Port>,
    /// The name of the batch axis.
    pub(crate) batch: String,
    /// If this is present, an export edits that file's graph.
    pub(crate) source: Option<Source>,
}

/// One input or output, as the model's caller sees it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Port {
    pub(crate) name: String,
    /// The sides, without the batch.
    pub(crate) sides: Vec<usize>,
    pub(crate) data_type: i32,
    /// Only an input can have its channels last. The graph itself moves those of an output.
    pub(crate) channels_last: bool,
    /// The last step of an output, which the network leaves out. An input has none.
    pub(crate) finish: Option<Finish>,
    /// Only an output has one that means anything.
    pub(crate) role: Role,
}

impl Port {
    pub(crate) fn new(name: &str, sides: Vec<usize>, data_type: i32) -> Self {
        Self {
            name: name.to_owned(),
            sides,
            data_type,
            channels_last: false,
            finish: None,
            role: Role::Scores,
        }
    }
}

impl Interface {
    /// Whether the first input is uint8, so that the model does its own normalizing.
    pub fn takes_bytes(&self) -> bool {
        self.inputs.first().is_some_and(|input| input.data_type == data_type::UINT8)
    }

    /// The last step of the output with this name, which the network leaves out.
    pub fn finish(&self, output: &str) -> Option<Finish> {
        self.outputs.iter().find(|port| port.name == output)?.finish
    }

    /// Whether an export edits the model's own graph.
    pub fn is_exported_in_place(&self) -> bool {
        self.source.is_some()
    }

    /// What the output with this name holds.
    pub fn role(&self, output: &str) -> Role {
        self.outputs.iter().find(|port| port.name == output).map_or(Role::Other, |port| port.role)
    }

    /// Whether this output holds integers, such as classes.
    pub fn gives_integers(&self, output: &clipscope_model::Output) -> bool {
        self.role(&output.name) == Role::Integers
    }

    /// The interface of a model that came with no graph: float NCHW throughout, except that an output of one pixel is a
    /// row.
    pub(crate) fn plain(network: &Network) -> Self {
        let input = |node: &Node| Port::new(&node.name, node.shape.sides().to_vec(), data_type::FLOAT);
        let output = |output: &Output| {
            let shape = network.nodes()[output.node].shape;
            let (axes, role) = match shape.sides() {
                [1, 1, 1] => (1, Role::Number),
                [_, 1, 1] => (1, Role::Scores),
                _ => (3, Role::Other),
            };
            Port { role, ..Port::new(&output.name, shape.sides()[..axes].to_vec(), data_type::FLOAT) }
        };
        Self {
            inputs: network.inputs().map(input).collect(),
            outputs: network.outputs().iter().map(output).collect(),
            batch: "batch".into(),
            source: None,
        }
    }

    pub(crate) fn ports(&self) -> impl Iterator<Item = &Port> {
        self.inputs.iter().chain(&self.outputs)
    }

    /// # Panics
    /// If it has no such output, which [`Interface::check`] rules out for those of a network.
    pub(crate) fn output(&self, name: &str) -> &Port {
        self.outputs.iter().find(|port| port.name == name).expect("the interface suits the network")
    }

    /// Fails unless it has room for exactly this network's inputs and outputs, under names that differ.
    pub(crate) fn check(&self, network: &Network) -> Result<(), ModelError> {
        let holds = |port: &Port, node: &Node| volume(&port.sides) == Some(node.shape.size());
        let has_port = |output: &Output| {
            self.outputs
                .iter()
                .any(|port| port.name == output.name && holds(port, &network.nodes()[output.node]))
        };
        let names: HashSet<&str> = self.ports().map(|port| port.name.as_str()).collect();
        let suits = (self.inputs.len(), self.outputs.len())
            == (network.inputs().count(), network.outputs().len())
            && names.len() == self.ports().count()
            && self.inputs.iter().zip(network.inputs()).all(|(port, node)| holds(port, node))
            && network.outputs().iter().all(has_port)
            && network.nodes().iter().all(|node| node.op.has_spelling());
        if suits { Ok(()) } else { Err(ModelError::OtherInterface) }
    }
}
