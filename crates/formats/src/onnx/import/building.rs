//! Adding nodes and parameters to the graph that is being built.

use clipscope_model::{NodeId, Op, Shape, Tensor};

use super::{
    Importer,
    value::{Live, natural_shape},
};
use crate::onnx::proto::Node;

impl Importer<'_> {
    pub(super) fn unique(&mut self, name: &str) -> String {
        let mut unique = name.to_owned();
        while !self.names.insert(unique.clone()) {
            unique = format!("{}_{}", unique, self.names.len());
        }
        unique
    }

    pub(super) fn push(&mut self, name: &str, op: Op, inputs: &[NodeId]) -> NodeId {
        let name = self.unique(name);
        self.graph.push(name, op, inputs)
    }

    /// Each layer gets its own copy of a shared tensor, since folding and quantizing change it.
    pub(super) fn parameter(
        &mut self,
        name: &str,
        sides: Vec<usize>,
        values: impl IntoIterator<Item = f64>,
    ) -> Result<String, String> {
        let name = self.unique(name);
        let tensor = Tensor::new(&name, sides, values.into_iter().map(|value| value as f32).collect());
        self.graph.insert(tensor.map_err(|error| format!("cannot be used: {error}"))?);
        Ok(name)
    }

    /// A node that holds the value with its moves made, in this shape.
    pub(super) fn settle(&mut self, reader: &str, live: &Live, shape: Shape) -> NodeId {
        if live.moves.is_empty() && live.shape == shape {
            return live.node;
        }
        self.push(
            &format!("{reader}.layout"),
            Op::Rearrange { moves: live.moves.clone(), output: shape },
            &[live.node],
        )
    }

    pub(super) fn settled(&mut self, reader: &Node, live: &Live) -> Live {
        let shape = natural_shape(&live.sides);
        Live::new(self.settle(reader.title(), live, shape), shape, live.sides.clone())
    }

    /// The same value, with no moves pending but transposes.
    pub(super) fn permutation(&mut self, reader: &Node, live: &Live) -> Live {
        if live.is_permutation() { live.clone() } else { self.settled(reader, live) }
    }
}
