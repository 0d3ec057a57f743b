use std::ops::RangeInclusive;

use super::{IntegerForm, IntegerKernel, OnCodes, Operator, Scaling, Shapes};
use crate::{
    Kernel, NodePlan, Shape,
    error::Mismatch,
    onnx::{Attribute, OnnxNode, OnnxWriter},
};

/// Joins the channels of its operands.
#[derive(Debug)]
pub(crate) struct Concat {
    /// The number of channels of each operand.
    pub(crate) widths: Vec<usize>,
}

impl Operator for Concat {
    fn label(&self) -> String {
        "Concat".into()
    }

    fn arity(&self) -> RangeInclusive<usize> {
        2..=usize::MAX
    }

    fn shape(&self, operands: &[Shape]) -> Result<Shape, Mismatch> {
        let first = operands[0];
        operands[1..].iter().try_fold(first, |joined, next| {
            let joined = Shape { channels: joined.channels + next.channels, ..joined };
            match (next.height, next.width) == (first.height, first.width) && joined.is_within_limits() {
                true => Ok(joined),
                false => Err(Mismatch::new(format!("operands that can join {first}"), next)),
            }
        })
    }

    fn float(&self, _: Shapes) -> Kernel {
        Kernel::Concat
    }

    fn integer(&self) -> Option<IntegerForm<'_>> {
        Some(IntegerForm::OnCodes(self))
    }

    fn scaling(&self) -> Scaling<'_> {
        Scaling::Joined
    }

    fn is_non_negative(&self, operands_are: bool) -> bool {
        operands_are
    }

    fn write_onnx(&self, writer: &mut dyn OnnxWriter, node: &OnnxNode) -> String {
        writer.node("Concat", node.operands, vec![("axis", Attribute::Int(1))])
    }
}

impl OnCodes for Concat {
    /// Each code becomes a sum that keeps its own scale, so nothing is rounded.
    fn lower(&self, plan: &NodePlan, _: Shapes) -> IntegerKernel {
        let of_operand = |(nth, &width): (usize, &usize)| std::iter::repeat_n(plan.input_scale(nth), width);
        IntegerKernel {
            kernel: Kernel::Concat,
            scales: self.widths.iter().enumerate().flat_map(of_operand).collect(),
        }
    }
}
