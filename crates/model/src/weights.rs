//! A layer's weights and bias as integers.

use clipscope_quant::{Cpu, Grid};

use crate::{Layer, Quantizer};

/// The bias of an all-zero channel has this many codes.
const LONE_BIAS_CODES: f64 = (1 << 24) as f64;

/// Integers for which no input can push a sum out of i32.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct IntegerWeights {
    /// In PyTorch's layout.
    pub codes: Vec<i8>,
    pub bias: Vec<i32>,
    /// The weight step of each output channel.
    pub steps: Vec<f64>,
    /// Channels whose step had to exceed the one that their clip gives.
    pub widened: Vec<usize>,
}

impl IntegerWeights {
    pub(crate) fn new(layer: &Layer, quantizer: &Quantizer, input: Grid, input_step: f32) -> Self {
        let (grid, input_step) = (quantizer.grid, f64::from(input_step));
        let largest_input = f64::from(input.highest().max(-input.lowest()));
        let mut weights = Self::default();
        let mut codes = vec![0; layer.conv.fan_in()];
        for (channel, row) in layer.weights.values().chunks(codes.len()).enumerate() {
            let clip = quantizer.clips[channel % quantizer.clips.len()];
            let bias = f64::from(layer.bias[channel]);
            let bias_code = |step: f64| (bias / (input_step * step)).round_ties_even();
            let mut step = f64::from(grid.step(clip));
            if clip == 0.0 {
                codes.fill(0);
                if bias != 0.0 {
                    step = bias.abs() / (input_step * LONE_BIAS_CODES);
                }
            } else {
                loop {
                    Cpu::Simd.quantize(row, grid, step as f32, &mut codes);
                    let reach: u64 = codes.iter().map(|code| u64::from(code.unsigned_abs())).sum();
                    let overshoot =
                        (reach as f64 * largest_input + bias_code(step).abs()) / f64::from(i32::MAX);
                    if overshoot <= 1.0 {
                        break;
                    }
                    step = as_f32_if_finite(step * overshoot.max(1.001));
                    if weights.widened.last() != Some(&channel) {
                        weights.widened.push(channel);
                    }
                }
            }
            weights.codes.extend(codes.iter().map(|&code| code as i8));
            weights.bias.push(bias_code(step) as i32);
            weights.steps.push(step);
        }
        weights
    }
}

/// Codes are computed with an f32 step, so the recorded step is that f32, rounded up.
fn as_f32_if_finite(step: f64) -> f64 {
    Some((step as f32).next_up()).filter(|step| step.is_finite()).map_or(step, f64::from)
}

/// Each weight moved to its level, still as a float.
pub(crate) fn rounded(layer: &Layer, quantizer: &Quantizer) -> Vec<f32> {
    let values = layer.weights.values();
    let rows = values.chunks(values.len() / quantizer.clips.len()).zip(&quantizer.clips);
    rows.flat_map(|(row, &clip)| {
        let step = quantizer.grid.step(clip);
        row.iter().map(
            move |&weight| if clip > 0.0 { quantizer.grid.code(weight, step) as f32 * step } else { 0.0 },
        )
    })
    .collect()
}
