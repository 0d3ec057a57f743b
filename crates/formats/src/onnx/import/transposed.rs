//! A transposed convolution, which is an ordinary one on an input with zeros between its pixels.

use clipscope_model::{Fill, MoveKind, Op, Span, Window};

use super::{
    Importer,
    constants::sizes,
    layers::layer_name,
    value::Live,
    window::{like, output, planes, window},
};
use crate::onnx::{
    proto::Node,
    source::{Spelling, WeightOrder},
};

impl Importer<'_> {
    pub(super) fn conv_transpose(&mut self, node: &Node) -> Result<Live, String> {
        let (x, weights, bias) = (self.live(node, 0)?, self.constant(node, 1)?, self.optional(node, 2)?);
        let (input, groups) = (planes(&x)?, sizes(&[node.int("group", 1)])?[0]);
        let (in_group, kernel) = match weights.sides[..] {
            [inputs, outputs @ (1..), ref kernel @ ..]
                if [1, inputs] == x.sides[..2] && inputs.is_multiple_of(groups) =>
            {
                ([inputs / groups, outputs], kernel)
            }
            _ => {
                return Err(format!(
                    "has weights of shape {:?} for an operand of {:?}",
                    weights.sides, x.sides
                ));
            }
        };
        let (declared, outputs) = (window(node, kernel, input)?, groups * in_group[1]);
        let lens = [input.height, input.width];
        let pads = [0, 1].map(|axis| padding(node, declared, axis, lens[axis]));

        // Each pixel is followed by zeros up to the next, and a negative padding cuts some off again.
        let gaps = declared.stride.map(|stride| [0, stride - 1]);
        let spaced = Live { sides: vec![input.channels, lens[0], 1, lens[1], 1], ..x.clone() }.moved(
            MoveKind::Pad { amounts: vec![[0; 2], [0; 2], gaps[0], [0; 2], gaps[1]], fill: Fill::Zeros },
        )?;
        let [height, width] = [0, 1].map(|axis| lens[axis] * declared.stride[axis]);
        let [rows, columns] = [(height, pads[0]), (width, pads[1])].map(|(len, pads)| {
            let [before, after] = pads.map(|pad| pad.min(0).unsigned_abs() as usize);
            Span { start: before, step: 1, count: len.saturating_sub(before).saturating_sub(after) }
        });
        let spaced = Live { sides: vec![1, input.channels, height, width], ..spaced }
            .moved(MoveKind::Slice(vec![Span::whole(1), Span::whole(input.channels), rows, columns]))?;
        let [pad_before, pad_after] = [0, 1].map(|end| pads.map(|pads| pads[end].max(0) as usize));
        let (window, input) =
            (Window { stride: [1; 2], pad_before, pad_after, ..declared }, planes(&spaced)?);
        let shape = output(window, input, outputs)?;

        // Inputs and outputs change places, and the taps are reversed.
        let taps = window.taps();
        let place = |index: usize| {
            let (input, output) = (index / taps / in_group[1], index / taps % in_group[1]);
            let output = input / in_group[0] * in_group[1] + output;
            ((output * in_group[0] + input % in_group[0]) * taps + taps - 1 - index % taps) as u32
        };
        let (places, mut values) =
            (Vec::from_iter((0..weights.values.len()).map(place)), vec![0.0; weights.values.len()]);
        places.iter().zip(weights.values.iter()).for_each(|(&place, &value)| values[place as usize] = value);
        let order = WeightOrder::new(&weights.sides, places, outputs)
            .ok_or("has groups, whose output channels ONNX cannot give a scale each")?;
        let name = layer_name(node);
        let weight = self.parameter(
            &format!("{name}.weight"),
            [[outputs, in_group[0]], window.kernel].concat(),
            values,
        )?;
        let bias = self.bias(name, bias)?;
        let source = self.settle(name, &spaced, input);
        let layer = self.push_spelled(
            name,
            Op::Conv { weight, bias, window, groups },
            &[source],
            Spelling::Layer(order),
        );
        Ok(Live::new(layer, shape, like(&x, outputs, shape)))
    }
}

/// The ordinary convolution's padding before and after the spaced input, along one axis.
fn padding(node: &Node, window: Window, axis: usize, len: usize) -> [i64; 2] {
    let given =
        |name: &str| node.ints(name)?.iter().rev().nth(1 - axis).map(|&value| value.clamp(0, 1 << 28));
    let (stride, reach, len) = (window.stride[axis] as i64, window.reach(axis) as i64, len as i64);
    let (mode, extra) = (node.text("auto_pad").unwrap_or("NOTSET"), given("output_padding").unwrap_or(0));
    let [before, after] = match given("output_shape").or(mode.starts_with("SAME").then_some(len * stride)) {
        Some(wanted) => {
            let total = stride * (len - 1) + extra + reach - wanted;
            let before = (total.max(0) + i64::from(mode != "SAME_UPPER")) / 2;
            [before, total - before]
        }
        None => [window.pad_before[axis] as i64, window.pad_after[axis] as i64],
    };
    [reach - 1 - before, reach - stride + extra - after]
}
