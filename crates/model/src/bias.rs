//! Bias correction.

use crate::{Conv, Layer, Quantizer};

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
    let (levels, fan_in) = (nearest_levels(layer, quantizer), layer.conv.fan_in());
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

/// The codes themselves cannot be had yet, because they depend on the corrected bias.
fn nearest_levels(layer: &Layer, quantizer: &Quantizer) -> Vec<f32> {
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
