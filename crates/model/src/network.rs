//! A graph made ready for inference, with every shape checked.

use std::{any::Any, collections::BTreeSet, ops::Range, sync::Arc};

use crate::{
    Foreign, Kernel, Layer, ModelError, Operator, Shape, Shapes,
    ops::{Balance, Rearrange},
};

#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Node {
    pub name: String,
    pub op: Arc<dyn Operator>,
    /// The indices of the earlier nodes that it reads. One of the network's inputs reads none.
    pub inputs: Vec<usize>,
    pub shape: Shape,
    /// Whether the graph proves that no data can make it negative.
    pub non_negative: bool,
}

impl Node {
    /// Its weights, if it is a convolution or a linear layer.
    pub fn layer(&self) -> Option<&Layer> {
        (&*self.op as &dyn Any).downcast_ref()
    }

    /// Whether it only moves values.
    pub fn is_move(&self) -> bool {
        (&*self.op as &dyn Any).is::<Rearrange>()
    }

    /// Whether it is there for equalization to shift and scale a layer's features. See [`Network::with_balances`].
    pub fn is_balance(&self) -> bool {
        (&*self.op as &dyn Any).is::<Balance>()
    }

    /// Its operator, if another library computes it.
    pub fn foreign(&self) -> Option<&Foreign> {
        (&*self.op as &dyn Any).downcast_ref()
    }
}

/// One of the results of a network.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Output {
    pub name: String,
    /// The index of the node that holds it.
    pub node: usize,
}

/// A graph ready for inference, from [`Graph::fold`](crate::Graph::fold). Its nodes are numbered in the order they
/// run, from the first input at 0.
#[derive(Clone, Debug)]
pub struct Network {
    pub(crate) nodes: Vec<Node>,
    pub(crate) outputs: Vec<Output>,
}

impl Network {
    pub fn nodes(&self) -> &[Node] {
        &self.nodes
    }

    /// The nodes whose values a sample holds, in that order.
    pub fn inputs(&self) -> impl Iterator<Item = &Node> {
        self.nodes.iter().filter(|node| node.inputs.is_empty())
    }

    /// The shape of the first input, for one sample.
    pub fn input_shape(&self) -> Shape {
        self.nodes[0].shape
    }

    /// The number of values in all the inputs of one sample.
    pub fn sample_size(&self) -> usize {
        self.inputs().map(|input| input.shape.size()).sum()
    }

    /// The outputs. There is at least one, and labels are compared with the first.
    pub fn outputs(&self) -> &[Output] {
        &self.outputs
    }

    /// The index of the node that holds the first output.
    pub fn output(&self) -> usize {
        self.outputs[0].node
    }

    /// The number of values in the first output, for one sample.
    pub fn classes(&self) -> usize {
        self.nodes[self.output()].shape.size()
    }

    /// Fails unless it takes one input, and its first output is a row of scores.
    pub fn check_is_classifier(&self) -> Result<(), ModelError> {
        match (self.inputs().nth(1), self.nodes[self.output()].shape) {
            (Some(second), _) => Err(ModelError::mismatch(&second.name, "to be the only input", "a second")),
            (_, shape) if shape.pixels() > 1 => {
                Err(ModelError::mismatch("output", "one logit for each class", shape))
            }
            _ => Ok(()),
        }
    }

    /// The shapes of a node's first operand and of its result. An input counts as its own operand.
    pub fn shapes(&self, index: usize) -> Shapes {
        let node = &self.nodes[index];
        Shapes { input: self.nodes[*node.inputs.first().unwrap_or(&index)].shape, output: node.shape }
    }

    /// The weighted layers, each with its node's index.
    pub fn layers(&self) -> impl Iterator<Item = (usize, &Layer)> {
        self.nodes.iter().enumerate().filter_map(|(index, node)| Some((index, node.layer()?)))
    }

