//! Operators that the float library lacks or gets wrong, written with those that it has. An export has the originals.

use clipscope_model::onnx::{Attribute, OnnxWriter};

use super::{
    filters::Filter,
    value::{Value, axis_of},
};
use crate::onnx::{
    proto::{Node, data_type},
    upgrade,
    writer::Writer,
};

/// Writes a node of opset `from`, or its stand-in. That of a Resize is its `filters`.
pub(super) fn write(
    writer: &mut Writer,
    node: Node,
    operands: &[Option<Value>],
    filters: Option<Vec<Filter>>,
    from: i64,
) {
    let first = operands.first().and_then(Option::as_ref).filter(|_| node.is_standard());
    match first.and_then(|first| match filters {
        Some(filters) => Some(Terms(writer).filtered(node.input.first()?, first.sides().len(), &filters)),
        None => stand_in(&mut Terms(writer), &node, first, from),
    }) {
        Some(_) => writer.graph.node.last_mut().expect("it has a node").output = node.output,
        None => upgrade::write(writer, node, from),
    }
}

struct Terms<'a>(&'a mut Writer);

impl Terms<'_> {
    fn of(&mut self, kind: &str, operands: &[&str]) -> String {
        self.0.node(kind, operands, vec![])
    }

    /// `kind` of a value and a number.
    fn with(&mut self, kind: &str, value: &str, number: f32) -> String {
        let number = self.0.floats("number", &[], &[number]);
        self.of(kind, &[value, &number])
    }

    fn reshaped(&mut self, value: &str, sides: &[usize]) -> String {
        let sides = self.0.ints("shape", sides.iter().map(|&side| side as i64).collect());
        self.of("Reshape", &[value, &sides])
    }

    /// Each filtered axis changes places with the last one, for a product of matrices.
    fn filtered(&mut self, value: &str, rank: usize, filters: &[Filter]) -> String {
        filters.iter().fold(self.of("Identity", &[value]), |value, filter| {
            let mut order = Vec::from_iter(0..rank);
            order.swap(filter.axis, rank - 1);
            let order = vec![("perm", Attribute::sizes(order))];
            let (turned, matrix) = (
                self.0.node("Transpose", &[&value], order.clone()),
                self.0.floats("filter", &filter.sides, &filter.matrix),
            );
            let product = self.of("MatMul", &[&turned, &matrix]);
            self.0.node("Transpose", &[&product], order)
        })
    }

    /// The library gives zero a sign.
    fn sign(&mut self, value: &str) -> String {
        let (is_zero, sign) = (self.with("Equal", value, 0.0), self.of("Sign", &[value]));
        self.of("Where", &[&is_zero, value, &sign])
    }

    /// `value` where it lies above the bound, and zero elsewhere.
    fn above(&mut self, value: &str, bound: f32) -> String {
        let (is_above, zero) = (self.with("Greater", value, bound), self.0.floats("zero", &[], &[0.0]));
        self.of("Where", &[&is_above, value, &zero])
    }
}

fn stand_in(terms: &mut Terms, node: &Node, first: &Value, opset: i64) -> Option<String> {
    let (x, sides, is_integer) = (node.input.first()?.as_str(), first.sides(), first.is_integer());
    Some(match node.op_type.as_str() {
        "ThresholdedRelu" => terms.above(x, node.float("alpha", 1.0)),
        "Sign" if !is_integer => terms.sign(x),
        // The library's own take the last of equal values.
        kind @ ("ArgMax" | "ArgMin") => {
            let axis = node.int("axis", 0);
            let last = sides[axis_of(axis, sides.len()).ok()?] as i64 - 1;
            let along = ("axis", Attribute::Int(axis));
            let attributes = vec![along.clone(), ("keepdims", Attribute::Int(node.int("keepdims", 1)))];
            if node.int("select_last_index", 0) != 0 {
                return Some(terms.0.node(kind, &[x], attributes));
            }
            let backwards = terms.0.ints("order", (0..=last).rev().collect());
            let reversed = terms.0.node("Gather", &[x, &backwards], vec![along]);
            let index = terms.0.node(kind, &[&reversed], attributes);
            let last = terms.0.tensor("last", data_type::INT64, &[], last.to_le_bytes());
            terms.of("Sub", &[&last, &index])
        }
        "Shrink" => {
            let (magnitude, sign) = (terms.of("Abs", &[x]), terms.sign(x));
            let kept = terms.above(&magnitude, node.float("lambd", 0.5));
            let is_kept = terms.sign(&kept);
            let bias = terms.with("Mul", &is_kept, node.float("bias", 0.0));
            let shrunk = terms.of("Sub", &[&kept, &bias]);
            terms.of("Mul", &[&shrunk, &sign])
        }
        "LRN" => {
            let (&[batch, channels, ref rest @ ..], size @ 1..) = (sides, node.int("size", 0)) else {
                return None;
            };
            let squares = terms.of("Mul", &[x, x]);
            let planes = terms.reshaped(&squares, &[batch, 1, channels, rest.iter().product()]);
            let window = vec![
                ("kernel_shape", Attribute::Ints(vec![size, 1])),
                ("strides", Attribute::Ints(vec![1, 1])),
                ("pads", Attribute::Ints(vec![(size - 1) / 2, 0, size / 2, 0])),
                ("count_include_pad", Attribute::Int(1)),
            ];
            let means = terms.0.node("AveragePool", &[&planes], window);
            let means = terms.reshaped(&means, sides);
            let scaled = terms.with("Mul", &means, node.float("alpha", 1e-4));
            let base = terms.with("Add", &scaled, node.float("bias", 1.0));
            let divisor = terms.with("Pow", &base, node.float("beta", 0.75));
            terms.of("Div", &[x, &divisor])
        }
        "GroupNormalization" => {
            let (&[batch, channels, ..], [_, scale, shift]) = (sides, &node.input[..]) else { return None };
            let groups = usize::try_from(node.int("num_groups", 0))
                .ok()
                .filter(|groups| (1..=channels).contains(groups))?;
            let each: usize = sides[1..].iter().product();
            let [ones, zeros] =
                [1.0, 0.0].map(|value| terms.0.floats("figures", &[groups], &vec![value; groups]));
            let grouped = terms.reshaped(x, &[batch, groups, each / groups]);
            let epsilon = vec![("epsilon", Attribute::Float(node.float("epsilon", 1e-5)))];
            let normal = terms.0.node("InstanceNormalization", &[&grouped, &ones, &zeros], epsilon);
            // Before opset 21, the figures were for each group.
            let rows = if opset < 21 { groups } else { channels };
            let normal = terms.reshaped(&normal, &[batch, rows, each / rows]);
            let [scale, shift] = [scale, shift].map(|figures| terms.reshaped(figures, &[rows, 1]));
            let scaled = terms.of("Mul", &[&normal, &scale]);
            let shifted = terms.of("Add", &[&scaled, &shift]);
            terms.reshaped(&shifted, sides)
        }
        _ => return None,
    })
}
