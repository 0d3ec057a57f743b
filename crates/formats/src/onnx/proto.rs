//! The messages of ONNX that are needed, with the field numbers of its specification. One that is only passed on is bytes.

use clipscope_model::onnx;
use prost::{Message, bytes::Bytes};

#[derive(Clone, Message)]
pub(super) struct Model {
    #[prost(int64, tag = "1")]
    pub(super) ir_version: i64,
    #[prost(string, tag = "2")]
    pub(super) producer_name: String,
    #[prost(string, tag = "3")]
    pub(super) producer_version: String,
    #[prost(message, optional, tag = "7")]
    pub(super) graph: Option<Graph>,
    #[prost(message, repeated, tag = "8")]
    pub(super) opset_import: Vec<OperatorSet>,
    #[prost(message, repeated, tag = "14")]
    pub(super) metadata_props: Vec<Property>,
    #[prost(bytes = "bytes", repeated, tag = "25")]
    pub(super) functions: Vec<Bytes>,
}

#[derive(Clone, Message)]
pub(super) struct OperatorSet {
    #[prost(string, tag = "1")]
    pub(super) domain: String,
    #[prost(int64, tag = "2")]
    pub(super) version: i64,
}

#[derive(Clone, Message)]
pub(super) struct Property {
    #[prost(string, tag = "1")]
    pub(super) key: String,
    #[prost(string, tag = "2")]
    pub(super) value: String,
}

#[derive(Clone, Message)]
pub(super) struct Graph {
    #[prost(message, repeated, tag = "1")]
    pub(super) node: Vec<Node>,
    #[prost(string, tag = "2")]
    pub(super) name: String,
    #[prost(message, repeated, tag = "5")]
    pub(super) initializer: Vec<Tensor>,
    #[prost(message, repeated, tag = "11")]
    pub(super) input: Vec<Port>,
    #[prost(message, repeated, tag = "12")]
    pub(super) output: Vec<Port>,
}

#[derive(Clone, Message)]
pub(super) struct Node {
    #[prost(string, repeated, tag = "1")]
    pub(super) input: Vec<String>,
    #[prost(string, repeated, tag = "2")]
    pub(super) output: Vec<String>,
    #[prost(string, tag = "3")]
    pub(super) name: String,
    #[prost(string, tag = "4")]
    pub(super) op_type: String,
    #[prost(message, repeated, tag = "5")]
    pub(super) attribute: Vec<Attribute>,
    #[prost(string, tag = "7")]
    pub(super) domain: String,
}

#[derive(Clone, Message)]
pub(super) struct Attribute {
    #[prost(string, tag = "1")]
    pub(super) name: String,
    #[prost(float, optional, tag = "2")]
    pub(super) float: Option<f32>,
    #[prost(int64, optional, tag = "3")]
    pub(super) int: Option<i64>,
    #[prost(bytes = "vec", optional, tag = "4")]
    pub(super) text: Option<Vec<u8>>,
    #[prost(message, optional, boxed, tag = "5")]
    pub(super) tensor: Option<Box<Tensor>>,
    #[prost(message, optional, boxed, tag = "6")]
    pub(super) graph: Option<Box<Graph>>,
    #[prost(float, repeated, packed = "false", tag = "7")]
    pub(super) floats: Vec<f32>,
    #[prost(int64, repeated, packed = "false", tag = "8")]
    pub(super) ints: Vec<i64>,
    #[prost(bytes = "bytes", repeated, tag = "9")]
    pub(super) texts: Vec<Bytes>,
    #[prost(bytes = "bytes", optional, tag = "14")]
    pub(super) value_type: Option<Bytes>,
    #[prost(int32, tag = "20")]
    pub(super) kind: i32,
}

#[derive(Clone, Message)]
pub(super) struct Tensor {
    #[prost(int64, repeated, packed = "false", tag = "1")]
    pub(super) dims: Vec<i64>,
    #[prost(int32, tag = "2")]
    pub(super) data_type: i32,
    #[prost(float, repeated, tag = "4")]
    pub(super) float_data: Vec<f32>,
    #[prost(int32, repeated, tag = "5")]
    pub(super) int32_data: Vec<i32>,
    #[prost(bytes = "bytes", repeated, tag = "6")]
    pub(super) string_data: Vec<Bytes>,
    #[prost(int64, repeated, tag = "7")]
    pub(super) int64_data: Vec<i64>,
    #[prost(string, tag = "8")]
    pub(super) name: String,
    #[prost(bytes = "bytes", tag = "9")]
    pub(super) raw_data: Bytes,
    #[prost(double, repeated, tag = "10")]
    pub(super) double_data: Vec<f64>,
    #[prost(uint64, repeated, tag = "11")]
    pub(super) uint64_data: Vec<u64>,
    #[prost(message, repeated, tag = "13")]
    pub(super) external_data: Vec<Property>,
}

