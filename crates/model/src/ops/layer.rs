//! Convolutions and linear layers: the operators whose weights are quantized.

use std::sync::Arc;

use super::{IntegerForm, IntegerKernel, OnCodes, Operator, Scaling, Shapes};
use crate::{
    Conv, IntegerWeights, Kernel, NodePlan, Quantizer, Shape, Tensor, Window,
    error::Mismatch,
    onnx::{Attribute, OnnxNode, OnnxWriter, Rank, window_attributes},
};

/// A convolution, or a linear layer, which is one whose window covers its whole input.
#[derive(Clone, Debug, PartialEq)]
pub struct Layer {
    pub conv: Conv,
    pub weights: Tensor,
    pub bias: Vec<f32>,
}

impl Layer {
    /// A convolution whose bias is zero.
    pub(crate) fn convolution(
        input: Shape,
        weights: &Tensor,
        window: Window,
        groups: usize,
    ) -> Result<Self, Mismatch> {
        match *weights.shape() {
            [outputs, inputs, height, width]
                if [height, width] == window.kernel && outputs > 0 && outputs.is_multiple_of(groups) =>
            {
                match inputs.saturating_mul(groups) {
                    inputs if inputs == input.channels => Self::new(input, weights, window, groups),
                    inputs => Err(Mismatch::new(format!("{inputs}-channel input"), input)),
                }
            }
            ref other => Err(Mismatch::new(
                format!("weights for a {:?} kernel in {groups} groups", window.kernel),
                format!("{other:?}"),
            )),
        }
    }

    /// A linear layer whose bias is zero.
    pub(crate) fn linear(input: Shape, weights: &Tensor) -> Result<Self, Mismatch> {
        match *weights.shape() {
            [(1..), inputs] if inputs == input.size() => {
                Self::new(input, weights, Window::new([input.height, input.width]), 1)
            }
            [(1..), inputs] => {
                Err(Mismatch::new(format!("{inputs} inputs"), format!("{} ({input})", input.size())))
            }
            ref other => Err(Mismatch::new("a matrix of weights", format!("{other:?}"))),
        }
    }

    fn new(input: Shape, weights: &Tensor, window: Window, groups: usize) -> Result<Self, Mismatch> {
        let output = window.slid(input, weights.shape()[0])?;
        let conv = Conv { input, output, window, groups };
        Ok(Self { conv, weights: weights.clone(), bias: vec![0.0; output.channels] })
    }

    /// The layer that reads and writes each channel divided by its factor.
    pub(crate) fn scaled(&self, operand: &[f32], result: &[f32]) -> Self {
        let finite = |value: f32| value.clamp(f32::MIN, f32::MAX);
        let mut weights = self.weights.values().to_vec();
        for (channel, row) in weights.chunks_mut(self.conv.fan_in()).enumerate() {
            let factors = &operand[self.conv.input_channels(channel..channel + 1)];
            for (taps, factor) in row.chunks_mut(self.conv.window.taps()).zip(factors) {
                taps.iter_mut().for_each(|weight| *weight = finite(*weight * (factor / result[channel])));
            }
        }
        let weights = Tensor::new(self.weights.name(), self.weights.shape().to_vec(), weights);
        Self {
            conv: self.conv,
            weights: weights.expect("the values are finite, and as many as before"),
            bias: self.bias.iter().zip(result).map(|(bias, factor)| finite(bias / factor)).collect(),
        }
    }

    /// Gives it the nearest codes, if the plan quantizes it and has no codes yet. The plan's clips must be complete.
    pub fn round(&self, plan: &mut NodePlan) {
        if let (Some(quantizer), None) = (&plan.weights, plan.codes()) {
            plan.set_codes(self.nearest_codes(quantizer, plan), false);
        }
    }

