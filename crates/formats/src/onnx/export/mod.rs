//! A quantized network as standard ONNX, in QDQ form. `docs/your-own-model.md` gives the reasons for its shape.

mod operators;
mod quantizers;
mod writer;

use clipscope_model::{Arithmetic, Layer, ModelError, Network, NodeOp, Plan, Program};
use prost::Message;

use self::{
    operators::window_attributes,
    quantizers::{Levels, demands, write_weights},
    writer::{Attribute, Writer},
};
use super::{
    Finish, Interface,
    interface::Terminal,
    proto::{self, data_type},
};

/// The options of [`write_onnx`]. None of them changes a quantized value.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct ExportOptions {
    /// Stores weights of over 4 bits as int8. By default they are uint8 with zero point 128, since ONNX
    /// Runtime's int8 kernels saturate on x86 without VNNI.
    pub signed_weights: bool,
    /// Stores the codes of signed activations as int8, in place of uint8 with zero point 128.
    pub signed_activations: bool,
    /// Keys and values for the model's metadata.
    pub metadata: Vec<(String, String)>,
}

/// The bytes of an ONNX model in QDQ form, with a symbolic batch axis. The plan must be this network's, with
/// all its clips.
pub fn write_onnx(
    network: &Network,
    interface: &Interface,
    plan: &Plan,
    export: &ExportOptions,
) -> Result<Vec<u8>, ModelError> {
    let program = Program::lower(network, plan, Arithmetic::Integer)?;
    let writer = Writer::new([&interface.input.name, &interface.output.name]);
    let mut exporter = Exporter { network, plan, program, export, writer, values: Vec::new() };
    for (index, demand) in demands(network, plan).into_iter().enumerate() {
        exporter.writer.scope = network.nodes()[index].name.clone();
        let value = if index == 0 { exporter.input(interface) } else { exporter.node(index) };
        let value = exporter.at_levels(value, demand);
        exporter.values.push(value);
    }
    exporter.output(interface);

    let Writer { graph, opset, .. } = exporter.writer;
    let port = |terminal: &Terminal| port(terminal, &interface.batch);
    let model = proto::Model {
        ir_version: (opset - 1) / 2,
        producer_name: "clipscope".into(),
        producer_version: env!("CARGO_PKG_VERSION").into(),
        graph: Some(proto::Graph {
            name: "quantized".into(),
            input: vec![port(&interface.input)],
            output: vec![port(&interface.output)],
            ..graph
        }),
        opset_import: vec![proto::OperatorSet { domain: String::new(), version: opset }],
        metadata_props: export
            .metadata
            .iter()
            .cloned()
            .map(|(key, value)| proto::Property { key, value })
            .collect(),
    };
    Ok(model.encode_to_vec())
}

fn port(terminal: &Terminal, batch: &str) -> proto::Port {
    let sides =
        terminal.sides.iter().map(|&side| proto::Dimension { value: Some(side as i64), symbol: None });
    let dim =
        [proto::Dimension { value: None, symbol: Some(batch.to_owned()) }].into_iter().chain(sides).collect();
    let tensor = proto::TensorType { elem_type: terminal.data_type, shape: Some(proto::Dimensions { dim }) };
    proto::Port { name: terminal.name.clone(), kind: Some(proto::Type { tensor: Some(tensor) }) }
}

/// A float tensor of the ONNX graph.
#[derive(Clone)]
struct Written {
    name: String,
    /// `[N, C]`, in place of `[N, C, H, W]`.
    is_flat: bool,
    /// Those that it was just moved to.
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
    program: Program,
    export: &'a ExportOptions,
    writer: Writer,
    /// By node.
    values: Vec<Written>,
}

