//! Operators that work value by value, with broadcasting.

use clipscope_model::{
    Activation, Op, Shape,
    activation::{HardSigmoid, HardSwish},
};

use super::{
    Importer,
    constants::combine,
    value::{Constant, Live, Value, common_sides},
};
use crate::onnx::proto::Node;

/// Where a library can step in, no larger value is given a channel for each of its entries.
const MOST_FEATURES: usize = 1 << 10;

impl Importer<'_> {
    pub(super) fn arithmetic(&mut self, node: &Node) -> Result<Value, String> {
        let (mut operands, mut kind) = (self.inputs(node)?.into_iter(), node.op_type.as_str());
        let first = operands.next().expect("there is always one");
        if kind == "Neg" {
            (operands, kind) = (vec![Value::Constant(Constant::scalar(-1.0))].into_iter(), "Mul");
        }
        operands.try_fold(first, |first, second| self.binary(node, kind, first, second))
    }

    pub(super) fn binary(
        &mut self,
        node: &Node,
        kind: &str,
        first: Value,
        second: Value,
    ) -> Result<Value, String> {
        use Value::{Constant as Known, Live as Open};
        self.work.spend(first.len().max(second.len()))?;
        let live = match (kind, first, second) {
            (_, Known(a), Known(b)) => {
                let with: fn(f64, f64) -> f64 = match kind {
                    "Sub" => |a, b| a - b,
                    "Mul" => |a, b| a * b,
                    "Div" => |a, b| a / b,
                    "Max" => f64::max,
                    "Min" => f64::min,
                    _ => |a, b| a + b,
                };
                return combine(&a, &b, with).map(Known);
            }
            ("Add" | "Sum", Open(x), Known(shift)) | ("Add" | "Sum", Known(shift), Open(x)) => {
                self.affine(node, x, None, Some(&shift))?
            }
            ("Mul", Open(x), Known(scale)) | ("Mul", Known(scale), Open(x)) => {
                self.affine(node, x, Some(&scale), None)?
            }
            ("Sub", Open(x), Known(shift)) => self.affine(node, x, None, Some(&shift.map(|value| -value)))?,
            ("Sub", Known(shift), Open(x)) => {
                self.affine(node, x, Some(&Constant::scalar(-1.0)), Some(&shift))?
            }
            ("Div", Open(x), Known(divisor)) => self.affine(node, x, Some(&divisor.map(f64::recip)), None)?,
            ("Max" | "Min", Open(x), Known(bound)) | ("Max" | "Min", Known(bound), Open(x))
                if bound.values.len() == 1 =>
            {
                let (x, bound) = (self.widened(x, &bound.sides)?, bound.values[0] as f32);
                self.each_value(
                    node,
                    &x,
                    if kind == "Max" { clamp(bound, f32::MAX) } else { clamp(f32::MIN, bound) },
                )
            }
            ("Add" | "Sum", Open(a), Open(b)) => self.pair(node, Op::Add, a, b)?,
            ("Mul", Open(a), Open(b)) => self.pair(node, Op::Mul, a, b)?,
            ("Sub", Open(a), Open(b)) => {
                let negated = self.affine(node, b, Some(&Constant::scalar(-1.0)), None)?;
                self.pair(node, Op::Add, a, negated)?
            }
            _ => {
                return Err("has an integer form only with a single constant".into());
            }
        };
        Ok(Open(live))
    }

    pub(super) fn clip(&mut self, node: &Node) -> Result<Value, String> {
        let mut bound = |nth: usize, name: &str, default: f32| {
            let given = self.optional(node, nth)?.and_then(|bound| bound.values.first().copied());
            Ok::<_, String>(
                given.map_or(node.float(name, default), |bound| bound as f32).clamp(f32::MIN, f32::MAX),
            )
        };
        let (low, high) = (bound(1, "min", f32::MIN)?, bound(2, "max", f32::MAX)?);
        Ok(match self.input(node, 0)? {
            Value::Constant(constant) => {
                Value::Constant(constant.map(|value| value.max(low.into()).min(high.into())))
            }
            Value::Live(x) => Value::Live(self.each_value(node, &x, clamp(low.min(high), high))),
        })
    }

    /// `x · scale + shift`.
    pub(super) fn affine(
        &mut self,
        node: &Node,
        x: Live,
        scale: Option<&Constant>,
        shift: Option<&Constant>,
    ) -> Result<Live, String> {
        let (x, [scale, shift]) = self.by_channel(node, x, [("scale", scale), ("shift", shift)])?;
        let result = self.each_value(node, &x, Op::Affine { scale, shift });
        Ok(Live { node: self.without_idle_scalings(result.node), ..result })
    }

    /// Makes each constant, which comes with its role, a parameter with one figure for each channel of `x`. Where a
    /// constant varies within a channel, every value of `x` becomes a channel.
    pub(super) fn by_channel<const N: usize>(
        &mut self,
        node: &Node,
        x: Live,
        constants: [(&str, Option<&Constant>); N],
    ) -> Result<(Live, [Option<String>; N]), String> {
        let x = constants
            .iter()
            .filter_map(|it| it.1)
            .try_fold(x, |x, constant| self.widened(x, &constant.sides))?;
        let (mut x, sides) = (self.permutation(node, &x), x.sides);
        let spread = constants.iter().map(|it| it.1.map(|constant| constant.broadcast(&sides)).transpose());
        let terms = spread.collect::<Result<Vec<_>, _>>()?;
        if terms.iter().flatten().any(|term| channel_figures(&x, term).is_none()) {
            if self.is_in_place && x.len() > MOST_FEATURES {
                return Err("has a constant that differs from pixel to pixel".into());
            }
            let flat = Shape::new(x.len(), 1, 1);
            x = x.held_by(self.settle(node.title(), &x, flat), flat);
        }
        let mut names = [const { None }; N];
        for ((name, term), (role, _)) in names.iter_mut().zip(terms).zip(constants) {
            if let Some(figures) = term.and_then(|term| channel_figures(&x, &term)) {
                *name = Some(self.parameter(
                    &format!("{}.{role}", node.title()),
                    vec![figures.len()],
                    figures,
                )?);
            }
        }
        Ok((x, names))
    }

    /// Broadcasts `x` against a constant of these sides. An export in place could fold the constant away, and its shape too.
    fn widened(&self, x: Live, other: &[usize]) -> Result<Live, String> {
        match common_sides(&x.sides, other)? {
            sides if self.is_in_place && sides != x.sides => {
                Err("has a constant that is larger than its operand".into())
            }
            sides => x.broadcast(&sides),
        }
    }

    fn pair(&mut self, node: &Node, op: Op, first: Live, second: Live) -> Result<Live, String> {
        let sides = common_sides(&first.sides, &second.sides)?;
        let (large, small) = if first.len() >= second.len() { (first, second) } else { (second, first) };
        let large = self.permutation(node, &large.broadcast(&sides)?);
        let small = small.broadcast(&sides)?.aligned_with(&large)?;
        let is_gate = op == Op::Mul
            && small.shape == Shape::new(large.shape.channels, 1, 1)
            && (0..small.len()).all(|index| small.place(index) == index / large.shape.pixels());
        let other = if is_gate { small.node } else { self.settle(node.title(), &small, large.shape) };
        if op == Op::Mul
            && let Some(gelu) = self.gelu(node, [large.node, other], &large)?
        {
            return Ok(gelu);
        }
        // Before opset 14, hard-swish is written as x times the hard sigmoid of x.
        let is_gate_of = |gate, x| match self.graph.node(gate) {
            Some((
                &Op::Activation { function: Activation::HardSigmoid(HardSigmoid { slope, offset }), .. },
                inputs,
            )) => inputs == [x] && (slope - 1.0 / 6.0).abs() < 1e-6 && offset == 0.5,
            _ => false,
        };
        let operands = [(large.node, large.name.clone()), (other, small.name)];
        Ok(
            match [0, 1].into_iter().find(|&x| op == Op::Mul && is_gate_of(operands[1 - x].0, operands[x].0))
            {
                Some(x) => self.push_each(
                    node,
                    Op::activation(Activation::HardSwish(HardSwish)),
                    &operands[x..=x],
                    &large,
                ),
                None => self.push_each(node, op, &operands, &large),
            },
        )
    }
}

fn clamp(low: f32, high: f32) -> Op {
    if (low, high) == (0.0, f32::MAX) { Op::Relu } else { Op::Clamp { low, high } }
}

/// The figure of each channel of a permutation's node, if `term`, which has its sides, has only one there.
fn channel_figures(x: &Live, term: &Constant) -> Option<Vec<f64>> {
    let mut figures = vec![None; x.shape.channels];
    for (index, value) in term.values.iter().enumerate() {
        if figures[x.place(index) / x.shape.pixels()].get_or_insert(*value).to_bits() != value.to_bits() {
            return None;
        }
    }
    figures.into_iter().collect()
}