    /// The first weighted layer, and the last one of each output that has layers of its own. A map may join several.
    pub fn edge_layers(&self) -> Vec<usize> {
        let mut edges = Vec::from_iter(self.layers().next().map(|layer| layer.0));
        let mut is_reached = vec![false; self.nodes.len()];
        for output in &self.outputs {
            let (mut pending, mut last) = (vec![output.node], None);
            while let Some(index) = pending.pop() {
                if !std::mem::replace(&mut is_reached[index], true) {
                    last = last.max(self.nodes[index].layer().map(|_| index));
                    pending.extend(&self.nodes[index].inputs);
                }
            }
            edges.extend(last);
        }
        let maps =
            self.outputs.iter().map(|output| output.node).filter(|&node| self.nodes[node].shape.pixels() > 1);
        // A classifier's other outputs must not move its sums.
        if self.nodes[self.output()].shape.pixels() > 1 {
            edges.extend(self.heads(maps.collect()));
        }
        edges
    }

    /// The layers whose results these nodes join. Of a sum only the later operand counts, or a residual network would
    /// be all heads.
    fn heads(&self, mut pending: Vec<usize>) -> Vec<usize> {
        let (mut heads, mut is_reached) = (Vec::new(), vec![false; self.nodes.len()]);
        while let Some(index) = pending.pop() {
            let node = &self.nodes[index];
            match node.layer() {
                _ if std::mem::replace(&mut is_reached[index], true) => {}
                Some(_) => heads.push(index),
                None if self.is_sum(index) => pending.extend(node.inputs.iter().max()),
                None => pending.extend(&node.inputs),
            }
        }
        heads
    }

    /// The node that computes this one's values: itself, unless it only moves them.
    pub fn before_moves(&self, mut index: usize) -> usize {
        while self.nodes[index].is_move() {
            index = self.nodes[index].inputs[0];
        }
        index
    }

    /// Whether this node adds two values.
    pub fn is_sum(&self, index: usize) -> bool {
        let node = &self.nodes[index];
        node.inputs.len() == 2 && node.op.float(self.shapes(index)) == Kernel::AddFloat
    }

    /// For each node, whether it is a layer, or leads to one through operators with an integer form. Rounding the
    /// operands of any other node would cost accuracy, and speed up no layer.
    ///
    /// With `whole_classifier`, a classifier that has an integer form throughout keeps it to its outputs, as the
    /// textbook quantizer does.
    pub fn feeds_layers(&self, whole_classifier: bool) -> Vec<bool> {
        let mut feeds = vec![false; self.nodes.len()];
        if whole_classifier
            && self.nodes[self.output()].shape.pixels() == 1
            && self.nodes.iter().all(|node| node.foreign().is_none())
        {
            self.outputs.iter().for_each(|output| feeds[output.node] = true);
        }
        for (index, node) in self.nodes.iter().enumerate().rev() {
            feeds[index] = node.layer().is_some() || (feeds[index] && node.op.integer().is_some());
            if feeds[index] {
                node.inputs.iter().for_each(|&source| feeds[source] = true);
            }
        }
        feeds
    }

    /// For each node, the nodes that read it. One that reads it twice is there twice.
    pub fn readers(&self) -> Vec<Vec<usize>> {
        let mut readers = vec![Vec::new(); self.nodes.len()];
        for (index, node) in self.nodes.iter().enumerate() {
            node.inputs.iter().for_each(|&source| readers[source].push(index));
        }
        readers
    }

    /// A layer, and the nodes between it and the next layers. Their operands are quantized because it is.
    pub fn layer_with_followers(&self, layer: usize) -> Vec<usize> {
        let mut nodes = vec![layer];
        for (index, node) in self.nodes.iter().enumerate().skip(layer + 1) {
            // What joins two layers' values belongs to the later one.
            if node.layer().is_none() && node.inputs.iter().max().is_some_and(|latest| nodes.contains(latest))
            {
                nodes.push(index);
            }
        }
        nodes
    }

    /// The earlier nodes that these read, in order.
    pub fn read_by(&self, nodes: Range<usize>) -> Vec<usize> {
        let sources = self.nodes[nodes.clone()].iter().flat_map(|node| &node.inputs).copied();
        sources.filter(|&source| source < nodes.start).collect::<BTreeSet<_>>().into_iter().collect()
    }

    /// Those of these nodes that later ones read, in order.
    pub fn left_by(&self, nodes: Range<usize>) -> Vec<usize> {
        self.read_by(nodes.end..self.nodes.len()).into_iter().filter(|node| nodes.contains(node)).collect()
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
    pub fn relu_after(&self, index: usize) -> Option<usize> {
        self.nodes
            .iter()
            .position(|node| matches!(node.op.bounds(), Some([0.0, _])) && node.inputs == [index])
    }
}
