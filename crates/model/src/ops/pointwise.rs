//! An [`Activation`] as an operator. Floats follow its formula, and integers look each code up in a table.

use std::sync::Arc;

use clipscope_quant::Levels;

use super::{FIXED_ONE, IntegerForm, IntegerKernel, OnCodes, Operator, Scaling, Shapes};
use crate::{
    Activation, Kernel, NodePlan, Shape,
    error::Mismatch,
    onnx::{OnnxNode, OnnxWriter},
};

/// Each figure needs a table, and this many tables still fit one GPU binding.
pub(crate) const MOST_FIGURES: usize = 1 << 16;

#[derive(Clone, Debug)]
pub(crate) struct Pointwise {
    function: Activation,
    /// A figure for each channel, or a single one that serves all.
    figures: Vec<f32>,
    /// What equalization multiplies the operand and the result by, likewise.
    gains: Vec<[f32; 2]>,
}

impl Pointwise {
    pub(crate) fn new(function: Activation, mut figures: Vec<f32>) -> Self {
        if figures.iter().all(|&figure| figure == figures[0]) {
            figures.truncate(1);
        }
        Self { function, figures, gains: vec![[1.0; 2]] }
    }

    pub(crate) fn with_gains(self, gains: Vec<[f32; 2]>) -> Self {
        Self { gains, ..self }
    }

    /// The sum for each code of one channel, and the scale of those sums.
    fn table(&self, channel: usize, levels: Levels) -> (Vec<i32>, f64) {
        let (figure, [before, after]) =
            (self.figures[channel % self.figures.len()], self.gains[channel % self.gains.len()]);
        let finite = |value: f32| value.clamp(f32::MIN, f32::MAX);
        let at = |code: i32| {
            f64::from(finite(self.function.at(finite(code as f32 * levels.step * before), figure) * after))
        };
        // The scale is part of the sums that every release gives, and those span at least a signed byte's codes.
        let first = levels.lowest.min(i8::MIN.into());
        let values: Vec<f64> = (first..=levels.highest).map(at).collect();
        let largest = values.iter().fold(0.0, |largest: f64, value| largest.max(value.abs()));
        let scale = if largest > 0.0 { largest } else { 1.0 } / FIXED_ONE;
        let used = &values[(levels.lowest - first) as usize..];
        (used.iter().map(|value| (value / scale).round_ties_even() as i32).collect(), scale)
    }

    fn tables(&self) -> usize {
        self.figures.len().max(self.gains.len())
    }

    /// Multiplies a value by the gains before or after the function, unless they are all 1.
    fn write_gains(&self, writer: &mut dyn OnnxWriter, node: &OnnxNode, value: &str, end: usize) -> String {
        let gains: Vec<f32> = self.gains.iter().map(|gains| gains[end]).collect();
        if gains.iter().all(|&gain| gain == 1.0) {
            return value.to_owned();
        }
        let gains = node.by_channel(writer, "gain", &gains);
        writer.node("Mul", &[value, &gains], vec![])
    }
}

impl Operator for Pointwise {
    fn label(&self) -> String {
        self.function.onnx_name().into()
    }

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
        Kernel::ActivationFloat {
            function: self.function,
            figures: self.figures.clone(),
            gains: self.gains.clone(),
        }
    }

    fn integer(&self) -> Option<IntegerForm<'_>> {
        Some(IntegerForm::OnCodes(self))
    }

    fn scaling(&self) -> Scaling<'_> {
        match self.function.is_homogeneous() {
            true => Scaling::Passed,
            false => Scaling::Multiplied,
        }
    }

    fn equalized(&self, operand: &[f32], result: &[f32]) -> Option<Arc<dyn Operator>> {
        let gains = operand.iter().zip(result).map(|(&operand, result)| [operand, result.recip()]).collect();
        (!self.function.is_homogeneous()).then(|| Arc::new(self.clone().with_gains(gains)) as _)
    }

    fn activation(&self) -> Option<Activation> {
        Some(self.function)
    }

    fn is_non_negative(&self, operand_is: bool) -> bool {
        self.function.is_non_negative(operand_is)
    }

    fn table_entries(&self) -> usize {
        self.tables() << u8::BITS
    }

    fn write_onnx(&self, writer: &mut dyn OnnxWriter, node: &OnnxNode) -> String {
        let figures = self.function.takes_figures().then(|| node.by_channel(writer, "slope", &self.figures));
        let operand = self.write_gains(writer, node, node.operands[0], 0);
        let operands: Vec<&str> = [operand.as_str()].into_iter().chain(figures.as_deref()).collect();
        writer.needs_opset(self.function.opset());
        let result = writer.node(self.function.onnx_name(), &operands, self.function.attributes());
        self.write_gains(writer, node, &result, 1)
    }
}

impl OnCodes for Pointwise {
    fn lower(&self, plan: &NodePlan, _: Shapes) -> IntegerKernel {
        let (tables, scales) =
            (0..self.tables()).map(|channel| self.table(channel, plan.inputs[0].levels())).unzip();
        IntegerKernel { kernel: Kernel::Lookup(tables), scales }
    }
}
