//! Functions of each value alone.

use clipscope_model::{Activation, Shape, onnx::Attribute};
use clipscope_quant::Levels;

use super::{
    graph::{Graph, Value, pixels_of},
    schema::{Builtin, Field, NO_ACTIVATION, Type},
};
use crate::Finish;

/// The levels that LiteRT prescribes for these results.
const PROBABILITIES: Levels = Finish::Softmax.litert_levels();
const TANGENTS: Levels = Levels { lowest: -128, highest: 127, step: 1.0 / 128.0 };

impl Graph {
    /// `bounds` has those of each channel, or one pair for all. Its levels may leave nothing to do.
    pub(super) fn clamped(&mut self, mut value: Value, bounds: &[[f32; 2]], shape: Shape) -> Value {
        for (end, kind) in [Builtin::Maximum, Builtin::Minimum].into_iter().enumerate() {
            let (ends, open) = (Vec::from_iter(bounds.iter().map(|it| it[end])), [f32::MIN, f32::MAX][end]);
            if !ends
                .iter()
                .all(|&it| value.levels.map_or(it == open, |levels| levels.code(it) == levels.code(open)))
            {
                let (pixels, ends) =
                    (self.reshaped(value, &pixels_of(shape)), self.reals(value.levels, &ends));
                value = self.apply(kind, &[pixels.tensor, ends], &[], &pixels_of(shape), value.levels);
            }
        }
        value
    }

    /// A gain and a shift for each channel, in floats.
    pub(super) fn scaled(&mut self, value: Value, gains: &[f32], shifts: &[f32], shape: Shape) -> Value {
        let sides = if shape.pixels() == 1 { vec![shape.channels] } else { pixels_of(shape).to_vec() };
        let value = self.reshaped(value, &sides);
        [(Builtin::Mul, gains), (Builtin::Add, shifts)].into_iter().fold(value, |value, (kind, figures)| {
            let figures = self.reals(None, figures);
            self.apply(kind, &[value.tensor, figures], &[NO_ACTIVATION], &sides, None)
        })
    }

    /// This gives `None` unless LiteRT has an operator for the function that is as fine as these levels.
    pub(super) fn activated(&mut self, value: Value, function: Activation, levels: Levels) -> Option<Value> {
        let is_as_fine = |own: Levels| own.step < 1.1 * levels.step;
        // Beyond this, the fixed-point kernels refuse their multipliers.
        let is_in_reach = (1.0 / 64.0..64.0).contains(&(value.levels?.step / levels.step));
        let (kind, options, levels) = match (function, &function.attributes()[..]) {
            (Activation::Sigmoid(_), _) if is_as_fine(PROBABILITIES) => {
                (Builtin::Logistic, vec![], PROBABILITIES)
            }
            (Activation::Tanh(_), _) if is_as_fine(TANGENTS) => (Builtin::Tanh, vec![], TANGENTS),
            (Activation::HardSwish(_), _) if is_in_reach => (Builtin::HardSwish, vec![], levels),
            (Activation::LeakyRelu(_), &[(_, Attribute::Float(slope))]) if is_in_reach && slope > 0.0 => {
                (Builtin::LeakyRelu, vec![Field::Float(slope)], levels)
            }
            _ => return None,
        };
        Some(self.apply(kind, &[value.tensor], &options, &self.sides(value), Some(levels)))
    }

    /// Gathers each code's result from its channel's table. The tables hold sums of these scales, from the lowest code on.
    pub(super) fn looked_up(
        &mut self,
        value: Value,
        tables: &[Vec<i32>],
        scales: &[f64],
        shape: Shape,
        levels: Levels,
    ) -> Value {
        let (sides, entries) = (pixels_of(shape), tables[0].len() as i32);
        let value = self.reshaped(value, &sides);
        let starts = self
            .ints(&[tables.len()], (0..tables.len() as i32).map(|nth| nth * entries - i32::from(i8::MIN)));
        let codes = self.apply(Builtin::Cast, &[value.tensor], &[], &sides, None).tensor;
        let places = self.apply(Builtin::Add, &[codes, starts], &[NO_ACTIVATION], &sides, None).tensor;
        (self.tensors[codes].kind, self.tensors[places].kind) = (Type::Int32, Type::Int32);
        let reals = tables
            .iter()
            .zip(scales)
            .flat_map(|(table, scale)| table.iter().map(move |&sum| (f64::from(sum) * scale) as f32));
        let table = self.reals(Some(levels), &Vec::from_iter(reals));
        self.apply(Builtin::Gather, &[table, places], &[Field::Int(0)], &sides, Some(levels))
    }
}
