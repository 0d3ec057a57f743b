//! A layer's weights and bias as integers.

use clipscope_quant::{Cpu, Grid, Levels};

use crate::Quantizer;

/// The bias of an all-zero channel has this many codes.
const LONE_BIAS_CODES: f64 = (1 << 24) as f64;

/// Integers for which no input can push a sum out of i32.
#[derive(Clone, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
#[non_exhaustive]
pub struct IntegerWeights {
    /// The weights' codes, in PyTorch's layout.
    pub codes: Vec<i8>,
    pub bias: Vec<i32>,
    /// The weight step of each output channel.
    pub steps: Vec<f64>,
    /// The channels whose step had to exceed the one that their clip gives.
    pub widened: Vec<usize>,
}

impl IntegerWeights {
    /// `values` has a row for each bias.
    pub(crate) fn nearest(values: &[f32], bias: &[f32], quantizer: &Quantizer, input: &Quantizer) -> Self {
        let (grid, input_step) = (quantizer.grid, f64::from(input.step()));
        let mut weights = Self::default();
        let mut codes = vec![0; values.len() / bias.len()];
        for (channel, row) in values.chunks(codes.len()).enumerate() {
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
                    let overshoot = share_of_accumulator(reach, input.levels(), bias_code(step));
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

    /// The same steps and biases with other codes, if those are on the grid and keep every sum inside an i32.
    pub(crate) fn with_codes(&self, codes: Vec<i8>, grid: Grid, input: Levels) -> Option<Self> {
        let fits = |(row, &bias): (&[i8], &i32)| {
            let reach = row.iter().map(|code| u64::from(code.unsigned_abs())).sum();
            row.iter().all(|&code| (grid.lowest()..=grid.highest()).contains(&code.into()))
                && share_of_accumulator(reach, input, bias.into()) <= 1.0
        };
        let are_sound = codes.len() == self.codes.len()
            && codes.chunks(codes.len() / self.bias.len()).zip(&self.bias).all(fits);
        are_sound.then(|| Self { codes, ..self.clone() })
    }

    /// The real value that each code stands for.
    pub(crate) fn levels(&self) -> Vec<f32> {
        let rows = self.codes.chunks(self.codes.len() / self.steps.len()).zip(&self.steps);
        rows.flat_map(|(row, step)| row.iter().map(move |&code| (f64::from(code) * step) as f32)).collect()
    }

    /// The real value of 1 in each channel of the layer's sums.
    pub(crate) fn sum_scales(&self, input: &Quantizer) -> Vec<f64> {
        self.steps.iter().map(|step| step * f64::from(input.step())).collect()
    }
}

/// The largest sum that a channel can have, as a share of the largest i32. `reach` is the sum of its codes' magnitudes.
fn share_of_accumulator(reach: u64, input: Levels, bias: f64) -> f64 {
    (reach as f64 * f64::from(input.reach()) + bias.abs()) / f64::from(i32::MAX)
}

/// Codes are computed with an f32 step, so the recorded step is that f32, rounded up.
fn as_f32_if_finite(step: f64) -> f64 {
    Some((step as f32).next_up()).filter(|step| step.is_finite()).map_or(step, f64::from)
}
