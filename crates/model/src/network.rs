//! A graph made ready for inference, with every shape checked.

use crate::{Conv, Graph, ModelError, Op, Shape, Tensor, Window, graph::GraphNode};

/// A convolution or linear layer.
#[derive(Clone, Debug, PartialEq)]
pub struct Layer {
    pub conv: Conv,
    pub weights: Tensor,
    pub bias: Vec<f32>,
}

#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum NodeOp {
    Input,
    Layer(Layer),
    Relu,
    MaxPool(Window),
    GlobalAveragePool,
    Add,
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

/// Nodes in the order they run, from the input at index 0.
#[derive(Clone, Debug, PartialEq)]
pub struct Network {
    nodes: Vec<Node>,
    output: usize,
}

impl Network {
    pub fn nodes(&self) -> &[Node] {
        &self.nodes
    }

    pub fn input_shape(&self) -> Shape {
        self.nodes[0].shape
    }

    /// The index of the node whose values are the logits.
    pub fn output(&self) -> usize {
        self.output
    }

    pub fn classes(&self) -> usize {
        self.nodes[self.output].shape.size()
    }

    /// The weighted layers, each with its node's index.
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

    /// The node index of the weighted layer with this name.
    pub fn find_layer(&self, name: &str) -> Result<usize, ModelError> {
        let names = || self.layers().map(|(index, _)| (index, self.nodes[index].name.as_str()));
        names().find(|layer| layer.1 == name).map(|layer| layer.0).ok_or_else(|| ModelError::UnknownLayer {
            name: name.to_owned(),
            known: names().map(|layer| layer.1).collect::<Vec<_>>().join(", "),
        })
    }

    /// The ReLU that reads this node, if one does.
    pub fn relu_after(&self, index: usize) -> Option<usize> {
        self.nodes.iter().position(|node| node.op == NodeOp::Relu && node.inputs == [index])
    }

    pub(crate) fn from_graph(graph: &Graph) -> Result<Self, ModelError> {
        if graph.input.size() == 0 {
            return Err(ModelError::mismatch("input", "at least one value", graph.input));
        }
        let input = Node {
            name: "input".into(),
            op: NodeOp::Input,
            inputs: vec![],
            shape: graph.input,
            non_negative: false,
        };
        let mut network = Self { nodes: vec![input], output: 0 };
        let mut index_of = vec![0];
        for node in &graph.nodes {
            let inputs: Vec<usize> =
                node.inputs.iter().filter_map(|id| index_of.get(id.0).copied()).collect();
            let arity = if node.op == Op::Add { 2 } else { 1 };
            if inputs.len() != arity || node.inputs.len() != arity {
                return Err(ModelError::mismatch(&node.name, format!("{arity} earlier nodes"), inputs.len()));
            }
            if network.nodes.iter().any(|other| other.name == node.name) {
                return Err(ModelError::mismatch(&node.name, "a name of its own", "one that is taken"));
            }
            network.output = network.append(graph, node, inputs)?;
            index_of.push(network.output);
        }
        match network.nodes[network.output].shape {
            shape if shape.pixels() == 1 => Ok(network),
            shape => Err(ModelError::mismatch("output", "one logit for each class", shape)),
        }
    }

    /// Returns the index of the node that holds the result.
    fn append(&mut self, graph: &Graph, node: &GraphNode, inputs: Vec<usize>) -> Result<usize, ModelError> {
        let (name, input) = (node.name.as_str(), self.nodes[inputs[0]].shape);
        let non_negative = inputs.iter().all(|&index| self.nodes[index].non_negative);
        let weighted = |layer: Layer| (layer.conv.output, NodeOp::Layer(layer), false);
        let (shape, op, non_negative) = match &node.op {
            Op::Conv { weight, bias, window, groups } => {
                let weights = graph.parameter(weight)?;
                let conv = conv_geometry(name, input, weights.shape(), *window, *groups)?;
                weighted(Layer::new(graph, name, conv, weights, bias.as_deref())?)
            }
            Op::Linear { weight, bias } => {
                let weights = graph.parameter(weight)?;
                let conv = linear_geometry(name, input, weights.shape())?;
                weighted(Layer::new(graph, name, conv, weights, bias.as_deref())?)
            }
            Op::BatchNorm { scale, shift, mean, variance, epsilon } => {
                let follows_layer = graph.nodes.get(node.inputs[0].0.wrapping_sub(1)).is_some_and(|before| {
                    matches!(before.op, Op::Conv { .. } | Op::Linear { .. })
                        && graph.readers(node.inputs[0]) == 1
                });
                let (NodeOp::Layer(layer), true) = (&mut self.nodes[inputs[0]].op, follows_layer) else {
                    return Err(ModelError::mismatch(
                        name,
                        "a layer of its own to fold into",
                        "another input",
                    ));
                };
                let [scale, shift, mean, variance] = [scale, shift, mean, variance]
                    .map(|tensor| per_channel(graph, name, tensor, input.channels));
                layer.fold_batch_norm([scale?, shift?, mean?, variance?], *epsilon)?;
                return Ok(inputs[0]);
            }
            Op::Dropout { .. } => return Ok(inputs[0]),
            Op::Relu => (input, NodeOp::Relu, true),
            Op::MaxPool(window) => {
                (pooled_shape(name, input, *window)?, NodeOp::MaxPool(*window), non_negative)
            }
            Op::GlobalAveragePool => {
                (Shape::new(input.channels, 1, 1), NodeOp::GlobalAveragePool, non_negative)
            }
            Op::Add => match self.nodes[inputs[1]].shape {
                other if other == input => (input, NodeOp::Add, non_negative),
                other => return Err(ModelError::mismatch(name, format!("two operands of {input}"), other)),
            },
        };
        self.nodes.push(Node { name: name.to_owned(), op, inputs, shape, non_negative });
        Ok(self.nodes.len() - 1)
    }
}

