//! Whether a graph that has been written keeps its target's rules.

use std::collections::HashMap;

use clipscope_model::{ModelError, Runtime};

use super::ExportOptions;
use crate::onnx::proto::{Graph, Node, Tensor, data_type::*};

pub(super) fn check(graph: &Graph, export: &ExportOptions) -> Result<(), ModelError> {
    let stored: HashMap<&str, &Tensor> = graph.initializer.iter().map(|it| (it.name.as_str(), it)).collect();
    let nodes = graph.with_inner().into_iter().flat_map(|graph| &graph.node);
    for node in nodes.filter(|node| node.op_type == "DequantizeLinear") {
        if let Some(rule) = broken_rule(node, &stored, export) {
            return Err(ModelError::broken_rule(export.target, &node.name, rule));
        }
    }
    Ok(())
}

fn broken_rule(node: &Node, stored: &HashMap<&str, &Tensor>, export: &ExportOptions) -> Option<&'static str> {
    let [codes, _, zero] = [0, 1, 2].map(|nth| stored.get(node.input.get(nth)?.as_str()).copied());
    let kind = codes.or(zero)?.data_type;
    let has_code = |is_it: fn(i8) -> bool| {
        kind == INT8 && codes.is_some_and(|it| it.raw_data.iter().any(|&byte| is_it(byte as i8)))
    };
    let has_zero_point = zero.is_some_and(|it| it.raw_data.iter().any(|&byte| byte != 0));
    match export.target {
        Runtime::Onnx if !export.signed_weights && has_code(|code| !(-64..64).contains(&code)) => {
            Some("int8 weights have at most 7 bits")
        }
        Runtime::Xnnpack if !matches!(kind, INT8 | INT32) => Some("weights and activations are int8"),
        Runtime::Xnnpack if has_code(|code| code == i8::MIN) => Some("no weight is −128"),
        Runtime::Tensorrt if kind != INT8 => Some("all codes are int8, and biases are floats"),
        Runtime::Tensorrt if has_zero_point => Some("every zero point is 0"),
        _ => None,
    }
}
