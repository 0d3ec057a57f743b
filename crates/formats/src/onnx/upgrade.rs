//! Nodes of an older opset, as a newer one spells them.

use clipscope_model::onnx::{Attribute, OnnxWriter};

use super::{
    proto::{self, Node},
    writer::Writer,
};

/// The first opset that quantizes by channel, and the last one that changed what many operators mean.
pub(super) const OLDEST_WRITTEN: i64 = 13;

/// The opset in which some lists of integers became an operator's next operands.
fn moved_lists(kind: &str) -> (i64, &'static [&'static str]) {
    match kind {
        "Slice" => (10, &["starts", "ends", "axes"]),
        "Pad" => (11, &["pads"]),
        "Squeeze" | "Unsqueeze" | "ReduceSum" => (13, &["axes"]),
        "Split" => (13, &["split"]),
        _ if kind.starts_with("Reduce") => (18, &["axes"]),
        _ => (0, &[]),
    }
}

/// Writes a node of opset `from` in the writer's. One that is written in the newer way already stays as it is.
pub(super) fn write(writer: &mut Writer, mut node: Node, from: i64) {
    let (kind, to) = (if node.is_standard() { node.op_type.clone() } else { String::new() }, writer.opset);
    let passes = |opset: i64| from < opset && opset <= to;
    let set = |node: &mut Node, name, value| node.attribute.push(proto::Attribute::new(name, value));
    writer.scope = node.title().to_owned();
    let (opset, lists) = moved_lists(&kind);
    for name in lists.iter().filter(|_| passes(opset)) {
        let list = node.remove(name).map(|list| writer.ints(name, list.ints));
        node.input.extend(list);
    }
    let mut scalar = |node: &mut Node, name: &str| {
        node.remove(name).map(|it| writer.floats(name, &[], &[it.float.unwrap_or(0.0)]))
    };
    match kind.as_str() {
        "Pad" if passes(11) => {
            let value = scalar(&mut node, "value");
            node.input.extend(value);
        }
        "Clip" if passes(11) && node.input.len() == 1 => {
            let bounds = ["min", "max"].map(|name| scalar(&mut node, name).unwrap_or_default());
            node.input.extend(bounds);
        }
        "Dropout" => _ = node.remove("ratio"),
        "BatchNormalization" => _ = node.remove("spatial"),
        "TopK" if passes(10) => {
            let count = node.remove("k").map(|it| writer.ints("k", Vec::from_iter(it.int)));
            node.input.extend(count);
        }
        "Scatter" if passes(11) => node.op_type = "ScatterElements".into(),
        "Upsample" | "Resize" if from < 11 => {
            let scales =
                node.remove("scales").map(|it| writer.floats("scales", &[it.floats.len()], &it.floats));
            node.input.extend(scales);
            node.input.insert(node.input.len().min(1), String::new());
            if node.text("mode") == Some("bilinear") {
                node.remove("mode");
                set(&mut node, "mode", Attribute::Text("linear"));
            }
            set(&mut node, "coordinate_transformation_mode", Attribute::Text("asymmetric"));
            set(&mut node, "nearest_mode", Attribute::Text("floor"));
            node.op_type = "Resize".into();
        }
        // These once took all axes from the given one on as a single axis.
        "Softmax" | "LogSoftmax" | "Hardmax"
            if passes(13) && node.int("axis", 1) != -1 && !node.input.is_empty() =>
        {
            let (x, axis) = (node.input[0].as_str(), Attribute::Int(node.int("axis", 1)));
            let (sides, rows) =
                (writer.node("Shape", &[x], vec![]), writer.node("Flatten", &[x], vec![("axis", axis)]));
            node.input = vec![writer.node(&kind, &[&rows], vec![]), sides];
            (node.op_type, node.attribute) = ("Reshape".into(), Vec::new());
        }
        "RoiAlign" if passes(16) => {
            set(&mut node, "coordinate_transformation_mode", Attribute::Text("output_half_pixel"))
        }
        "Split" if passes(18) && node.input.len() == 1 => {
            let parts = Attribute::Int(node.output.len() as i64);
            set(&mut node, "num_outputs", parts);
        }
        "GridSample" if passes(20) => {
            let modes = node.attribute.iter_mut().filter_map(|it| it.text.as_mut());
            modes.filter(|mode| mode.starts_with(b"bi")).for_each(|mode| drop(mode.drain(..2)));
        }
        "DFT" if passes(20) => {
            let axis = node.remove("axis").and_then(|it| it.int).unwrap_or(1);
            node.input.resize(2, String::new());
            node.input.push(writer.tensor("axis", proto::data_type::INT64, &[], axis.to_le_bytes()));
        }
        _ => {}
    }
    writer.graph.node.push(node);
}
