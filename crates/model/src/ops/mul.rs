use std::ops::RangeInclusive;

use super::{IntegerForm, IntegerKernel, OnCodes, Operator, Scaling, Shapes};
use crate::{
    Kernel, NodePlan, Shape,
    error::Mismatch,
    onnx::{OnnxNode, OnnxWriter},
};

/// The second operand may have one pixel, as the gate of a squeeze-excite block does.
#[derive(Debug)]
pub(crate) struct Mul;

impl Operator for Mul {
    fn label(&self) -> String {
        "Multiply".into()
    }

    fn arity(&self) -> RangeInclusive<usize> {
        2..=2
    }

    fn shape(&self, operands: &[Shape]) -> Result<Shape, Mismatch> {
        let (first, second) = (operands[0], operands[1]);
        match second == first || second == Shape::new(first.channels, 1, 1) {
            true => Ok(first),
            false => Err(Mismatch::new(format!("two operands of {first}"), second)),
        }
    }

    fn float(&self, _: Shapes) -> Kernel {
        Kernel::MulFloat
    }

    fn integer(&self) -> Option<IntegerForm<'_>> {
        Some(IntegerForm::OnCodes(self))
    }

    fn scaling(&self) -> Scaling<'_> {
        Scaling::Gated
    }

    fn is_non_negative(&self, operands_are: bool) -> bool {
        operands_are
    }

    fn write_onnx(&self, writer: &mut dyn OnnxWriter, node: &OnnxNode) -> String {
        writer.node("Mul", node.operands, vec![])
    }
}

impl OnCodes for Mul {
    fn lower(&self, plan: &NodePlan, _: Shapes) -> IntegerKernel {
        IntegerKernel { kernel: Kernel::MulInt, scales: vec![plan.input_scale(0) * plan.input_scale(1)] }
    }
}
