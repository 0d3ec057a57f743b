//! A layer's weights and bias as integers.

use clipscope_quant::Cpu;

use crate::{Conv, Layer, Quantizer};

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
    pub(crate) fn new(layer: &Layer, bias: &[f32], quantizer: &Quantizer, input: &Quantizer) -> Self {
        let (grid, input_step) = (quantizer.grid, f64::from(input.step()));
        let largest_input = f64::from(input.grid.highest().max(-input.grid.lowest()));
        let mut weights = Self::default();
        let mut codes = vec![0; layer.conv.fan_in()];
        for (channel, row) in layer.weights.values().chunks(codes.len()).enumerate() {
            let clip = quantizer.clips[channel % quantizer.clips.len()];
            let bias = f64::from(bias[channel]);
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

/// What to add to each bias, so that rounding the weights does not move the mean output.
/// `mean_input` is one sample: the mean of the layer's inputs.
pub fn bias_shift(layer: &Layer, quantizer: &Quantizer, mean_input: &[f64]) -> Vec<f32> {
    let Conv { input, output, window, .. } = layer.conv;
    // A convolution is linear, so its mean output needs only the mean value under each tap.
    let mut under_taps = vec![0.0; input.channels * window.taps()];
    for pixel in 0..output.pixels() {
        window.visit(input, pixel / output.width, pixel % output.width, |tap, source| {
            let values = &mean_input[source * input.channels..][..input.channels];
            under_taps[tap..]
                .iter_mut()
                .step_by(window.taps())
                .zip(values)
                .for_each(|(total, value)| *total += value);
        });
    }
    let (levels, fan_in) = (rounded(layer, quantizer), layer.conv.fan_in());
    let rows = layer.weights.values().chunks(fan_in).zip(levels.chunks(fan_in)).enumerate();
    rows.map(|(channel, (row, levels))| {
        let totals = &under_taps[layer.conv.input_channels(channel..channel + 1).start * window.taps()..];
        let errors = row
            .iter()
            .zip(levels)
            .zip(totals)
            .map(|((weight, level), total)| f64::from(weight - level) * total);
        (errors.sum::<f64>() / output.pixels() as f64) as f32
    })
    .collect()
}
