use super::{IntegerForm, IntegerKernel, OnSums, Operator, Scaling, Shapes};
use crate::{
    Kernel, Shape,
    error::Mismatch,
    onnx::{OnnxNode, OnnxWriter},
};

#[derive(Debug)]
pub(crate) struct Relu;

impl Operator for Relu {
    fn label(&self) -> String {
        "ReLU".into()
    }

    fn shape(&self, operands: &[Shape]) -> Result<Shape, Mismatch> {
        Ok(operands[0])
    }

    fn float(&self, _: Shapes) -> Kernel {
        Kernel::Relu
    }

    fn integer(&self) -> Option<IntegerForm<'_>> {
        Some(IntegerForm::OnSums(self))
    }

    fn scaling(&self) -> Scaling<'_> {
        Scaling::Passed
    }

    fn is_non_negative(&self, _: bool) -> bool {
        true
    }

    fn bounds(&self) -> Option<[f32; 2]> {
        Some([0.0, f32::MAX])
    }

    fn write_onnx(&self, writer: &mut dyn OnnxWriter, node: &OnnxNode) -> String {
        writer.node("Relu", node.operands, vec![])
    }
}

impl OnSums for Relu {
    fn lower(&self, scales: &[f64]) -> IntegerKernel {
        IntegerKernel { kernel: Kernel::Relu, scales: scales.to_vec() }
    }
}