impl Exporter<'_> {
    fn input(&mut self, interface: &Interface) -> Written {
        let (input, shape) = (&interface.input, self.network.input_shape());
        let mut name = input.name.clone();
        if input.data_type != data_type::FLOAT {
            name = self.writer.node("Cast", &[&name], vec![("to", Attribute::Int(data_type::FLOAT.into()))]);
        }
        if interface.channels_last {
            name = self.writer.node("Transpose", &[&name], vec![("perm", Attribute::sizes([0, 3, 1, 2]))]);
        } else if input.sides != shape.sides() {
            name = self.writer.reshape(&name, &shape.sides());
        }
        Written::new(name, false)
    }

    fn output(&mut self, interface: &Interface) {
        let (logits, classes) = (self.values[self.network.output()].clone(), self.network.classes());
        let writer = &mut self.writer;
        writer.scope = "output".into();
        let mut name = if logits.is_flat { logits.name } else { writer.reshape(&logits.name, &[classes]) };
        if let Some(finish) = interface.finish {
            name = writer.node(
                if finish == Finish::Softmax { "Softmax" } else { "LogSoftmax" },
                &[&name],
                vec![],
            );
        }
        if interface.output.sides != [classes] {
            name = writer.reshape(&name, &interface.output.sides);
        }
        if interface.output.data_type != data_type::FLOAT {
            name = writer.node(
                "Cast",
                &[&name],
                vec![("to", Attribute::Int(interface.output.data_type.into()))],
            );
        }
        if writer.graph.node.last().is_none_or(|last| last.name != name) {
            writer.node("Identity", &[&name], vec![]);
        }
        writer.graph.node.last_mut().expect("there is one now").output = vec![interface.output.name.clone()];
    }

    fn node(&mut self, index: usize) -> Written {
        let node = &self.network.nodes()[index];
        let (first, input) =
            (self.values[node.inputs[0]].clone(), self.network.nodes()[node.inputs[0]].shape);
        let is_flat = match &node.op {
            NodeOp::Layer(layer) => layer.weights.shape().len() == 2,
            NodeOp::MaxPool(_) | NodeOp::AveragePool(_) | NodeOp::Rearrange(_) => false,
            _ => node.inputs.iter().all(|&source| self.values[source].is_flat),
        };
        let is_redundant =
            |low: f32, high: f32| first.levels.is_some_and(|levels| levels.lie_within(low, high));
        match node.op {
            NodeOp::Relu if is_redundant(0.0, f32::MAX) => return first,
            NodeOp::Clamp { low, high } if is_redundant(low, high) => return first,
            _ => {}
        }
        let operands: Vec<String> =
            (0..node.inputs.len()).map(|operand| self.operand(index, operand, is_flat)).collect();
        let operands: Vec<&str> = operands.iter().map(String::as_str).collect();
        let (writer, x) = (&mut self.writer, operands[0]);
        let name = match &node.op {
            NodeOp::Input => unreachable!("only the first node is the input"),
            NodeOp::Layer(layer) => self.layer(index, layer, x, is_flat),
            NodeOp::Affine(layer) => {
                let sides = &[layer.bias.len(), 1, 1][..if is_flat { 1 } else { 3 }];
                let (scale, shift) = (
                    writer.floats("weight", sides, layer.weights.values()),
                    writer.floats("bias", sides, &layer.bias),
                );
                let scaled = writer.node("Mul", &[x, &scale], vec![]);
                writer.node("Add", &[&scaled, &shift], vec![])
            }
            NodeOp::Relu => writer.node("Relu", &operands, vec![]),
            &NodeOp::Clamp { low, high } => writer.clip(x, low, high),
            &NodeOp::Curve(curve) => writer.curve(x, curve),
            &NodeOp::MaxPool(window) => writer.node("MaxPool", &operands, window_attributes(window)),
            &NodeOp::AveragePool(average) => writer.average(x, input, average),
            NodeOp::Add => writer.node("Add", &operands, vec![]),
            NodeOp::Mul => writer.node("Mul", &operands, vec![]),
            NodeOp::Concat => writer.node("Concat", &operands, vec![("axis", Attribute::Int(1))]),
            NodeOp::Rearrange(rearrangement) => {
                writer.moves(x, input.sides().to_vec(), rearrangement.moves(), node.shape)
            }
        };
        Written::new(name, is_flat)
    }

    fn layer(&mut self, index: usize, layer: &Layer, input: &str, is_flat: bool) -> String {
        let (placed, writer) = (&self.plan.nodes[index], &mut self.writer);
        let [weights, bias] = match (self.program.integer_weights(index), &placed.weights) {
            (Some(codes), Some(quantizer)) => write_weights(
                writer,
                layer,
                codes,
                quantizer.grid.bits.get(),
                placed.inputs[0].step(),
                self.export.signed_weights,
            ),
            _ => [
                writer.floats("weight", layer.weights.shape(), layer.weights.values()),
                writer.floats("bias", &[layer.bias.len()], &layer.bias),
            ],
        };
        if is_flat {
            return writer.node("Gemm", &[input, &weights, &bias], vec![("transB", Attribute::Int(1))]);
        }
        let mut attributes = window_attributes(layer.conv.window);
        attributes.push(("group", Attribute::Int(layer.conv.groups as i64)));
        writer.node("Conv", &[input, &weights, &bias], attributes)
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
                name: wanted.write(&mut self.writer, &value.name, self.export.signed_activations),
                levels,
                ..value
            },
            _ => value,
        }
    }
}
