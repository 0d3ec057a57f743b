//! An ONNX graph, node by node.

use std::collections::HashSet;

use crate::onnx::proto::{self, data_type};

pub(super) enum Attribute {
    Int(i64),
    Float(f32),
    Text(&'static str),
    Ints(Vec<i64>),
}

impl Attribute {
    pub(super) fn sizes(sizes: impl IntoIterator<Item = usize>) -> Self {
        Self::Ints(sizes.into_iter().map(|size| size as i64).collect())
    }

    /// The kinds are those of `AttributeProto.AttributeType`.
    fn named(self, name: &str) -> proto::Attribute {
        let blank = proto::Attribute { name: name.into(), ..Default::default() };
        match self {
            Self::Float(float) => proto::Attribute { float: Some(float), kind: 1, ..blank },
            Self::Int(int) => proto::Attribute { int: Some(int), kind: 2, ..blank },
            Self::Text(text) => proto::Attribute { text: Some(text.into()), kind: 3, ..blank },
            Self::Ints(ints) => proto::Attribute { ints, kind: 7, ..blank },
        }
    }
}

/// Each method returns the name of what it adds.
pub(super) struct Writer {
    pub(super) graph: proto::Graph,
    /// The oldest that has all that is used, and no older than runtimes tune for.
    pub(super) opset: i64,
    /// What new names begin with.
    pub(super) scope: String,
    names: HashSet<String>,
}

impl Writer {
    pub(super) fn new(reserved: [&str; 2]) -> Self {
        Self {
            graph: proto::Graph::default(),
            opset: 17,
            scope: String::new(),
            names: reserved.map(str::to_owned).into(),
        }
    }

    pub(super) fn needs_opset(&mut self, opset: i64) {
        self.opset = self.opset.max(opset);
    }

    pub(super) fn node(&mut self, kind: &str, inputs: &[&str], attributes: Vec<(&str, Attribute)>) -> String {
        let name = self.unique(kind);
        self.graph.node.push(proto::Node {
            input: inputs.iter().map(|&input| input.to_owned()).collect(),
            output: vec![name.clone()],
            name: name.clone(),
            op_type: kind.into(),
            attribute: attributes.into_iter().map(|(name, attribute)| attribute.named(name)).collect(),
            domain: String::new(),
        });
        name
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

    pub(super) fn floats(&mut self, role: &str, sides: &[usize], values: &[f32]) -> String {
        self.tensor(role, data_type::FLOAT, sides, values.iter().flat_map(|value| value.to_le_bytes()))
    }

    pub(super) fn ints(&mut self, role: &str, values: impl IntoIterator<Item = i64>) -> String {
        let bytes: Vec<u8> = values.into_iter().flat_map(i64::to_le_bytes).collect();
        self.tensor(role, data_type::INT64, &[bytes.len() / 8], bytes)
    }

    /// To these sides after the batch.
    pub(super) fn reshape(&mut self, input: &str, sides: &[usize]) -> String {
        let shape = self.ints("shape", [-1].into_iter().chain(sides.iter().map(|&side| side as i64)));
        self.node("Reshape", &[input, &shape], vec![])
    }

    pub(super) fn clip(&mut self, input: &str, low: f32, high: f32) -> String {
        let (low, high) = (self.floats("min", &[], &[low]), self.floats("max", &[], &[high]));
        self.node("Clip", &[input, &low, &high], vec![])
    }

    fn unique(&mut self, role: &str) -> String {
        let mut names = (1..).map(|nth| {
            format!("{}.{role}{}", self.scope, if nth > 1 { format!("_{nth}") } else { String::new() })
        });
        names.find(|name| self.names.insert(name.clone())).expect("the names never run out")
    }
}