impl Layer {
    fn new(
        graph: &Graph,
        name: &str,
        conv: Conv,
        weights: &Tensor,
        bias: Option<&str>,
    ) -> Result<Self, ModelError> {
        let bias = match bias {
            Some(bias) => per_channel(graph, name, bias, conv.output.channels)?.to_vec(),
            None => vec![0.0; conv.output.channels],
        };
        Ok(Self { conv, weights: weights.clone(), bias })
    }

    fn fold_batch_norm(&mut self, statistics: [&[f32]; 4], epsilon: f32) -> Result<(), ModelError> {
        let mut weights = self.weights.values().to_vec();
        for (channel, row) in weights.chunks_mut(self.conv.fan_in()).enumerate() {
            let [scale, shift, mean, variance] = statistics.map(|values| f64::from(values[channel]));
            let gain = scale / (variance + f64::from(epsilon)).sqrt();
            row.iter_mut().for_each(|weight| *weight = (f64::from(*weight) * gain) as f32);
            self.bias[channel] = ((f64::from(self.bias[channel]) - mean) * gain + shift) as f32;
        }
        let name = self.weights.name();
        Tensor::new(format!("bias of {name}"), vec![self.bias.len()], self.bias.clone())?;
        self.weights = Tensor::new(name, self.weights.shape().to_vec(), weights)?;
        Ok(())
    }
}

fn per_channel<'g>(
    graph: &'g Graph,
    node: &str,
    tensor: &str,
    channels: usize,
) -> Result<&'g [f32], ModelError> {
    match graph.parameter(tensor)?.values() {
        values if values.len() == channels => Ok(values),
        values => Err(ModelError::mismatch(node, format!("{channels} values in \"{tensor}\""), values.len())),
    }
}

fn conv_geometry(
    name: &str,
    input: Shape,
    weights: &[usize],
    window: Window,
    groups: usize,
) -> Result<Conv, ModelError> {
    let (outputs, inputs) = match *weights {
        [outputs, inputs, height, width]
            if [height, width] == window.kernel && outputs > 0 && outputs.is_multiple_of(groups) =>
        {
            (outputs, inputs * groups)
        }
        _ => {
            let expected = format!("weights for a {:?} kernel in {groups} groups", window.kernel);
            return Err(ModelError::mismatch(name, expected, format!("{weights:?}")));
        }
    };
    if inputs != input.channels {
        return Err(ModelError::mismatch(name, format!("{inputs}-channel input"), input));
    }
    Ok(Conv { input, output: windowed_shape(name, input, window, outputs)?, window, groups })
}

fn linear_geometry(name: &str, input: Shape, weights: &[usize]) -> Result<Conv, ModelError> {
    match *weights {
        [outputs, inputs] if outputs > 0 && inputs == input.size() => {
            let window = Window::new([input.height, input.width]);
            Ok(Conv { input, output: Shape::new(outputs, 1, 1), window, groups: 1 })
        }
        [outputs, inputs] if outputs > 0 => {
            Err(ModelError::mismatch(name, format!("{inputs} inputs"), format!("{} ({input})", input.size())))
        }
        _ => Err(ModelError::mismatch(name, "a matrix of weights", format!("{weights:?}"))),
    }
}

fn pooled_shape(name: &str, input: Shape, window: Window) -> Result<Shape, ModelError> {
    // Otherwise a window could hold nothing but padding.
    let reaches_input = |axis: usize| {
        window.dilation[axis] == 1
            && window.pad_before[axis].max(window.pad_after[axis]) < window.kernel[axis]
    };
    if !(reaches_input(0) && reaches_input(1)) {
        return Err(ModelError::mismatch(
            name,
            "no dilation and less padding than kernel",
            format!("{window:?}"),
        ));
    }
    windowed_shape(name, input, window, input.channels)
}

fn windowed_shape(name: &str, input: Shape, window: Window, channels: usize) -> Result<Shape, ModelError> {
    window.output(input, channels).ok_or_else(|| {
        let [height, width] = window.kernel;
        ModelError::mismatch(name, format!("room for a {height}×{width} window"), input)
    })
}
