//! A graph that is written from the network alone.

use clipscope_model::{
    Layer, ModelError, Network, Plan,
    onnx::{ChannelMap, OnnxNode, OnnxWriter, Rank},
};

use super::{
    ExportOptions, ports,
    quantizers::{Levels, demands, write_bias, write_weights},
};
use crate::onnx::{Interface, proto, source::WeightOrder, writer::Writer};

/// Runtimes are tuned for no older one.
const OPSET: i64 = 17;

pub(super) fn write(
    network: &Network,
    interface: &Interface,
    plan: &Plan,
    export: &ExportOptions,
) -> Result<proto::Model, ModelError> {
    interface.check(network)?;
    let writer = Writer::new(OPSET, interface.ports().map(|port| port.name.clone()));
    let mut exporter = Exporter { network, plan, export, writer, values: Vec::new() };
    let mut inputs = interface.inputs.iter();
    for ((index, node), demand) in network.nodes().iter().enumerate().zip(demands(network, plan)) {
        exporter.writer.scope = node.name.clone();
        let value = match node.inputs.is_empty().then(|| inputs.next()).flatten() {
            Some(port) => Written::new(ports::write_input(&mut exporter.writer, port, node.shape), false),
            None => exporter.node(index),
        };
        let value = exporter.at_levels(value, demand);
        exporter.values.push(value);
    }
    let Exporter { mut writer, values, .. } = exporter;
    for output in network.outputs() {
        let (value, shape) = (&values[output.node], network.nodes()[output.node].shape);
        let sides = if value.is_flat { vec![shape.size()] } else { shape.sides().to_vec() };
        let may_rename = network.outputs().len() == 1;
        ports::write_output(&mut writer, interface.output(&output.name), &value.name, sides, may_rename);
    }

    let Writer { graph, opset, .. } = writer;
    let declared = |all: &[_]| all.iter().map(|port| ports::declaration(port, &interface.batch)).collect();
    Ok(proto::Model {
        ir_version: (opset - 1) / 2,
        graph: Some(proto::Graph {
            name: "quantized".into(),
            input: declared(&interface.inputs),
            output: declared(&interface.outputs),
            ..graph
        }),
        opset_import: vec![proto::OperatorSet { domain: String::new(), version: opset }],
        ..proto::Model::default()
    })
}

/// A float tensor of the ONNX graph.
#[derive(Clone)]
struct Written {
    name: String,
    /// Whether it is `[N, C]`, and not `[N, C, H, W]`.
    is_flat: bool,
    /// If it comes straight from a quantizer, these are the levels that it was rounded to.
    levels: Option<Levels>,
}

impl Written {
    fn new(name: String, is_flat: bool) -> Self {
        Self { name, is_flat, levels: None }
    }
}

struct Exporter<'a> {
    network: &'a Network,
    plan: &'a Plan,
    export: &'a ExportOptions,
    writer: Writer,
    /// The result of each node so far.
    values: Vec<Written>,
}

impl Exporter<'_> {
    fn node(&mut self, index: usize) -> Written {
        let (node, shapes) = (&self.network.nodes()[index], self.network.shapes(index));
        let first = &self.values[node.inputs[0]];
        let is_flat = match node.op.onnx_rank() {
            Rank::Rows => true,
            Rank::Planes => false,
            Rank::Either => node.inputs.iter().all(|&source| self.values[source].is_flat),
        };
        // A quantizer clamps too, which can leave a ReLU after it nothing to do.
        if node
            .op
            .bounds()
            .zip(first.levels)
            .is_some_and(|([low, high], levels)| levels.lie_within(low, high))
        {
            return first.clone();
        }
        let mut operands: Vec<String> =
            (0..node.inputs.len()).map(|operand| self.operand(index, operand, is_flat)).collect();
        operands.extend(node.layer().into_iter().flat_map(|layer| self.parameters(index, layer)));
        let operands: Vec<&str> = operands.iter().map(String::as_str).collect();
        let channels = &ChannelMap::along(shapes.output.channels, if is_flat { 0 } else { 2 });
        let written =
            OnnxNode { operands: &operands, input: shapes.input, output: shapes.output, is_flat, channels };
        Written::new(node.op.write_onnx(&mut self.writer, &written), is_flat)
    }

    /// Writes a layer's weights and bias.
    fn parameters(&mut self, index: usize, layer: &Layer) -> [String; 2] {
        let (placed, writer) = (&self.plan.nodes[index], &mut self.writer);
        let order = WeightOrder::plain(layer.weights.shape());
        [
            write_weights(writer, layer, placed, &order, self.export),
            write_bias(writer, layer, placed, self.export),
        ]
    }

    /// An operand in the rank and at the levels that its reader needs.
    fn operand(&mut self, index: usize, operand: usize, is_flat: bool) -> String {
        let source = self.network.nodes()[index].inputs[operand];
        let (mut value, shape) = (self.values[source].clone(), self.network.nodes()[source].shape);
        if value.is_flat != is_flat {
            let sides = if is_flat { vec![shape.size()] } else { shape.sides().to_vec() };
            value = Written::new(self.writer.reshape(&value.name, &sides), is_flat);
        }
        self.at_levels(value, self.plan.nodes[index].inputs.get(operand).map(Levels::of)).name
    }

    fn at_levels(&mut self, value: Written, levels: Option<Levels>) -> Written {
        match levels {
            Some(wanted) if value.levels != levels => Written {
                name: wanted.write(&mut self.writer, &value.name, self.export.has_int8_activations()),
                levels,
                ..value
            },
            _ => value,
        }
    }
}
