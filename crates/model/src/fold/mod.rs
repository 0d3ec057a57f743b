//! From a graph to a network: shapes checked, signs proved, and scales folded into the layers before them.

mod operators;
mod rescaling;

use std::{
    any::Any,
    collections::{HashMap, HashSet},
    sync::Arc,
};

use self::{operators::operator, rescaling::rescaling};
use crate::{
    Graph, GraphNode, Layer, ModelError, Network, Node, NodeId, Op, Operator, Output, Shape,
    ops::{Affine, Input},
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
    /// By the network's node, what each output channel's weights were multiplied by. A node that nothing was folded
    /// into has no entry.
    pub gains: HashMap<usize, Vec<f64>>,
}

/// Where the result of a graph's node is found in the network.
#[derive(Clone, Copy)]
struct Place {
    node: usize,
    /// Whether a single node reads it. That node may then change the layer that it comes from.
    is_unshared: bool,
}

impl Graph {
    /// The network that inference runs: batch norm folded into the layer before it, dropout gone.
    pub fn fold(&self) -> Result<Network, ModelError> {
        Ok(self.fold_traced()?.network)
    }

    /// As [`Graph::fold`], with what folding did to each node.
    pub fn fold_traced(&self) -> Result<Folded, ModelError> {
        let outputs = self.outputs();
        let mut readers = vec![0; self.nodes.len() + 1];
        for id in self.nodes.iter().flat_map(|node| &node.inputs).chain(outputs.iter().map(|it| &it.1)) {
            readers[id.0.min(self.nodes.len())] += 1;
        }
        let first = checked("input", Arc::new(Input { shape: self.input }), Vec::new(), &[])?;
        let (mut nodes, mut names, mut values) = (vec![first], HashSet::from(["input"]), 0);
        let (mut places, mut gains) = (vec![Place { node: 0, is_unshared: false }], HashMap::new());
        for (node, &readers) in self.nodes.iter().zip(&readers[1..]) {
            let operands = operands(node, &places)?;
            if !names.insert(&node.name) {
                return Err(ModelError::mismatch(&node.name, "a name of its own", "one that is taken"));
            }
            if let [source] = operands[..]
                && self.fold_into(node, source, &mut nodes[source.node], &mut gains)?
            {
                places.push(Place { is_unshared: source.is_unshared && readers == 1, ..source });
                continue;
            }
            let inputs: Vec<usize> = operands.iter().map(|operand| operand.node).collect();
            let added = checked(&node.name, operator(self, node, &inputs, &nodes)?, inputs, &nodes)?;
            values += (added.shape.size() + added.op.table_entries()) as u64;
            if values > MOST_VALUES_IN_ALL {
                let expected = format!("at most {MOST_VALUES_IN_ALL} activations in all for one image");
                return Err(ModelError::mismatch(&node.name, expected, values));
            }
            places.push(Place { node: nodes.len(), is_unshared: readers == 1 });
            nodes.push(added);
        }
        let places: Vec<usize> = places.into_iter().map(|place| place.node).collect();
        let outputs = outputs.into_iter().map(|(name, id)| Output { name, node: places[id.0] }).collect();
        Ok(Folded { network: Network { nodes, outputs }, places, gains })
    }

    /// Lets `holder`, which gives the node's only operand, do the node's work too. This returns whether it can.
    fn fold_into(
        &self,
        node: &GraphNode,
        source: Place,
        holder: &mut Node,
        gains: &mut HashMap<usize, Vec<f64>>,
    ) -> Result<bool, ModelError> {
        let rescaling = rescaling(self, node, holder.shape.channels)?.filter(|_| source.is_unshared);
        let Some((rescaling, layer)) = rescaling.zip(weights_of(holder)) else {
            return Ok(matches!(node.op, Op::Dropout { .. }));
        };
        layer.rescale(&rescaling)?;
        let so_far = gains.entry(source.node).or_insert_with(|| vec![1.0; rescaling.len()]);
        so_far.iter_mut().zip(rescaling).for_each(|(gain, by)| *gain *= by.gain);
        Ok(true)
    }
}

fn operands(node: &GraphNode, places: &[Place]) -> Result<Vec<Place>, ModelError> {
    let place = |id: &NodeId| places.get(id.0).copied();
    let later = || ModelError::mismatch(&node.name, "earlier nodes", "a later one");
    node.inputs.iter().map(|id| place(id).ok_or_else(later)).collect()
}

/// The weights and bias that a scale and a shift can be folded into.
fn weights_of(node: &mut Node) -> Option<&mut Layer> {
    let op: &mut dyn Any = Arc::get_mut(&mut node.op)?;
    if op.is::<Layer>() { op.downcast_mut() } else { op.downcast_mut().map(|Affine(layer)| layer) }
}

fn checked(
    name: &str,
    op: Arc<dyn Operator>,
    inputs: Vec<usize>,
    nodes: &[Node],
) -> Result<Node, ModelError> {
    if !op.arity().contains(&inputs.len()) {
        return Err(ModelError::mismatch(
            name,
            format!("{} earlier nodes", op.arity().start()),
            inputs.len(),
        ));
    }
    let operands: Vec<Shape> = inputs.iter().map(|&index| nodes[index].shape).collect();
    let shape = op.shape(&operands).map_err(|mismatch| mismatch.at(name))?;
    let non_negative = op.is_non_negative(inputs.iter().all(|&index| nodes[index].non_negative));
    Ok(Node { name: name.to_owned(), op, inputs, shape, non_negative })
}
