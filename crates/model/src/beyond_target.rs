//! What is said of a model that its target cannot hold.

use crate::{ModelError, Network, Runtime, listed};

impl ModelError {
    /// Says that a target's file has no form for these nodes, which it calls by their names and their operators.
    pub fn beyond_target(target: Runtime, network: &Network, nodes: impl IntoIterator<Item = usize>) -> Self {
        let name = |index: usize| match &network.nodes()[index] {
            node if let Some(foreign) = node.foreign() => format!("\"{}\" ({})", node.name, foreign.kind),
            node if let Some(function) = node.op.activation() => {
                format!("\"{}\" ({})", node.name, function.onnx_name())
            }
            node if node.layer().is_some() => format!("\"{}\" (left in float)", node.name),
            node => format!("\"{}\"", node.name),
        };
        Self::beyond(target, listed(nodes.into_iter().map(name), 6))
    }

    /// Says that a node was not quantized as its target demands.
    pub fn broken_rule(target: Runtime, node: &str, rule: &str) -> Self {
        Self::Target(format!(
            "\"{node}\" breaks a rule of the target {target}: {rule}. Quantize the model for that target"
        ))
    }

    /// As [`ModelError::beyond_target`], for parts that are already in words.
    pub fn beyond(target: Runtime, parts: String) -> Self {
        Self::Target(format!(
            "the target {target} holds only integers, and has no form for {parts}. The targets onnx, xnnpack and tensorrt hold any model, in an .onnx file"
        ))
    }
}
