use std::ops::RangeInclusive;

use super::{FIXED_ONE, IntegerForm, IntegerKernel, OnCodes, Operator, Scaling, Shapes};
use crate::{
    Kernel, NodePlan, Shape,
    error::Mismatch,
    onnx::{OnnxNode, OnnxWriter},
};

#[derive(Debug)]
pub(crate) struct Add;

impl Operator for Add {
    fn label(&self) -> String {
        "Add".into()
    }

    fn arity(&self) -> RangeInclusive<usize> {
        2..=2
    }

    fn shape(&self, operands: &[Shape]) -> Result<Shape, Mismatch> {
        match operands[0] == operands[1] {
            true => Ok(operands[0]),
            false => Err(Mismatch::new(format!("two operands of {}", operands[0]), operands[1])),
        }
    }

    fn float(&self, _: Shapes) -> Kernel {
        Kernel::AddFloat
    }

    fn integer(&self) -> Option<IntegerForm<'_>> {
        Some(IntegerForm::OnCodes(self))
    }

    fn scaling(&self) -> Scaling<'_> {
        Scaling::Passed
    }

    fn is_non_negative(&self, operands_are: bool) -> bool {
        operands_are
    }

    fn write_onnx(&self, writer: &mut dyn OnnxWriter, node: &OnnxNode) -> String {
        writer.node("Add", node.operands, vec![])
    }
}

impl OnCodes for Add {
    fn lower(&self, plan: &NodePlan, _: Shapes) -> IntegerKernel {
        // An operand that calibration only ever saw at zero must not coarsen the other.
        let steps = [0, 1].map(|nth| if plan.inputs[nth].is_blank() { 0.0 } else { plan.input_scale(nth) });
        let scale = Some(steps[0].max(steps[1])).filter(|&step| step > 0.0).unwrap_or(1.0) / FIXED_ONE;
        let factors = steps.map(|step| (step / scale).round_ties_even() as i32);
        IntegerKernel { kernel: Kernel::AddInt { factors }, scales: vec![scale] }
    }
}