    /// Gives each output channel these codes, in PyTorch's layout. One that has none here, or whose step had to be
    /// widened, gets the nearest.
    ///
    /// This returns false, and changes nothing, unless each code is on the grid and no sum can leave an i32.
    #[must_use]
    pub fn round_to<'a>(
        &self,
        plan: &mut NodePlan,
        rows: impl IntoIterator<Item = Option<&'a [i8]>>,
    ) -> bool {
        let Some(quantizer) = &plan.weights else { return false };
        let (nearest, mut codes) = (self.nearest_codes(quantizer, plan), Vec::new());
        for (channel, (own, row)) in nearest.codes.chunks(self.conv.fan_in()).zip(rows).enumerate() {
            codes.extend_from_slice(
                row.filter(|_| nearest.widened.binary_search(&channel).is_err()).unwrap_or(own),
            );
        }
        let chosen = nearest.with_codes(codes, quantizer.grid, plan.inputs[0].levels());
        chosen.map(|weights| plan.set_codes(weights, true)).is_some()
    }

    /// Each weight rounded to the nearest level of `quantizer`, and the bias as `plan` corrects it.
    pub(crate) fn nearest_codes(&self, quantizer: &Quantizer, plan: &NodePlan) -> IntegerWeights {
        IntegerWeights::nearest(self.weights.values(), &self.corrected_bias(plan), quantizer, &plan.inputs[0])
    }

    /// The kernel that computes in floats with the levels that the plan's codes stand for.
    pub(crate) fn simulated(&self, plan: &NodePlan) -> Option<Kernel> {
        let weights = plan.codes()?.levels();
        Some(Kernel::ConvFloat { conv: self.conv, weights, bias: self.corrected_bias(plan) })
    }

    fn corrected_bias(&self, plan: &NodePlan) -> Vec<f32> {
        let shifts = plan.bias_shift.iter().chain(std::iter::repeat(&0.0));
        self.bias.iter().zip(shifts).map(|(bias, shift)| bias + shift).collect()
    }
}

impl Operator for Layer {
    fn label(&self) -> String {
        let (Conv { input, groups, .. }, [height, width]) = (self.conv, self.conv.window.kernel);
        match groups {
            _ if self.weights.shape().len() == 2 => "Linear".into(),
            2.. if groups == input.channels => format!("Depthwise {height}×{width}"),
            _ => format!("Conv {height}×{width}"),
        }
    }

    fn shape(&self, _: &[Shape]) -> Result<Shape, Mismatch> {
        Ok(self.conv.output)
    }

    fn float(&self, _: Shapes) -> Kernel {
        Kernel::ConvFloat {
            conv: self.conv,
            weights: self.weights.values().to_vec(),
            bias: self.bias.clone(),
        }
    }

    fn integer(&self) -> Option<IntegerForm<'_>> {
        Some(IntegerForm::OnCodes(self))
    }

    fn scaling(&self) -> Scaling<'_> {
        Scaling::Absorbed
    }

    fn equalized(&self, operand: &[f32], result: &[f32]) -> Option<Arc<dyn Operator>> {
        Some(Arc::new(self.scaled(operand, result)))
    }

    fn is_non_negative(&self, _: bool) -> bool {
        false
    }

    fn onnx_rank(&self) -> Rank {
        if self.weights.shape().len() == 2 { Rank::Rows } else { Rank::Planes }
    }

    fn write_onnx(&self, writer: &mut dyn OnnxWriter, node: &OnnxNode) -> String {
        if node.is_flat {
            return writer.node("Gemm", node.operands, vec![("transB", Attribute::Int(1))]);
        }
        let mut attributes = window_attributes(self.conv.window);
        attributes.push(("group", Attribute::Int(self.conv.groups as i64)));
        writer.node("Conv", node.operands, attributes)
    }
}

impl OnCodes for Layer {
    fn lower(&self, plan: &NodePlan, _: Shapes) -> IntegerKernel {
        let weights = plan.codes().expect("a plan is rounded before its layers are lowered").clone();
        IntegerKernel {
            scales: weights.sum_scales(&plan.inputs[0]),
            kernel: Kernel::ConvInt { conv: self.conv, weights },
        }
    }
}
