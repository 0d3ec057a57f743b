use super::{FIXED_ONE, IntegerForm, IntegerKernel, OnCodes, Operator, Scaling, Shapes};
use crate::{
    Average, Fill, Kernel, NodePlan, Shape,
    error::Mismatch,
    onnx::{Attribute, OnnxNode, OnnxWriter, Rank, window_attributes},
};

#[derive(Debug)]
pub(crate) struct AveragePool(pub(crate) Average);

impl Operator for AveragePool {
    fn label(&self) -> String {
        "Average pool".into()
    }

    fn shape(&self, operands: &[Shape]) -> Result<Shape, Mismatch> {
        self.0.window.pooled(operands[0])
    }

    fn float(&self, Shapes { input, output }: Shapes) -> Kernel {
        Kernel::MeanFloat { window: self.0.window, counts: self.0.counts(input, output) }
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

    fn onnx_rank(&self) -> Rank {
        Rank::Planes
    }

    fn write_onnx(&self, writer: &mut dyn OnnxWriter, node: &OnnxNode) -> String {
        let Average { mut window, counted_after } = self.0;
        if window == Average::global(node.input).window {
            return writer.node("GlobalAveragePool", node.operands, vec![]);
        }
        if window.dilation != [1; 2] {
            writer.needs_opset(19);
        }
        // ONNX counts all of the padding or none, so a part that counts becomes pixels.
        let mut input = node.operands[0].to_owned();
        if let Some(after) = counted_after.filter(|&after| after != window.pad_after) {
            let amounts = [[0; 2], [window.pad_before[0], after[0]], [window.pad_before[1], after[1]]];
            input = writer.pad(&input, &amounts, Fill::Zeros);
            (window.pad_before, window.pad_after) =
                ([0; 2], [0, 1].map(|axis| window.pad_after[axis] - after[axis]));
        }
        let mut attributes = window_attributes(window);
        let counts_padding = counted_after == Some(self.0.window.pad_after);
        attributes.push(("count_include_pad", Attribute::Int(counts_padding.into())));
        writer.node("AveragePool", &[&input], attributes)
    }
}

impl OnCodes for AveragePool {
    fn lower(&self, plan: &NodePlan, Shapes { input, output }: Shapes) -> IntegerKernel {
        let counts = self.0.counts(input, output);
        // Equal counts need no rounding, because the scale divides by them.
        let whole = if counts.iter().all(|&count| count == counts[0]) { counts[0].into() } else { FIXED_ONE };
        let factors =
            counts.iter().map(|&count| (whole / f64::from(count)).round_ties_even() as i32).collect();
        IntegerKernel {
            kernel: Kernel::MeanInt { window: self.0.window, factors },
            scales: vec![plan.input_scale(0) / whole],
        }
    }
}
