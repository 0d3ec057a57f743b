use std::sync::Arc;

use super::{IntegerForm, IntegerKernel, Layer, OnCodes, Operator, Scaling, Shapes};
use crate::{
    Conv, Kernel, ModelError, NodePlan, Quantizer, Shape, Tensor, Window,
    error::Mismatch,
    onnx::{OnnxNode, OnnxWriter},
};

/// A scale and a shift for each channel, with no layer to fold into. It runs as a depthwise convolution of one tap.
#[derive(Debug)]
pub(crate) struct Affine(pub(crate) Layer);

impl Affine {
    pub(crate) fn identity(name: &str, shape: Shape) -> Result<Self, ModelError> {
        let conv = Conv { input: shape, output: shape, window: Window::new([1, 1]), groups: shape.channels };
        let weights = Tensor::new(name, vec![shape.channels, 1, 1, 1], vec![1.0; shape.channels])?;
        Ok(Self(Layer { conv, weights, bias: vec![0.0; shape.channels] }))
    }
}

impl Operator for Affine {
    fn label(&self) -> String {
        "Scale and shift".into()
    }

    fn shape(&self, operands: &[Shape]) -> Result<Shape, Mismatch> {
        Ok(operands[0])
    }

    fn float(&self, shapes: Shapes) -> Kernel {
        self.0.float(shapes)
    }

    fn integer(&self) -> Option<IntegerForm<'_>> {
        Some(IntegerForm::OnCodes(self))
    }

    fn scaling(&self) -> Scaling<'_> {
        Scaling::Absorbed
    }

    fn equalized(&self, operand: &[f32], result: &[f32]) -> Option<Arc<dyn Operator>> {
        Some(Arc::new(Self(self.0.scaled(operand, result))))
    }

    fn is_non_negative(&self, _: bool) -> bool {
        false
    }

    fn write_onnx(&self, writer: &mut dyn OnnxWriter, node: &OnnxNode) -> String {
        let scale = node.by_channel(writer, "weight", self.0.weights.values());
        let shift = node.by_channel(writer, "bias", &self.0.bias);
        let scaled = writer.node("Mul", &[node.operands[0], &scale], vec![]);
        writer.node("Add", &[&scaled, &shift], vec![])
    }
}

impl OnCodes for Affine {
    fn lower(&self, plan: &NodePlan, _: Shapes) -> IntegerKernel {
        let weights = self.0.nearest_codes(&Quantizer::exact(self.0.weights.values()), plan);
        IntegerKernel {
            scales: weights.sum_scales(&plan.inputs[0]),
            kernel: Kernel::ConvInt { conv: self.0.conv, weights: weights.into() },
        }
    }
}