/// `ValueInfoProto`: an input or an output.
#[derive(Clone, Message)]
pub(super) struct Port {
    #[prost(string, tag = "1")]
    pub(super) name: String,
    #[prost(message, optional, tag = "2")]
    pub(super) kind: Option<Type>,
}

#[derive(Clone, Message)]
pub(super) struct Type {
    #[prost(message, optional, tag = "1")]
    pub(super) tensor: Option<TensorType>,
    #[prost(bytes = "bytes", optional, tag = "4")]
    pub(super) sequence: Option<Bytes>,
    #[prost(bytes = "bytes", optional, tag = "5")]
    pub(super) map: Option<Bytes>,
    #[prost(bytes = "bytes", optional, tag = "9")]
    pub(super) optional: Option<Bytes>,
}

#[derive(Clone, Message)]
pub(super) struct TensorType {
    #[prost(int32, tag = "1")]
    pub(super) elem_type: i32,
    #[prost(message, optional, tag = "2")]
    pub(super) shape: Option<Dimensions>,
}

#[derive(Clone, Message)]
pub(super) struct Dimensions {
    #[prost(message, repeated, tag = "1")]
    pub(super) dim: Vec<Dimension>,
}

#[derive(Clone, Message)]
pub(super) struct Dimension {
    #[prost(int64, optional, tag = "1")]
    pub(super) value: Option<i64>,
    #[prost(string, optional, tag = "2")]
    pub(super) symbol: Option<String>,
}

/// `TensorProto.DataType`.
pub(super) mod data_type {
    pub(in crate::onnx) const FLOAT: i32 = 1;
    pub(in crate::onnx) const UINT8: i32 = 2;
    pub(in crate::onnx) const INT8: i32 = 3;
    pub(in crate::onnx) const INT32: i32 = 6;
    pub(in crate::onnx) const INT64: i32 = 7;
    pub(in crate::onnx) const BOOL: i32 = 9;
    pub(in crate::onnx) const INT4: i32 = 22;
}

impl Model {
    /// # Panics
    /// If it has none, which reading rules out.
    pub(super) fn graph(&self) -> &Graph {
        self.graph.as_ref().expect("a model without a graph is refused")
    }

    /// The version of the standard operators.
    pub(super) fn opset(&self) -> Option<i64> {
        self.opset_import.iter().find(|set| set.is_standard()).map(|set| set.version)
    }
}

impl OperatorSet {
    pub(super) fn is_standard(&self) -> bool {
        is_standard(&self.domain)
    }
}

fn is_standard(domain: &str) -> bool {
    matches!(domain, "" | "ai.onnx")
}

impl Attribute {
    /// The kinds are those of `AttributeProto.AttributeType`.
    pub(super) fn new(name: &str, value: onnx::Attribute) -> Self {
        let blank = Self { name: name.into(), ..Self::default() };
        match value {
            onnx::Attribute::Float(float) => Self { float: Some(float), kind: 1, ..blank },
            onnx::Attribute::Int(int) => Self { int: Some(int), kind: 2, ..blank },
            onnx::Attribute::Text(text) => Self { text: Some(text.into()), kind: 3, ..blank },
            onnx::Attribute::Ints(ints) => Self { ints, kind: 7, ..blank },
        }
    }
}

impl Graph {
    /// Calls `visit` on this graph, and then on each graph within it.
    pub(super) fn visit_mut(&mut self, visit: &mut impl FnMut(&mut Self)) {
        visit(self);
        let attributes = self.node.iter_mut().flat_map(|node| &mut node.attribute);
        attributes.filter_map(|it| it.graph.as_deref_mut()).for_each(|graph| graph.visit_mut(visit));
    }

    /// This graph, and all that are within it.
    pub(super) fn with_inner(&self) -> Vec<&Self> {
        [self].into_iter().chain(self.node.iter().flat_map(Node::graphs).flat_map(Self::with_inner)).collect()
    }

    /// Its stored tensors and those of its nodes' attributes, without those of any graph within it.
    pub(super) fn tensors_mut(&mut self) -> impl Iterator<Item = &mut Tensor> {
        let attributes = self.node.iter_mut().flat_map(|node| &mut node.attribute);
        attributes.filter_map(|it| it.tensor.as_deref_mut()).chain(&mut self.initializer)
    }
}

