//! Which operators are read. A model is refused with all the others that it has, not with the first.

use std::collections::{BTreeMap, HashSet};

use clipscope_model::Activation;

use super::proto;
use crate::error::already_quantized;

/// The operators that work on samples, as every [`Activation`] does too.
const ON_SAMPLES: &[&str] = &[
    "Add",
    "AveragePool",
    "BatchNormalization",
    "Cast",
    "CastLike",
    "Clip",
    "Concat",
    "Conv",
    "Div",
    "Dropout",
    "Expand",
    "Flatten",
    "Gather",
    "Gemm",
    "GlobalAveragePool",
    "GlobalMaxPool",
    "Identity",
    "LogSoftmax",
    "MatMul",
    "Max",
    "MaxPool",
    "Min",
    "Mul",
    "Neg",
    "Pad",
    "ReduceMean",
    "Relu",
    "Reshape",
    "Shape",
    "Slice",
    "Softmax",
    "Split",
    "Squeeze",
    "Sub",
    "Sum",
    "Transpose",
    "Unsqueeze",
];
/// The operators that are worked out while reading, and so may touch only shapes and weights.
const ON_CONSTANTS: [&str; 10] = [
    "Ceil",
    "Constant",
    "ConstantOfShape",
    "Equal",
    "Floor",
    "Mod",
    "Reciprocal",
    "ReduceProd",
    "Sqrt",
    "Where",
];

pub(super) fn is_standard(domain: &str) -> bool {
    matches!(domain, "" | "ai.onnx")
}

pub(super) fn refuse_quantized(graph: &proto::Graph) -> Result<(), String> {
    let quantizes = |kind: &&str| {
        kind.contains("uantize")
            || kind.starts_with("QLinear")
            || kind.ends_with("Integer")
            || matches!(*kind, "QGemm" | "MatMulNBits")
    };
    match graph.node.iter().map(|node| node.op_type.as_str()).find(quantizes) {
        Some(kind) => Err(already_quantized(format_args!("it has {kind} nodes"))),
        None => Ok(()),
    }
}

pub(super) fn check(nodes: &[&proto::Node], input: &str) -> Result<(), String> {
    let (mut from_images, mut unsupported) = (HashSet::from([input]), BTreeMap::<String, usize>::new());
    for node in nodes {
        let (kind, on_images) = (
            node.op_type.as_str(),
            node.input.iter().any(|name| !name.is_empty() && from_images.contains(name.as_str())),
        );
        if on_images && kind != "Shape" {
            from_images.extend(node.output.iter().map(String::as_str));
        }
        if !is_standard(&node.domain) {
            *unsupported.entry(format!("{}.{kind}", node.domain)).or_default() += 1;
        } else if !(ON_SAMPLES.contains(&kind)
            || Activation::ONNX_NAMES.contains(&kind)
            || (ON_CONSTANTS.contains(&kind) && !on_images))
        {
            *unsupported.entry(kind.to_owned()).or_default() += 1;
        }
    }
    if unsupported.is_empty() {
        return Ok(());
    }
    let list: Vec<String> = unsupported
        .into_iter()
        .map(|(kind, count)| if count > 1 { format!("{kind} ({count} nodes)") } else { kind })
        .collect();
    Err(format!(
        "it has operators that Clipscope cannot run: {}. Replace them and export again, or study the clips of its weights alone",
        list.join(", ")
    ))
}
