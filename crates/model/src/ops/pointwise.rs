//! An [`Activation`] as an operator. Floats follow its formula, and integers look each code up in a table.

use super::{FIXED_ONE, IntegerForm, IntegerKernel, OnCodes, Operator, Shapes};
use crate::{
    Activation, Kernel, NodePlan, Quantizer, Shape,
    error::Mismatch,
    onnx::{OnnxNode, OnnxWriter},
};

/// Each figure needs a table, and this many tables still fit one GPU binding.
const MOST_FIGURES: usize = 1 << 16;

#[derive(Debug)]
pub(crate) struct Pointwise {
    function: Activation,
    /// A figure for each channel, or a single one that serves all.
    figures: Vec<f32>,
}

impl Pointwise {
    pub(crate) fn new(function: Activation, mut figures: Vec<f32>) -> Self {
        if figures.iter().all(|&figure| figure == figures[0]) {
            figures.truncate(1);
        }
        Self { function, figures }
    }

    /// The sum for each code, and the scale of those sums.
    fn table(&self, figure: f32, operand: &Quantizer) -> (Vec<i32>, f64) {
        let finite = |value: f32| value.clamp(f32::MIN, f32::MAX);
        let at =
            |code: i32| f64::from(finite(self.function.at(finite(code as f32 * operand.step()), figure)));
        let values: Vec<f64> = (Kernel::FIRST_CODE..=operand.grid.highest()).map(at).collect();
        let largest = values.iter().fold(0.0, |largest: f64, value| largest.max(value.abs()));
        let scale = if largest > 0.0 { largest } else { 1.0 } / FIXED_ONE;
        (values.iter().map(|value| (value / scale).round_ties_even() as i32).collect(), scale)
    }
}

impl Operator for Pointwise {
    fn shape(&self, operands: &[Shape]) -> Result<Shape, Mismatch> {
        if self.figures.len() > MOST_FIGURES {
            return Err(Mismatch::new(format!("at most {MOST_FIGURES} slopes"), self.figures.len()));
        }
        match self.function.is_finite() {
            true => Ok(operands[0]),
            false => Err(Mismatch::new("finite attributes", format!("{:?}", self.function.attributes()))),
        }
    }

    fn float(&self, _: Shapes) -> Kernel {
        Kernel::ActivationFloat { function: self.function, figures: self.figures.clone() }
    }

    fn integer(&self) -> Option<IntegerForm<'_>> {
        Some(IntegerForm::OnCodes(self))
    }

    fn is_non_negative(&self, operand_is: bool) -> bool {
        self.function.is_non_negative(operand_is)
    }

    fn table_entries(&self) -> usize {
        self.figures.len() * (Kernel::FIRST_CODE..=u8::MAX.into()).count()
    }

    fn write_onnx(&self, writer: &mut dyn OnnxWriter, node: &OnnxNode) -> String {
        let sides = if self.figures.len() > 1 { node.channel_sides() } else { vec![1] };
        let figures = self.function.takes_figures().then(|| writer.floats("slope", &sides, &self.figures));
        let operands: Vec<&str> = [node.operands[0]].into_iter().chain(figures.as_deref()).collect();
        writer.needs_opset(self.function.opset());
        writer.node(self.function.onnx_name(), &operands, self.function.attributes())
    }
}

impl OnCodes for Pointwise {
    fn lower(&self, plan: &NodePlan, _: Shapes) -> IntegerKernel {
        let (tables, scales) = self.figures.iter().map(|&figure| self.table(figure, &plan.inputs[0])).unzip();
        IntegerKernel { kernel: Kernel::Lookup(tables), scales }
    }
}
