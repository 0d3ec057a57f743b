//! Quantize and dequantize nodes.

use clipscope_model::{
    IntegerWeights, Layer, Network, NodePlan, Plan, Quantizer,
    onnx::{Attribute, Attributes, OnnxWriter},
};
use clipscope_quant::Grid;

use crate::onnx::{proto::data_type, source::WeightOrder, writer::Writer};

/// Where unsigned bytes put the zero of a signed grid.
const MIDDLE: u8 = 128;

/// The levels of an activation.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Levels {
    grid: Grid,
    codes: clipscope_quant::Levels,
}

impl Levels {
    pub(super) fn of(quantizer: &Quantizer) -> Self {
        Self { grid: quantizer.grid, codes: quantizer.levels() }
    }

    /// Whether moving values to these levels clamps them at least as much.
    pub(super) fn lie_within(self, low: f32, high: f32) -> bool {
        (low / self.codes.step).round_ties_even() <= self.codes.lowest as f32
            && (high / self.codes.step).round_ties_even() >= self.codes.highest as f32
    }

    pub(super) fn write(self, writer: &mut Writer, input: &str, signed_bytes: bool) -> String {
        let [low, high] = [self.codes.lowest, self.codes.highest].map(|code| code as f32 * self.codes.step);
        let clamped = if self.grid.bits.get() < 8 { writer.clip(input, low, high) } else { input.to_owned() };
        let scale = writer.floats("scale", &[], &[self.codes.step]);
        let (kind, zero) = match (self.grid.signed, signed_bytes) {
            (false, _) => (data_type::UINT8, self.codes.zero_point() as u8),
            (true, false) => (data_type::UINT8, MIDDLE),
            (true, true) => (data_type::INT8, 0),
        };
        let zero = writer.tensor("zero_point", kind, &[], [zero]);
        let codes = writer.node("QuantizeLinear", &[&clamped, &scale, &zero], vec![]);
        writer.node("DequantizeLinear", &[&codes, &scale, &zero], vec![])
    }
}

/// For each node, the levels that all its readers will move it to, through any ReLU, pool or move.
///
/// Rounding commutes with those, so it can happen at once. A runtime fuses a layer only with a quantizer
/// that follows it directly.
pub(super) fn demands(network: &Network, plan: &Plan) -> Vec<Option<Levels>> {
    let mut wishes: Vec<Vec<Option<Levels>>> = vec![Vec::new(); network.nodes().len()];
    network.outputs().iter().for_each(|output| wishes[output.node].push(None));
    let mut demands = vec![None; wishes.len()];
    for (index, node) in network.nodes().iter().enumerate().rev() {
        demands[index] = wishes[index]
            .first()
            .copied()
            .flatten()
            .filter(|&first| wishes[index].iter().all(|&wish| wish == Some(first)));
        for (operand, &source) in node.inputs.iter().enumerate() {
            wishes[source].push(if node.op.passes_sums() {
                demands[index]
            } else {
                plan.nodes[index].inputs.get(operand).map(Levels::of)
            });
        }
    }
    demands
}

/// A layer's weights as floats: dequantized, unless the plan leaves the layer in float.
pub(super) fn write_weights(
    writer: &mut Writer,
    layer: &Layer,
    placed: &NodePlan,
    order: &WeightOrder,
    signed_bytes: bool,
) -> String {
    let Some((weights, quantizer)) = placed.codes().zip(placed.weights.as_ref()) else {
        return writer.floats("weight", &order.sides, &order.arrange(layer.weights.values()));
    };
    let (codes, (steps, rows), bits) =
        (order.arrange(&weights.codes), steps(weights), quantizer.grid.bits.get());
    let bytes = codes.iter().map(|&code| code as u8);
    let (kind, codes, zeros): (i32, Vec<u8>, Vec<u8>) = match (bits, signed_bytes) {
        (..=4, _) => {
            writer.needs_opset(21);
            let pairs = codes
                .chunks(2)
                .map(|pair| pair.iter().rfold(0, |byte, &code| byte << 4 | (code as u8 & 0xf)));
            (data_type::INT4, pairs.collect(), vec![0; steps.len().div_ceil(2)])
        }
        (_, true) => (data_type::INT8, bytes.collect(), vec![0; steps.len()]),
        (_, false) => (
            data_type::UINT8,
            bytes.map(|byte| byte.wrapping_add(MIDDLE)).collect(),
            vec![MIDDLE; steps.len()],
        ),
    };
    let codes = writer.tensor("weight", kind, &order.sides, codes);
    let (scale, zero) = (
        writer.floats("weight_scale", &rows, &steps),
        writer.tensor("weight_zero_point", kind, &rows, zeros),
    );
    writer.node("DequantizeLinear", &[&codes, &scale, &zero], along(order.axis, &rows))
}

/// As [`write_weights`], for the bias.
pub(super) fn write_bias(writer: &mut Writer, layer: &Layer, placed: &NodePlan) -> String {
    let Some(weights) = placed.codes() else {
        return writer.floats("bias", &[layer.bias.len()], &layer.bias);
    };
    let (steps, rows) = steps(weights);
    let units: Vec<f32> = steps.iter().map(|step| step * placed.inputs[0].step()).collect();
    let codes = weights.bias.iter().flat_map(|code| code.to_le_bytes());
    let bias = writer.tensor("bias", data_type::INT32, &[weights.bias.len()], codes);
    let (scale, zero) = (
        writer.floats("bias_scale", &rows, &units),
        writer.tensor("bias_zero_point", data_type::INT32, &rows, vec![0; 4 * units.len()]),
    );
    writer.node("DequantizeLinear", &[&bias, &scale, &zero], along(0, &rows))
}

/// The weights' steps with their sides. One that serves all channels is a scalar.
fn steps(weights: &IntegerWeights) -> (Vec<f32>, Vec<usize>) {
    let steps: Vec<f32> = weights.steps.iter().map(|&step| step as f32).collect();
    if steps.iter().all(|&step| step == steps[0]) {
        (vec![steps[0]], Vec::new())
    } else {
        (steps, vec![weights.steps.len()])
    }
}

fn along(axis: usize, rows: &[usize]) -> Attributes {
    Vec::from_iter((!rows.is_empty()).then_some(("axis", Attribute::Int(axis as i64))))
}
