//! An ONNX graph, node by node.

use std::collections::HashSet;

use clipscope_model::onnx::{Attribute, Attributes, OnnxWriter};

use crate::onnx::proto::{self, data_type};

/// The kinds are those of `AttributeProto.AttributeType`.
fn encoded((name, value): (&str, Attribute)) -> proto::Attribute {
    let blank = proto::Attribute { name: name.into(), ..Default::default() };
    match value {
        Attribute::Float(float) => proto::Attribute { float: Some(float), kind: 1, ..blank },
        Attribute::Int(int) => proto::Attribute { int: Some(int), kind: 2, ..blank },
        Attribute::Text(text) => proto::Attribute { text: Some(text.into()), kind: 3, ..blank },
        Attribute::Ints(ints) => proto::Attribute { ints, kind: 7, ..blank },
    }
}

/// An ONNX graph that is being written. Each method returns the name of what it adds.
pub(super) struct Writer {
    pub(super) graph: proto::Graph,
    /// This is the oldest opset that has all that is used, and no older than runtimes tune for.
    pub(super) opset: i64,
    /// What new names begin with.
    pub(super) scope: String,
    names: HashSet<String>,
}

impl Writer {
    pub(super) fn new(reserved: impl Iterator<Item = String>) -> Self {
        Self { graph: proto::Graph::default(), opset: 17, scope: String::new(), names: reserved.collect() }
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

    fn unique(&mut self, role: &str) -> String {
        let mut names = (1..).map(|nth| {
            format!("{}.{role}{}", self.scope, if nth > 1 { format!("_{nth}") } else { String::new() })
        });
        names.find(|name| self.names.insert(name.clone())).expect("the names never run out")
    }
}

impl OnnxWriter for Writer {
    fn node(&mut self, kind: &str, inputs: &[&str], attributes: Attributes) -> String {
        let name = self.unique(kind);
        self.graph.node.push(proto::Node {
            input: inputs.iter().map(|&input| input.to_owned()).collect(),
            output: vec![name.clone()],
            name: name.clone(),
            op_type: kind.into(),
            attribute: attributes.into_iter().map(encoded).collect(),
            domain: String::new(),
        });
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
