//! An ONNX graph, node by node.

use std::collections::HashSet;

use clipscope_model::onnx::{Attributes, OnnxWriter};

use super::proto::{self, data_type};

/// An ONNX graph that is being written. Each method returns the name of what it adds.
pub(super) struct Writer {
    pub(super) graph: proto::Graph,
    /// This is raised to the oldest opset that has all that is used.
    pub(super) opset: i64,
    /// What new names begin with.
    pub(super) scope: String,
    names: HashSet<String>,
}

impl Writer {
    pub(super) fn new(opset: i64, reserved: impl Iterator<Item = String>) -> Self {
        Self { graph: proto::Graph::default(), opset, scope: String::new(), names: reserved.collect() }
    }

    pub(super) fn tensor(
        &mut self,
        role: &str,
        data_type: i32,
        sides: &[usize],
        bytes: impl IntoIterator<Item = u8>,
    ) -> String {
        let (name, dims) = (self.unique(role), sides.iter().map(|&side| side as i64).collect());
        self.graph.initializer.push(proto::Tensor {
            name: name.clone(),
            dims,
            data_type,
            raw_data: bytes.into_iter().collect(),
            ..Default::default()
        });
        name
    }

    pub(super) fn unique(&mut self, role: &str) -> String {
        let mut names = (1..).map(|nth| {
            format!("{}.{role}{}", self.scope, if nth > 1 { format!("_{nth}") } else { String::new() })
        });
        names.find(|name| self.names.insert(name.clone())).expect("the names never run out")
    }
}

impl OnnxWriter for Writer {
    fn node(&mut self, kind: &str, inputs: &[&str], attributes: Attributes) -> String {
        let name = self.unique(kind);
        self.graph.node.push(proto::Node::new(kind, inputs, &name, attributes));
        name
    }

    fn floats(&mut self, role: &str, sides: &[usize], values: &[f32]) -> String {
        self.tensor(role, data_type::FLOAT, sides, values.iter().flat_map(|value| value.to_le_bytes()))
    }

    fn ints(&mut self, role: &str, values: Vec<i64>) -> String {
        self.tensor(role, data_type::INT64, &[values.len()], values.into_iter().flat_map(i64::to_le_bytes))
    }

    fn needs_opset(&mut self, opset: i64) {
        self.opset = self.opset.max(opset);
    }
}