impl Node {
    /// A standard operator, which is named as its result.
    pub(super) fn new(kind: &str, inputs: &[&str], output: &str, attributes: onnx::Attributes) -> Self {
        Self {
            input: inputs.iter().map(|&input| input.to_owned()).collect(),
            output: vec![output.to_owned()],
            name: output.to_owned(),
            op_type: kind.into(),
            attribute: attributes.into_iter().map(|(name, value)| Attribute::new(name, value)).collect(),
            domain: String::new(),
        }
    }

    pub(super) fn is_standard(&self) -> bool {
        is_standard(&self.domain)
    }

    /// Whether it is a pool that keeps a last window which overhangs the image.
    pub(super) fn rounds_up(&self) -> bool {
        self.int("ceil_mode", 0) != 0 && self.text("auto_pad").is_none_or(|mode| mode == "NOTSET")
    }

    pub(super) fn has_pads(&self) -> bool {
        self.ints("pads").is_some_and(|pads| pads.iter().any(|&pad| pad != 0))
    }

    /// Its branches, or its body.
    pub(super) fn graphs(&self) -> impl Iterator<Item = &Graph> {
        self.attribute.iter().filter_map(|attribute| attribute.graph.as_deref())
    }

    /// The names of its operands, and all that its graphs read.
    pub(super) fn reads(&self) -> impl Iterator<Item = &str> {
        let inner = self.graphs().flat_map(Graph::with_inner).flat_map(|graph| {
            graph.node.iter().flat_map(|node| &node.input).chain(graph.output.iter().map(|port| &port.name))
        });
        self.input.iter().chain(inner).map(String::as_str).filter(|name| !name.is_empty())
    }

    pub(super) fn remove(&mut self, name: &str) -> Option<Attribute> {
        Some(self.attribute.remove(self.attribute.iter().position(|attribute| attribute.name == name)?))
    }

    pub(super) fn attribute(&self, name: &str) -> Option<&Attribute> {
        self.attribute.iter().find(|attribute| attribute.name == name)
    }

    pub(super) fn int(&self, name: &str, default: i64) -> i64 {
        self.attribute(name).map_or(default, |attribute| attribute.int.unwrap_or(0))
    }

    pub(super) fn float(&self, name: &str, default: f32) -> f32 {
        self.attribute(name).map_or(default, |attribute| attribute.float.unwrap_or(0.0))
    }

    pub(super) fn ints(&self, name: &str) -> Option<&[i64]> {
        self.attribute(name).map(|attribute| &attribute.ints[..])
    }

    pub(super) fn text(&self, name: &str) -> Option<&str> {
        str::from_utf8(self.attribute(name)?.text.as_deref()?).ok().filter(|text| !text.is_empty())
    }

    /// What messages and layers call it.
    pub(super) fn title(&self) -> &str {
        let names = [self.name.trim_start_matches('/'), self.output.first().map_or("", String::as_str)];
        names.into_iter().find(|name| !name.is_empty()).unwrap_or(&self.op_type)
    }
}

impl Port {
    pub(super) fn new(name: &str, elem_type: i32, dim: Option<Vec<Dimension>>) -> Self {
        let tensor = TensorType { elem_type, shape: dim.map(|dim| Dimensions { dim }) };
        Self { name: name.to_owned(), kind: Some(Type { tensor: Some(tensor), ..Type::default() }) }
    }

    /// Each side that is fixed, if the number of axes is known.
    pub(super) fn sides(&self) -> Option<Vec<Option<usize>>> {
        let side = |it: &Dimension| {
            it.value.filter(|&side| side > 0).map(|side| side.try_into().unwrap_or(usize::MAX))
        };
        Some(self.dimensions()?.iter().map(side).collect())
    }

    pub(super) fn elem_type(&self) -> i32 {
        self.tensor().map_or(data_type::FLOAT, |tensor| tensor.elem_type)
    }

    /// Booleans count too.
    pub(super) fn is_integer(&self) -> bool {
        matches!(self.elem_type(), 2..=7 | data_type::BOOL | 12 | 13)
    }

    pub(super) fn dimensions(&self) -> Option<&[Dimension]> {
        Some(&self.tensor()?.shape.as_ref()?.dim)
    }

    fn tensor(&self) -> Option<&TensorType> {
        self.kind.as_ref()?.tensor.as_ref()
    }
}
