//! Operators of other domains that are only shorthand for standard ones. They are spelled out when a model is read.

use std::collections::HashSet;

use clipscope_model::onnx::Attribute;

use super::proto::{Graph, Node, Tensor, data_type};

pub(super) fn spell_out(graph: &mut Graph) {
    drop_idle_results(graph);
    graph.visit_mut(&mut |graph| {
        for node in std::mem::take(&mut graph.node) {
            match (node.domain.as_str(), node.op_type.as_str(), node.input.len(), node.output.len()) {
                ("com.microsoft", "FusedConv" | "FusedGemm", 2.., 1) => fused(graph, node),
                ("ai.onnx.ml", "Scaler", 1, 1) => scaler(graph, &node),
                _ => graph.node.push(node),
            }
        }
    });
}

/// Some exporters name a node's optional results, which no node reads and the float library cannot give.
fn drop_idle_results(graph: &mut Graph) {
    let read = graph.with_inner().into_iter().flat_map(|graph| {
        graph.node.iter().flat_map(|node| &node.input).chain(graph.output.iter().map(|port| &port.name))
    });
    let read: HashSet<String> = read.filter(|name| !name.is_empty()).cloned().collect();
    graph.visit_mut(&mut |graph| {
        for node in &mut graph.node {
            let has_options = matches!(node.op_type.as_str(), "LayerNormalization" | "MaxPool" | "Attention");
            if has_options
                && node.is_standard()
                && !node.output.iter().skip(1).any(|name| read.contains(name))
            {
                node.output.truncate(1);
            }
        }
    });
}

/// ONNX Runtime's optimizer saves a layer, an addend and an activation as one node.
fn fused(graph: &mut Graph, mut layer: Node) {
    let function = layer.text("activation").unwrap_or("Identity").to_owned();
    let mut figures = layer.remove("activation_params").map_or(Vec::new(), |it| it.floats);
    figures.extend(
        ["activation_alpha", "activation_beta"].into_iter().filter_map(|name| layer.remove(name)?.float),
    );
    layer.remove("activation");
    let (result, addend) = (layer.output[0].clone(), layer.input.drain(layer.input.len().min(3)..).next());
    let mut value = format!("{result}/layer");
    (layer.op_type, layer.domain, layer.output) =
        (layer.op_type.replace("Fused", ""), String::new(), vec![value.clone()]);
    graph.node.push(layer);
    if let Some(addend) = addend.filter(|name| !name.is_empty()) {
        let sum = format!("{result}/sum");
        graph.node.push(Node::new("Add", &[&value, &addend], &sum, vec![]));
        value = sum;
    }
    let activation = match figures[..] {
        [low, high] if function == "Clip" => {
            let [low, high] = [("min", low), ("max", high)]
                .map(|(role, bound)| store(graph, &result, role, vec![], &[bound]));
            Node::new("Clip", &[&value, &low, &high], &result, vec![])
        }
        _ => {
            let attributes = ["alpha", "beta"].into_iter().zip(figures.into_iter().map(Attribute::Float));
            Node::new(&function, &[&value], &result, attributes.collect())
        }
    };
    graph.node.push(activation);
}

/// scikit-learn's `StandardScaler`.
fn scaler(graph: &mut Graph, node: &Node) {
    let (result, centred) = (&node.output[0], format!("{}/centred", node.output[0]));
    let [offset, scale] = [("offset", 0.0), ("scale", 1.0)].map(|(name, absent)| {
        let figures = node.attribute(name).map_or(vec![absent], |it| it.floats.clone());
        store(graph, result, name, vec![figures.len() as i64], &figures)
    });
    graph.node.push(Node::new("Sub", &[&node.input[0], &offset], &centred, vec![]));
    graph.node.push(Node::new("Mul", &[&centred, &scale], result, vec![]));
}

pub(super) fn store(graph: &mut Graph, scope: &str, role: &str, dims: Vec<i64>, values: &[f32]) -> String {
    let name = format!("{scope}/{role}");
    let blank = Tensor { name: name.clone(), ..Tensor::default() };
    graph.initializer.push(Tensor {
        dims,
        data_type: data_type::FLOAT,
        float_data: values.to_vec(),
        ..blank
    });
    name
}
