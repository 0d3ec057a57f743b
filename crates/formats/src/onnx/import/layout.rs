//! Operators that move values and change none. They serve constants and activations alike.

use clipscope_model::{Fill, MoveKind, Op, Shape, Span, volume};

use super::{
    Importer,
    constants::sizes,
    value::{Constant, Live, Value, axis_of, common_sides, inverse},
    window::with_pixels,
};
use crate::onnx::proto::Node;

impl Importer<'_> {
    pub(super) fn reshape(&mut self, node: &Node) -> Result<Value, String> {
        let value = self.input(node, 0)?;
        let (mut sides, rank) = (value.sides().to_vec(), value.sides().len());
        match node.op_type.as_str() {
            "Reshape" => {
                let wanted = self.ints(node, "shape", 1)?.ok_or("has no shape")?;
                sides = self.resolve(&value, wanted, node.int("allowzero", 0) != 0)?;
            }
            "Flatten" => {
                let axis = node.int("axis", 1);
                let (outer, inner) =
                    sides.split_at(if axis == rank as i64 { rank } else { axis_of(axis, rank)? });
                sides = vec![outer.iter().product(), inner.iter().product()];
            }
            "Squeeze" => match self.ints(node, "axes", 1)? {
                Some(axes) => {
                    sorted_axes(&axes, rank)?.into_iter().rev().for_each(|axis| _ = sides.remove(axis))
                }
                None => sides.retain(|&side| side != 1),
            },
            _ => {
                let axes = self.ints(node, "axes", 1)?.ok_or("has no axes")?;
                sorted_axes(&axes, rank + axes.len())?.into_iter().for_each(|axis| sides.insert(axis, 1));
            }
        }
        value.reshaped(sides)
    }

    /// Fills in a Reshape's zeros and its −1.
    fn resolve(&self, value: &Value, mut wanted: Vec<i64>, allows_zero: bool) -> Result<Vec<usize>, String> {
        if matches!(value, Value::Live(_)) && wanted.first() == Some(&(self.batch as i64)) {
            wanted[0] = 1;
        }
        let open = wanted.iter().position(|&side| side == -1);
        for (axis, side) in wanted.iter_mut().enumerate() {
            if Some(axis) == open {
                *side = 1;
            } else if *side == 0 && !allows_zero {
                *side = value.sides().get(axis).map_or(0, |&side| side as i64);
            }
        }
        let mut sides = sizes(&wanted)?;
        if let Some(axis) = open {
            sides[axis] = value.len().checked_div(sides.iter().product()).unwrap_or(0);
        }
        Ok(sides)
    }

    pub(super) fn rearrange(&mut self, node: &Node) -> Result<Value, String> {
        let value = self.input(node, 0)?;
        let rank = value.sides().len();
        match node.op_type.as_str() {
            "Transpose" => value
                .moved(MoveKind::Transpose(node.ints("perm").map_or(Ok((0..rank).rev().collect()), sizes)?)),
            "Slice" => self.slice(node, value),
            "Pad" => self.pad(node, value),
            "Gather" => self.gather(node, value),
            _ => {
                let sides = common_sides(value.sides(), &sizes(&self.constant(node, 1)?.ints())?)?;
                match value {
                    Value::Constant(constant) => constant.broadcast(&sides).map(Value::Constant),
                    Value::Live(live) => live.broadcast(&sides).map(Value::Live),
                }
            }
        }
    }

    fn slice(&mut self, node: &Node, value: Value) -> Result<Value, String> {
        let (starts, ends) = (
            self.ints(node, "starts", 1)?.ok_or("has no starts")?,
            self.ints(node, "ends", 2)?.ok_or("has no ends")?,
        );
        let axes = self.ints(node, "axes", 3)?.unwrap_or_else(|| (0..starts.len() as i64).collect());
        let steps = self.ints(node, "steps", 4)?.unwrap_or_else(|| vec![1; starts.len()]);
        if [&ends, &axes, &steps].iter().any(|list| list.len() != starts.len()) || steps.contains(&0) {
            return Err("has lists of different lengths, or a step of 0".into());
        }
        let mut spans: Vec<Span> = value.sides().iter().map(|&side| Span::whole(side)).collect();
        for (nth, &axis) in axes.iter().enumerate() {
            let axis = axis_of(axis, spans.len())?;
            let len = value.sides()[axis] as i64;
            let step = steps[nth].clamp(-len - 1, len + 1);
            let within = |at: i64, least: i64| {
                (if at < 0 { at + len } else { at }).min(len - i64::from(step < 0)).max(least)
            };
            let (start, end) = (within(starts[nth], 0), within(ends[nth], -i64::from(step < 0)));
            let count = (((end - start) * step.signum()).max(0) as u64).div_ceil(step.unsigned_abs());
            spans[axis] = Span { start: start as usize, step, count: (count as usize).min(len as usize) };
        }
        match value {
            // Shape arithmetic makes empty lists.
            Value::Constant(constant) if spans.iter().any(|span| span.count == 0) => Ok(Value::Constant(
                Constant::new(spans.iter().map(|span| span.count).collect(), Vec::new(), constant.is_integer),
            )),
            value => value.moved(MoveKind::Slice(spans)),
        }
    }

    fn pad(&mut self, node: &Node, value: Value) -> Result<Value, String> {
        let (pads, rank) = (self.ints(node, "pads", 1)?.ok_or("has no pads")?, value.sides().len());
        let axes = self.ints(node, "axes", 3)?.unwrap_or_else(|| (0..rank as i64).collect());
        let filler = self
            .optional(node, 2)?
            .and_then(|filler| filler.values.first().copied())
            .unwrap_or(node.float("value", 0.0).into());
        let fill = match node.text("mode").unwrap_or("constant") {
            "constant" => Fill::Zeros,
            "reflect" => Fill::Reflect,
            "edge" => Fill::Edge,
            "wrap" => Fill::Wrap,
            other => return Err(format!("has the unknown mode {other}")),
        };
        if pads.len() != 2 * axes.len() {
            return Err(format!("has {} pads for {} axes", pads.len(), axes.len()));
        }
        let (mut amounts, mut spans) =
            (vec![[0; 2]; rank], value.sides().iter().map(|&side| Span::whole(side)).collect::<Vec<_>>());
        for (nth, &axis) in axes.iter().enumerate() {
            let (axis, both) = (axis_of(axis, rank)?, [pads[nth], pads[nth + axes.len()]]);
            let (added, cut) =
                (sizes(&both.map(|pad| pad.max(0)))?, sizes(&both.map(|pad| pad.saturating_neg().max(0)))?);
            (amounts[axis], spans[axis]) = (
                [added[0], added[1]],
                Span { start: cut[0], step: 1, count: value.sides()[axis].saturating_sub(cut[0] + cut[1]) },
            );
        }
        let value =
            if pads.iter().any(|&pad| pad < 0) { value.moved(MoveKind::Slice(spans))? } else { value };
        let (inner, padding) = (value.sides().to_vec(), MoveKind::Pad { amounts, fill });
        let padded = value.moved(padding.clone())?;
        if fill != Fill::Zeros || filler == 0.0 {
            return Ok(padded);
        }
        if !filler.is_finite() || filler.abs() > 1e30 {
            return Err(format!(
                "pads with {filler:e}, which no integer can stand for. Let the pool do its own padding"
            ));
        }
        let border = Constant::scalar(-filler).broadcast(&inner)?.moved(padding)?.map(|value| value + filler);
        self.binary(node, "Add", padded, Value::Constant(border))
    }

    fn gather(&mut self, node: &Node, value: Value) -> Result<Value, String> {
        let (indices, sides) = (self.constant(node, 1)?, value.sides().to_vec());
        let axis = axis_of(node.int("axis", 0), sides.len())?;
        let places = indices
            .ints()
            .into_iter()
            .map(|index| axis_of(index, sides[axis]))
            .collect::<Result<Vec<_>, _>>()?;
        let span = |places: &[usize]| Span {
            start: places[0],
            step: places.get(1).map_or(1, |&next| next as i64 - places[0] as i64),
            count: places.len(),
        };
        let is_even = !places.is_empty()
            && places.iter().enumerate().all(|(nth, &place)| span(&places).position(nth) == place as i64);
        let mut parts = Vec::new();
        for run in places.chunks(if is_even { places.len() } else { 1 }) {
            self.work.spend(value.len())?;
            let spans = sides
                .iter()
                .enumerate()
                .map(|(nth, &side)| if nth == axis { span(run) } else { Span::whole(side) });
            parts.push(value.clone().moved(MoveKind::Slice(spans.collect()))?);
        }
        self.join(node, parts, axis)?.reshaped([&sides[..axis], &indices.sides, &sides[axis + 1..]].concat())
    }

    pub(super) fn concat(&mut self, node: &Node) -> Result<Value, String> {
        let parts = self.inputs(node)?;
        let axis = axis_of(node.int("axis", 1), parts[0].sides().len())?;
        self.join(node, parts, axis)
    }

    fn join(&mut self, node: &Node, mut parts: Vec<Value>, axis: usize) -> Result<Value, String> {
        let mut sides = parts.first().ok_or("has nothing to join")?.sides().to_vec();
        let fits = |other: &[usize]| {
            other.len() == sides.len()
                && other[..axis] == sides[..axis]
                && other[axis + 1..] == sides[axis + 1..]
        };
        if let Some(misfit) = parts.iter().find(|part| !fits(part.sides())) {
            return Err(format!("cannot join shapes {sides:?} and {:?}", misfit.sides()));
        }
        sides[axis] = parts.iter().fold(0, |total: usize, part| total.saturating_add(part.sides()[axis]));
        if parts.len() > 1 && volume(&sides).is_none() && !sides.contains(&0) {
            return Err("joins too many values".into());
        }
        if parts.len() == 1 || sides.contains(&0) {
            return Ok(parts.swap_remove(0));
        }
        if self.is_in_place
            && parts.iter().any(|part| part.len() == 0)
            && parts.iter().any(|part| part.live().is_some())
        {
            return Err("joins an empty operand".into());
        }
        parts.retain(|part| part.len() > 0);
        let constants: Option<Vec<&Constant>> = parts.iter().map(Value::constant).collect();
        if let Some(constants) = constants {
            let outer: usize = sides[..axis].iter().product();
            let values = (0..outer).flat_map(|nth| {
                constants.iter().flat_map(move |part| {
                    &part.values[nth * (part.values.len() / outer)..][..part.values.len() / outer]
                })
            });
            return Ok(Value::Constant(Constant::new(
                sides,
                values.copied().collect(),
                constants[0].is_integer,
            )));
        }
        // Zeros around one activation are padding.
        let is_zeros =
            |part: &Value| part.constant().is_some_and(|it| it.values.iter().all(|&value| value == 0.0));
        if let [only] = Vec::from_iter((0..parts.len()).filter(|&nth| !is_zeros(&parts[nth])))[..] {
            let mut amounts = vec![[0; 2]; sides.len()];
            amounts[axis] = [&parts[..only], &parts[only + 1..]]
                .map(|zeros| zeros.iter().map(|it| it.sides()[axis]).sum());
            return parts.swap_remove(only).moved(MoveKind::Pad { amounts, fill: Fill::Zeros });
        }
        // With the joined axis in front, it is the channels.
        let order: Vec<usize> =
            [axis].into_iter().chain((0..sides.len()).filter(|&other| other != axis)).collect();
        let joined: Vec<usize> = order.iter().map(|&axis| sides[axis]).collect();
        let (shape, mut operands) = (with_pixels(joined[0], &joined[1..]), Vec::new());
        for part in parts {
            let part = part.moved(MoveKind::Transpose(order.clone()))?;
            let shape = Shape { channels: part.sides()[0], ..shape };
            operands.push(match part {
                Value::Live(part) => self.settle(node.title(), &part, shape),
                Value::Constant(constant) if self.is_in_place => self.constant_node(node, &constant, shape),
                Value::Constant(_) => return Err("joins activations with a constant".into()),
            });
        }
        let result =
            if operands.len() == 1 { operands[0] } else { self.push(node.title(), Op::Concat, &operands) };
        Live::new(result, shape, joined).transposed(inverse(&order)).map(Value::Live)
    }
}

fn sorted_axes(axes: &[i64], rank: usize) -> Result<Vec<usize>, String> {
    let mut sorted = axes.iter().map(|&axis| axis_of(axis, rank)).collect::<Result<Vec<_>, _>>()?;
    sorted.sort_unstable();
    if sorted.windows(2).any(|pair| pair[0] == pair[1]) {
        Err("names an axis twice".into())
    } else {
        Ok(sorted)
    }
}
