//! A LiteRT graph, operator by operator.

use clipscope_model::Shape;
use clipscope_quant::Levels;

use super::schema::{Builtin, Field, Operator, Quantization, Tensor, Type};

/// A tensor that depends on the sample. It holds floats if it has no levels.
#[derive(Clone, Copy)]
pub(super) struct Value {
    pub(super) tensor: usize,
    pub(super) levels: Option<Levels>,
}

/// Each method returns what it adds. Sides leave out the batch.
#[derive(Default)]
pub(super) struct Graph {
    pub(super) tensors: Vec<Tensor>,
    pub(super) operators: Vec<Operator>,
    /// What new names begin with.
    pub(super) scope: String,
}

/// The sides of a shape with its channels last.
pub(super) fn pixels_of(shape: Shape) -> [usize; 3] {
    [shape.height, shape.width, shape.channels]
}

fn zero_point(levels: Levels) -> i32 {
    levels.zero_point() + i32::from(i8::MIN)
}

fn quantization(levels: Option<Levels>) -> (Type, Quantization) {
    let of =
        |levels: Levels| Quantization { scales: vec![levels.step], zero_point: zero_point(levels), axis: 0 };
    levels.map_or((Type::Float32, Quantization::default()), |levels| (Type::Int8, of(levels)))
}

impl Graph {
    pub(super) fn constant(
        &mut self,
        sides: &[usize],
        kind: Type,
        quantization: Quantization,
        bytes: Vec<u8>,
    ) -> usize {
        let name = format!("{}:{}", self.scope, self.tensors.len());
        self.tensors.push(Tensor { name, sides: sides.to_vec(), kind, quantization, bytes });
        self.tensors.len() - 1
    }

    pub(super) fn ints(&mut self, sides: &[usize], values: impl IntoIterator<Item = i32>) -> usize {
        self.constant(
            sides,
            Type::Int32,
            Quantization::default(),
            values.into_iter().flat_map(i32::to_le_bytes).collect(),
        )
    }

    /// A list of constants at these levels.
    pub(super) fn reals(&mut self, levels: Option<Levels>, values: &[f32]) -> usize {
        let bytes = match levels {
            Some(levels) => {
                values.iter().map(|&value| (levels.code(value) + zero_point(levels)) as u8).collect()
            }
            None => values.iter().flat_map(|value| value.to_le_bytes()).collect(),
        };
        let (kind, quantization) = quantization(levels);
        self.constant(&[values.len()], kind, quantization, bytes)
    }

    pub(super) fn value(&mut self, sides: &[usize], levels: Option<Levels>) -> Value {
        let (kind, quantization) = quantization(levels);
        Value { tensor: self.constant(&[&[1], sides].concat(), kind, quantization, Vec::new()), levels }
    }

    pub(super) fn apply(
        &mut self,
        kind: Builtin,
        inputs: &[usize],
        options: &[Field],
        sides: &[usize],
        levels: Option<Levels>,
    ) -> Value {
        let result = self.value(sides, levels);
        self.operators.push(Operator {
            kind,
            inputs: inputs.to_vec(),
            output: result.tensor,
            options: options.to_vec(),
        });
        result
    }

    pub(super) fn sides(&self, value: Value) -> Vec<usize> {
        self.tensors[value.tensor].sides[1..].to_vec()
    }

    pub(super) fn reshaped(&mut self, value: Value, sides: &[usize]) -> Value {
        if self.sides(value) == sides {
            return value;
        }
        let shape =
            self.ints(&[sides.len() + 1], [-1].into_iter().chain(sides.iter().map(|&side| side as i32)));
        self.apply(Builtin::Reshape, &[value.tensor, shape], &[], sides, value.levels)
    }

    /// The value at these levels, or as it is if there are none.
    pub(super) fn rounded(&mut self, value: Value, levels: Option<Levels>) -> Value {
        match levels.is_none() || levels == value.levels {
            true => value,
            false => self.apply(Builtin::Quantize, &[value.tensor], &[], &self.sides(value), levels),
        }
    }

    /// `amounts` has those before and after, for each side.
    pub(super) fn padded(&mut self, value: Value, amounts: &[[usize; 2]], fill: f32) -> Value {
        if amounts.iter().all(|&pair| pair == [0; 2]) {
            return value;
        }
        let sides = Vec::from_iter(
            self.sides(value).iter().zip(amounts).map(|(side, pair)| side + pair[0] + pair[1]),
        );
        let all = [0, 0].into_iter().chain(amounts.as_flattened().iter().map(|&amount| amount as i32));
        let pads = self.ints(&[amounts.len() + 1, 2], all);
        if value.levels.map_or(fill == 0.0, |levels| levels.code(fill) == 0) {
            return self.apply(Builtin::Pad, &[value.tensor, pads], &[], &sides, value.levels);
        }
        let fill = self.reals(value.levels, &[fill]);
        self.apply(Builtin::PadWith, &[value.tensor, pads, fill], &[], &sides, value.levels)
    }

    /// The first of LiteRT's rules for integer operators that it breaks, with the tensor that does.
    pub(super) fn broken_rule(&self) -> Option<(&str, &'static str)> {
        self.operators.iter().find_map(|operator| {
            let result = &self.tensors[operator.output];
            let mut operands = operator.inputs.iter().map(|&input| &self.tensors[input]);
            let is_layer =
                matches!(operator.kind, Builtin::Conv | Builtin::DepthwiseConv | Builtin::FullyConnected);
            let rule = if !result.quantization.scales.iter().all(|scale| scale.is_normal()) {
                "every step is a normal float"
            } else if operator.kind.shares_levels()
                && operands.any(|it| it.kind == Type::Int8 && it.quantization != result.quantization)
            {
                "pools and moves keep their operand's step and zero point"
            } else if is_layer
                && operands
                    .nth(1)
                    .is_some_and(|it| it.kind == Type::Int8 && it.bytes.contains(&(i8::MIN as u8)))
            {
                "no weight is −128"
            } else {
                return None;
            };
            Some((result.name.as_str(), rule))
        })
    }
}
