use super::{IntegerForm, IntegerKernel, OnSums, Operator, Shapes};
use crate::{
    Kernel, Shape,
    error::Mismatch,
    onnx::{OnnxNode, OnnxWriter},
};

#[derive(Debug)]
pub(crate) struct Clamp {
    pub(crate) low: f32,
    pub(crate) high: f32,
}

impl Operator for Clamp {
    fn shape(&self, operands: &[Shape]) -> Result<Shape, Mismatch> {
        match self.low <= self.high {
            true => Ok(operands[0]),
            false => Err(Mismatch::new("bounds in order", format!("{} and {}", self.low, self.high))),
        }
    }

    fn float(&self, _: Shapes) -> Kernel {
        Kernel::ClampFloat([self.low, self.high])
    }

    fn integer(&self) -> Option<IntegerForm<'_>> {
        Some(IntegerForm::OnSums(self))
    }

    fn is_non_negative(&self, operand_is: bool) -> bool {
        self.low >= 0.0 || (operand_is && self.high >= 0.0)
    }

    fn bounds(&self) -> Option<[f32; 2]> {
        Some([self.low, self.high])
    }

    fn write_onnx(&self, writer: &mut dyn OnnxWriter, node: &OnnxNode) -> String {
        writer.clip(node.operands[0], self.low, self.high)
    }
}

impl OnSums for Clamp {
    fn lower(&self, scales: &[f64]) -> IntegerKernel {
        let bounds = |scale: &f64| {
            [self.low, self.high].map(|bound| (f64::from(bound) / scale).round_ties_even() as i32)
        };
        IntegerKernel {
            kernel: Kernel::ClampInt(scales.iter().map(bounds).collect()),
            scales: scales.to_vec(),
        }
    }
}
