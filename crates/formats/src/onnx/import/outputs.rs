//! The ends of the graph that is being read.

use clipscope_model::{Activation, Graph, NodeId, Op, Shape};

use super::{
    Importer,
    value::{Live, Value, natural_shape},
    window::with_pixels,
};
use crate::onnx::{
    Port, Role,
    outputs::{Hint, hint},
    proto::data_type,
};

/// Fewer pixels than this make no picture.
const FEWEST_PIXELS: usize = 64;

impl<'a> Importer<'a> {
    /// These outputs, in layouts that an export can write afresh. The first must be a row.
    pub(super) fn outputs_afresh(&mut self, names: &[&'a str]) -> Result<Vec<(Port, NodeId)>, String> {
        let mut outputs = Vec::new();
        for &name in names {
            self.run(name)?;
            let Value::Live(value) = self.value(name)? else { return Err("it has a constant output".into()) };
            let port = self.port(name, &value);
            let (shape, suits) = match outputs.len() {
                0 => (
                    Shape::new(value.len(), 1, 1),
                    is_row(&value) && (names.len() == 1 || matches!(port.role, Role::Scores | Role::Row)),
                ),
                _ => (
                    natural_shape(&value.sides),
                    value.sides.first() == Some(&1) && self.onnx.inputs()[0].name != name,
                ),
            };
            if !suits {
                return Err("it is no classifier".into());
            }
            outputs.push((port, self.settle(name, &value, shape)));
        }
        Ok(outputs)
    }

    /// Those of these outputs that can be read, and then the values that the unread nodes take.
    pub(super) fn outputs_in_place(&mut self, names: &[&'a str]) -> Result<Vec<(Port, NodeId)>, String> {
        names.iter().try_for_each(|name| self.run(name))?;
        let faults: Vec<&String> = names
            .iter()
            .filter_map(|name| self.unread_values.get(name))
            .filter(|it| it.1)
            .map(|it| &it.0)
            .collect();
        if faults.len() == names.len() {
            return Err(faults[0].clone());
        }
        let mut outputs: Vec<(Port, NodeId)> = Vec::new();
        for (nth, name) in [names, &self.frontier].concat().into_iter().enumerate() {
            if self.unread_values.contains_key(name) || outputs.iter().any(|it| it.0.name == name) {
                continue;
            }
            match self.value(name).map_err(|problem| format!("its output {problem}. Export it again"))? {
                Value::Live(value) if nth < names.len() || value.node != Graph::INPUT => {
                    outputs.push((self.port(name, &value), self.by_channels(name, value)?))
                }
                Value::Live(_) | Value::Constant(_) => {}
            }
        }
        if self.unread_values.contains_key(names[0]) {
            outputs.sort_by_key(|output| output.0.role != Role::Scores);
        }
        match (outputs.len(), self.unread.first()) {
            (0, Some(first)) => Err(format!(
                "{}, and nothing before it can be quantized. Export the model without that part",
                first.reason
            )),
            (0, None) => Err("its output does not depend on its input. Export it again".into()),
            _ => Ok(outputs),
        }
    }

    /// A node that holds an output with its likeliest channels as channels: the shorter of its first and its last axis.
    fn by_channels(&mut self, name: &str, value: Live) -> Result<NodeId, String> {
        let sides = value.sides.strip_prefix(&[1]).unwrap_or(&value.sides).to_vec();
        let (value, shape) = match sides[..] {
            _ if is_row(&value) && value.shape.pixels() == 1 => {
                (value.clone(), Shape::new(value.len(), 1, 1))
            }
            [first, .., last] if last < first && !self.has_channels_first(&value, first) => {
                let (rows, pixels) = (value.len() / last, &sides[..sides.len() - 1]);
                (Live { sides: vec![rows, last], ..value }.transposed(vec![1, 0])?, with_pixels(last, pixels))
            }
            [] => (value, Shape::new(1, 1, 1)),
            [channels, ref pixels @ ..] => (value, with_pixels(channels, pixels)),
        };
        Ok(self.settle(name, &value, shape))
    }

    /// Whether it is an image straight from an operator that keeps its channels in front.
    fn has_channels_first(&self, value: &Live, channels: usize) -> bool {
        let is_foreign = matches!(self.graph.node(value.node), Some((Op::Foreign(_), _)));
        value.sides.len() == 4 && value.moves.is_empty() && value.shape.channels == channels && !is_foreign
    }

    fn port(&self, name: &str, value: &Live) -> Port {
        let declared = self.onnx.graph().output.iter().find(|port| port.name == name);
        let sides = value.sides.strip_prefix(&[1]).unwrap_or(&value.sides).to_vec();
        let port = Port::new(name, sides, declared.map_or(data_type::FLOAT, |port| port.elem_type()));
        Port { finish: value.finish, role: self.role(name, value), ..port }
    }

    fn role(&self, name: &str, value: &Live) -> Role {
        let last = self.graph.node(value.node).map(|node| node.0);
        let is_sigmoid = matches!(last, Some(Op::Activation { function: Activation::Sigmoid(_), .. }));
        let is_softmax = matches!(last, Some(Op::Foreign(it)) if it.kind.ends_with("Softmax"));
        let is_named_as_mask = ["mask", "seg"].iter().any(|word| name.to_lowercase().contains(word));
        let (input, is_flat) = (self.picture, value.shape.pixels() == 1);
        let picture = match value.sides[..] {
            [1, height, width, channels] if channels < height && !self.has_channels_first(value, height) => {
                Some((channels, height * width))
            }
            [1, channels, height, width] => Some((channels, height * width)),
            [1, height, width] if height * width == input.pixels() && height == input.height => {
                Some((1, height * width))
            }
            _ => None,
        };
        match picture.filter(|&(_, pixels)| pixels >= FEWEST_PIXELS && input.height > 1) {
            _ if value.is_integer => Role::Integers,
            _ if value.len() == 1 => {
                if is_sigmoid {
                    Role::Probability
                } else {
                    Role::Number
                }
            }
            _ if value.finish.is_some() => Role::Scores,
            _ if is_row(value)
                && (self.joins_heads(value.node) || (!is_flat && self.onnx.graph().output.len() > 1)) =>
            {
                Role::Other
            }
            _ if is_row(value) => {
                if is_flat && !is_sigmoid && hint(name) == Hint::Scores {
                    Role::Scores
                } else {
                    Role::Row
                }
            }
            Some((1, _)) if is_sigmoid || is_named_as_mask => Role::Mask,
            Some((2.., _)) if is_softmax || is_named_as_mask => Role::ClassMap,
            Some((1 | 3, _)) => Role::Image,
            Some((5.., pixels))
                if pixels == input.pixels() && hint(name) != Hint::Other && !self.joins_heads(value.node) =>
            {
                Role::ClassMap
            }
            _ => Role::Other,
        }
    }

    /// Whether values are concatenated between the last layers and this node, as boxes and scores are.
    fn joins_heads(&self, node: NodeId) -> bool {
        let earlier = |&id: &NodeId| match self.graph.node(id)? {
            (Op::Conv { .. } | Op::Linear { .. } | Op::GlobalAveragePool, _) => None,
            (_, inputs) => inputs.iter().copied().max_by_key(|input| input.index()),
        };
        let mut ops = std::iter::successors(Some(node), earlier).filter_map(|id| self.graph.node(id));
        ops.any(|(op, _)| matches!(op, Op::Concat) || matches!(op, Op::Foreign(it) if it.kind == "Concat"))
    }
}

fn is_row(value: &Live) -> bool {
    value.sides.iter().filter(|&&side| side > 1).count() <= 1
}
