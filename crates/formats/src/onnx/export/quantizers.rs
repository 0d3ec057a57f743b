//! Quantize and dequantize nodes.

use clipscope_model::{
    IntegerWeights, Layer, Network, NodePlan, Plan, Quantizer, Runtime,
    onnx::{Attribute, Attributes, OnnxWriter},
};
use clipscope_quant::{Bits, Grid};

use super::ExportOptions;
use crate::{
    element::nibbles,
    onnx::{proto::data_type, source::WeightOrder, writer::Writer},
};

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
        self.codes.lie_within([low, high])
    }

    pub(super) fn write(self, writer: &mut Writer, input: &str, signed_bytes: bool) -> String {
        let [low, high] = self.codes.ends();
        let clamped =
            if !self.codes.fill_a_byte() { writer.clip(input, low, high) } else { input.to_owned() };
        let scale = writer.floats("scale", &[], &[self.codes.step]);
        let (kind, zero) = match (self.grid.signed, signed_bytes) {
            (false, false) => (data_type::UINT8, self.codes.zero_point() as u8),
            (false, true) => (data_type::INT8, (self.codes.zero_point() as u8).wrapping_sub(MIDDLE)),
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
    plan.demands(network, Levels::of, |index| network.nodes()[index].op.passes_sums(), |_, _| None)
}

/// A layer's weights as floats: dequantized, unless the plan leaves the layer in float.
pub(super) fn write_weights(
    writer: &mut Writer,
    layer: &Layer,
    placed: &NodePlan,
    order: &WeightOrder,
    export: &ExportOptions,
) -> String {
    let Some((weights, quantizer)) = placed.codes().zip(placed.weights.as_ref()) else {
        return writer.floats("weight", &order.sides, &order.arrange(layer.weights.values()));
    };
    let (codes, (steps, rows), bits) = (order.arrange(&weights.codes), steps(weights), quantizer.grid.bits);
    let bytes = codes.iter().map(|&code| code as u8);
    let (kind, codes, zero): (i32, Vec<u8>, _) = if export.target.stored_bits(bits) == Bits::FOUR {
        writer.needs_opset(21);
        (data_type::INT4, nibbles(&codes), None)
    } else if bits < Bits::EIGHT || export.signed_weights || export.has_only_int8() {
        (data_type::INT8, bytes.collect(), Some(0))
    } else {
        (data_type::UINT8, bytes.map(|byte| byte.wrapping_add(MIDDLE)).collect(), Some(MIDDLE))
    };
    let (codes, scale) =
        (writer.tensor("weight", kind, &order.sides, codes), writer.floats("weight_scale", &rows, &steps));
    let zero = zero.map(|zero| writer.tensor("weight_zero_point", kind, &rows, vec![zero; steps.len()]));
    let operands = Vec::from_iter([codes.as_str(), &scale].into_iter().chain(zero.as_deref()));
    writer.node("DequantizeLinear", &operands, along(order.axis, &rows))
}

/// As [`write_weights`], for the bias.
pub(super) fn write_bias(
    writer: &mut Writer,
    layer: &Layer,
    placed: &NodePlan,
    export: &ExportOptions,
) -> String {
    let Some(weights) = placed.codes() else {
        return writer.floats("bias", &[layer.bias.len()], &layer.bias);
    };
    let (steps, rows) = steps(weights);
    let units: Vec<f32> = steps.iter().map(|step| step * placed.inputs[0].step()).collect();
    if export.target == Runtime::Tensorrt {
        let reals = weights.bias.iter().zip(units.iter().cycle()).map(|(&code, unit)| code as f32 * unit);
        return writer.floats("bias", &[weights.bias.len()], &Vec::from_iter(reals));
    }
    let codes = weights.bias.iter().flat_map(|code| code.to_le_bytes());
    let bias = writer.tensor("bias", data_type::INT32, &[weights.bias.len()], codes);
    let scale = writer.floats("bias_scale", &rows, &units);
    writer.node("DequantizeLinear", &[&bias, &scale], along(0, &rows))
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
