//! Which operators have a form of our own.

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

/// The operators that only the model's own file can spell in an export.
const IN_PLACE: [&str; 6] = ["ConvTranspose", "DepthToSpace", "Resize", "Size", "SpaceToDepth", "Upsample"];

/// Whether the import may try to read it without the library.
pub(super) fn is_known(node: &proto::Node, is_in_place: bool) -> bool {
    let lists =
        [ON_SAMPLES, Activation::ONNX_NAMES, &ON_CONSTANTS, if is_in_place { &IN_PLACE } else { &[] }];
    node.is_standard() && lists.iter().any(|list| list.contains(&node.op_type.as_str()))
}

pub(super) fn refuse_quantized(graph: &proto::Graph) -> Result<(), String> {
    let quantizes = |kind: &&str| {
        kind.contains("uantize")
            || kind.starts_with("QLinear")
            || kind.ends_with("Integer")
            || matches!(*kind, "QGemm" | "MatMulNBits")
    };
    match graph.node.iter().map(|node| node.op_type.as_str()).find(quantizes) {
        Some(kind) => Err(already_quantized(format_args!(
            "it has {kind} nodes, and only QDQ with 8-bit activations opens"
        ))),
        None => Ok(()),
    }
}
