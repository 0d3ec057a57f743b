//! Resizing, where each pixel is a blend of two rows and two columns.

use super::{IntegerForm, IntegerKernel, OnCodes, Operator, Scaling, Shapes};
use crate::{
    Blend, Kernel, NodePlan, Shape,
    error::Mismatch,
    onnx::{OnnxNode, OnnxWriter},
};

/// The blend of each row, and of each column.
#[derive(Debug)]
pub(crate) struct Resize(pub(crate) [Vec<Blend>; 2]);

impl Operator for Resize {
    fn label(&self) -> String {
        "Resize".into()
    }

    fn shape(&self, operands: &[Shape]) -> Result<Shape, Mismatch> {
        let (input, [rows, columns]) = (operands[0], &self.0);
        let lie_within = |blends: &[Blend], side: usize| {
            blends.iter().all(|it| {
                (0.0..=1.0).contains(&it.share) && it.sources.iter().all(|&at| (at as usize) < side)
            })
        };
        Some(Shape::new(input.channels, rows.len(), columns.len()))
            .filter(|output| {
                output.is_within_limits()
                    && lie_within(rows, input.height)
                    && lie_within(columns, input.width)
            })
            .ok_or_else(|| {
                Mismatch::new(format!("an image that can become {}×{}", rows.len(), columns.len()), input)
            })
    }

    fn float(&self, _: Shapes) -> Kernel {
        Kernel::Resize(self.0.clone())
    }

    fn integer(&self) -> Option<IntegerForm<'_>> {
        Some(IntegerForm::OnCodes(self))
    }

    fn scaling(&self) -> Scaling<'_> {
        Scaling::Passed
    }

    fn is_non_negative(&self, operand_is: bool) -> bool {
        operand_is
    }

    fn has_spelling(&self) -> bool {
        false
    }

    fn write_onnx(&self, _: &mut dyn OnnxWriter, _: &OnnxNode) -> String {
        unreachable!("it is copied from the model's own file")
    }
}

impl OnCodes for Resize {
    fn lower(&self, plan: &NodePlan, shapes: Shapes) -> IntegerKernel {
        IntegerKernel {
            kernel: self.float(shapes),
            scales: vec![plan.input_scale(0) / f64::from(Blend::ONE.pow(2))],
        }
    }
}
