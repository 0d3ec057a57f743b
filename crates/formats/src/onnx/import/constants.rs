//! The operators that only shapes and weights pass through.

use clipscope_model::volume;

use super::{
    Importer,
    value::{Constant, Live, Value, common_sides},
};
use crate::{
    limits,
    onnx::{
        initializer::element,
        proto::{Node, data_type},
    },
};

impl Importer<'_> {
    pub(super) fn fold_constant(&mut self, node: &Node) -> Result<Constant, String> {
        Ok(match node.op_type.as_str() {
            "Constant" => self.literal(node)?,
            "Shape" => {
                let sides = self.input(node, 0)?.sides().to_vec();
                let rank = sides.len() as i64;
                let [start, end] = [node.int("start", 0), node.int("end", rank)]
                    .map(|at| (if at < 0 { at + rank } else { at }).clamp(0, rank) as usize);
                let sides = &sides[start.min(end)..end];
                Constant::new(vec![sides.len()], sides.iter().map(|&side| side as f64).collect(), true)
            }
            "Size" => Constant::new(Vec::new(), vec![self.input(node, 0)?.len() as f64], true),
            "ConstantOfShape" => {
                let sides = sizes(&self.constant(node, 0)?.ints())?;
                let filler = if node.attribute("value").is_some() {
                    self.literal(node)?
                } else {
                    Constant::scalar(0.0)
                };
                let len =
                    if sides.contains(&0) { 0 } else { volume(&sides).ok_or("asks for too many values")? };
                Constant::new(
                    sides,
                    vec![filler.values.first().copied().unwrap_or(0.0); len],
                    filler.is_integer,
                )
            }
            "Floor" => self.constant(node, 0)?.map(f64::floor),
            "Ceil" => self.constant(node, 0)?.map(f64::ceil),
            "Sqrt" => self.constant(node, 0)?.map(f64::sqrt),
            "Reciprocal" => self.constant(node, 0)?.map(f64::recip),
            "ReduceProd" => match self.constant(node, 0)? {
                list if list.sides.len() == 1 => Constant::new(
                    vec![1; usize::from(node.int("keepdims", 1) != 0)],
                    vec![list.values.iter().product()],
                    list.is_integer,
                ),
                _ => return Err("reduces more than a shape".into()),
            },
            "Equal" => Constant {
                is_integer: true,
                ..combine(&self.constant(node, 0)?, &self.constant(node, 1)?, |a, b| f64::from(a == b))?
            },
            "Mod" if node.int("fmod", 0) == 0 => {
                combine(&self.constant(node, 0)?, &self.constant(node, 1)?, |a, b| a - b * (a / b).floor())?
            }
            "Mod" => combine(&self.constant(node, 0)?, &self.constant(node, 1)?, |a, b| a % b)?,
            "Where" => {
                let (condition, chosen, other) =
                    (self.constant(node, 0)?, self.constant(node, 1)?, self.constant(node, 2)?);
                let if_true =
                    combine(&chosen, &condition, |value, holds| if holds == 0.0 { 0.0 } else { value })?;
                let if_false =
                    combine(&other, &condition, |value, holds| if holds == 0.0 { value } else { 0.0 })?;
                combine(&if_true, &if_false, |a, b| a + b)?
            }
            _ => return Err("is not supported".into()),
        })
    }

    fn literal(&mut self, node: &Node) -> Result<Constant, String> {
        let attribute = node.attribute.first().ok_or("has no value")?;
        let list = |values: Vec<f64>, is_integer| Constant::new(vec![values.len()], values, is_integer);
        Ok(match (attribute.name.as_str(), &attribute.tensor) {
            ("value", Some(tensor)) => self.decode(tensor)?,
            ("value_float", _) => Constant::scalar(node.float("value_float", 0.0).into()),
            ("value_int", _) => Constant::new(Vec::new(), vec![node.int("value_int", 0) as f64], true),
            ("value_floats", _) => list(attribute.floats.iter().map(|&value| value.into()).collect(), false),
            ("value_ints", _) => list(attribute.ints.iter().map(|&value| value as f64).collect(), true),
            _ => return Err("holds no dense tensor of numbers".into()),
        })
    }

    /// Activations are f32 whatever width the file gives them.
    pub(super) fn cast(&mut self, node: &Node) -> Result<Value, String> {
        let to_float = match node.op_type.as_str() {
            "Cast" => {
                element(node.int("to", 0) as i32).ok_or("casts to a type that is not supported")?.is_float()
            }
            _ => !self.input(node, 1)?.is_integer(),
        };
        match self.input(node, 0)? {
            Value::Constant(constant) if to_float => {
                Ok(Value::Constant(Constant { is_integer: false, ..constant }))
            }
            Value::Constant(constant) => {
                let to_bool = node.int("to", 0) == i64::from(data_type::BOOL);
                let whole =
                    constant.map(|value| if to_bool { f64::from(value != 0.0) } else { value.trunc() });
                Ok(Value::Constant(Constant { is_integer: true, ..whole }))
            }
            Value::Live(live) if to_float => Ok(Value::Live(Live { is_integer: false, ..live })),
            _ => Err("rounds activations to integers".into()),
        }
    }
}

pub(super) fn combine(
    first: &Constant,
    second: &Constant,
    with: impl Fn(f64, f64) -> f64,
) -> Result<Constant, String> {
    let sides = common_sides(&first.sides, &second.sides)?;
    if sides.contains(&0) {
        return Ok(Constant::new(sides, Vec::new(), first.is_integer));
    }
    let (a, b) = (first.broadcast(&sides)?, second.broadcast(&sides)?);
    let values = a
        .values
        .iter()
        .zip(b.values.iter())
        .map(|(&a, &b)| if first.is_integer { with(a, b).trunc() } else { with(a, b) });
    Ok(Constant::new(sides, values.collect(), first.is_integer))
}

/// Sides, strides and the like, each small enough to add to another.
pub(super) fn sizes(ints: &[i64]) -> Result<Vec<usize>, String> {
    let sizes: Option<Vec<usize>> =
        ints.iter().map(|&int| usize::try_from(int).ok().filter(|&size| size <= 1 << 28)).collect();
    let fits = |sizes: &Vec<usize>| sizes.len() <= limits::AXES && limits::count(sizes).is_some();
    sizes.filter(fits).ok_or_else(|| {
        format!("has sizes that are negative or too large, from {:?}", &ints[..ints.len().min(limits::AXES)])
    })
}
