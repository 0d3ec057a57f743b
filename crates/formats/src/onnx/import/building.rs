//! Adding nodes and parameters to the graph that is being built.

use std::sync::Arc;

use clipscope_model::{NodeId, Op, Shape, Tensor};

use super::{
    Importer,
    value::{Live, natural_shape},
};
use crate::onnx::{
    proto::Node,
    source::{Site, Spelling},
};

impl Importer<'_> {
    pub(super) fn unique(&mut self, name: &str) -> String {
        let mut unique = name.to_owned();
        while !self.names.insert(unique.clone()) {
            unique = format!("{}_{}", unique, self.names.len());
        }
        unique
    }

    /// Adds an operation that the node in hand spells just as it is.
    pub(super) fn push(&mut self, name: &str, op: Op, inputs: &[NodeId]) -> NodeId {
        self.push_spelled(name, op, inputs, Spelling::Same)
    }

    pub(super) fn push_spelled(
        &mut self,
        name: &str,
        op: Op,
        inputs: &[NodeId],
        spelling: Spelling,
    ) -> NodeId {
        let name = self.unique(name);
        if self.is_in_place && !matches!(op, Op::Rearrange { .. } | Op::Foreign(_)) {
            self.pending.push(Site { name: name.clone(), spelling });
        }
        self.graph.push(name, op, inputs)
    }

    /// Adds an operation that does not care where a value is. Its operands and its result have the layout of `like`.
    pub(super) fn push_each(
        &mut self,
        node: &Node,
        op: Op,
        operands: &[(NodeId, Option<Arc<str>>)],
        like: &Live,
    ) -> Live {
        let (inputs, names): (Vec<NodeId>, Vec<_>) = operands.iter().cloned().unzip();
        self.operand_names.extend(names[0].clone().map(|name| (inputs[0].index(), name)));
        let spelling = match self.is_in_place {
            true => Spelling::EachValue { operands: names, channels: like.channel_map() },
            false => Spelling::Same,
        };
        Live { node: self.push_spelled(node.title(), op, &inputs, spelling), name: None, ..like.clone() }
    }

    /// As [`Importer::push_each`], for one operand in any layout.
    pub(super) fn each_value(&mut self, node: &Node, operand: &Live, op: Op) -> Live {
        let operand = self.permutation(node, operand);
        self.push_each(node, op, &[(operand.node, operand.name.clone())], &operand)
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
        live.held_by(self.settle(reader.title(), live, shape), shape)
    }

    /// The same value, with no moves pending but transposes.
    pub(super) fn permutation(&mut self, reader: &Node, live: &Live) -> Live {
        if live.is_permutation() { live.clone() } else { self.settled(reader, live) }
    }
}
