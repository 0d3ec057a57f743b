use std::sync::Arc;

use super::{IntegerForm, IntegerKernel, OnSums, Operator, Scaling, Shapes};
use crate::{
    Kernel, Shape,
    error::Mismatch,
    onnx::{OnnxNode, OnnxWriter},
};

/// The lowest and highest value of all channels, or after equalization of each.
#[derive(Debug)]
pub(crate) struct Clamp(pub(crate) Vec<[f32; 2]>);

impl Operator for Clamp {
    fn label(&self) -> String {
        "Clamp".into()
    }

    fn shape(&self, operands: &[Shape]) -> Result<Shape, Mismatch> {
        let [low, high] = self.0[0];
        match low <= high {
            true => Ok(operands[0]),
            false => Err(Mismatch::new("bounds in order", format!("{low} and {high}"))),
        }
    }

    fn float(&self, _: Shapes) -> Kernel {
        Kernel::ClampFloat(self.0.clone())
    }

    fn integer(&self) -> Option<IntegerForm<'_>> {
        Some(IntegerForm::OnSums(self))
    }

    fn scaling(&self) -> Scaling<'_> {
        Scaling::Passed
    }

    fn equalized(&self, _: &[f32], result: &[f32]) -> Option<Arc<dyn Operator>> {
        let scaled = |factor: &f32| self.0[0].map(|bound| (bound / factor).clamp(f32::MIN, f32::MAX));
        Some(Arc::new(Self(result.iter().map(scaled).collect())))
    }

    fn is_non_negative(&self, operand_is: bool) -> bool {
        self.0.iter().all(|&[low, high]| low >= 0.0 || (operand_is && high >= 0.0))
    }

    fn bounds(&self) -> Option<[f32; 2]> {
        self.0.iter().copied().reduce(|a, b| [a[0].max(b[0]), a[1].min(b[1])])
    }

    fn write_onnx(&self, writer: &mut dyn OnnxWriter, node: &OnnxNode) -> String {
        if let [[low, high]] = self.0[..] {
            return writer.clip(node.operands[0], low, high);
        }
        // ONNX's Clip takes no bounds by channel.
        let [lows, highs] = [0, 1].map(|end| Vec::from_iter(self.0.iter().map(|bounds| bounds[end])));
        let (lows, highs) = (node.by_channel(writer, "min", &lows), node.by_channel(writer, "max", &highs));
        let raised = writer.node("Max", &[node.operands[0], &lows], vec![]);
        writer.node("Min", &[&raised, &highs], vec![])
    }
}

impl OnSums for Clamp {
    fn lower(&self, scales: &[f64]) -> IntegerKernel {
        let bounds = |(scale, bounds): (&f64, &[f32; 2])| {
            bounds.map(|bound| (f64::from(bound) / scale).round_ties_even() as i32)
        };
        IntegerKernel {
            kernel: Kernel::ClampInt(scales.iter().zip(self.0.iter().cycle()).map(bounds).collect()),
            scales: scales.to_vec(),
        }
    }
}
