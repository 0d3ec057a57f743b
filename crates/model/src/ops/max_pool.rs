use super::{IntegerForm, IntegerKernel, OnSums, Operator, Scaling, Shapes};
use crate::{
    Kernel, Shape, Window,
    error::Mismatch,
    onnx::{OnnxNode, OnnxWriter, Rank, window_attributes},
};

#[derive(Debug)]
pub(crate) struct MaxPool(pub(crate) Window);

impl Operator for MaxPool {
    fn label(&self) -> String {
        "Max pool".into()
    }

    fn shape(&self, operands: &[Shape]) -> Result<Shape, Mismatch> {
        self.0.pooled(operands[0])
    }

    fn float(&self, _: Shapes) -> Kernel {
        Kernel::MaxPool(self.0)
    }

    fn integer(&self) -> Option<IntegerForm<'_>> {
        Some(IntegerForm::OnSums(self))
    }

    fn scaling(&self) -> Scaling<'_> {
        Scaling::Passed
    }

    fn is_non_negative(&self, operand_is: bool) -> bool {
        operand_is
    }

    fn onnx_rank(&self) -> Rank {
        Rank::Planes
    }

    fn write_onnx(&self, writer: &mut dyn OnnxWriter, node: &OnnxNode) -> String {
        writer.node("MaxPool", node.operands, window_attributes(self.0))
    }
}

impl OnSums for MaxPool {
    fn lower(&self, scales: &[f64]) -> IntegerKernel {
        IntegerKernel { kernel: Kernel::MaxPool(self.0), scales: scales.to_vec() }
    }
}
