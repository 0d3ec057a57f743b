//! The figures that a probed step records.

use clipscope_experiment::Probe;

use crate::{
    TrainError,
    clips::NodeClips,
    kernels::{Kernels, TensorOf},
    net::Net,
};

/// Adds the figures of one weighted layer. `gradients` holds that of its output and that of its weights.
pub(crate) fn add_layer<K: Kernels>(
    net: &Net<K>,
    probe: &mut Probe,
    node: usize,
    clips: &NodeClips,
    gradients: &[TensorOf<K>; 2],
    samples: usize,
) -> Result<(), TrainError> {
    let mean = |values: &mut dyn ExactSizeIterator<Item = f64>| {
        let count = values.len() as f64;
        values.sum::<f64>() / count
    };
    let (of_output, of_weights) = (gradients[0].to_vec()?, gradients[1].to_vec()?);
    let centre = mean(&mut of_output.iter().map(|&value| value.into()));
    let variance = mean(&mut of_output.iter().map(|&value| (f64::from(value) - centre).powi(2)));
    probe.gradient_variances.push(brief(variance * (samples as f64).powi(2)));
    probe.zero_gradients.push(brief(mean(&mut of_weights.iter().map(|&value| (value == 0.0).into()))));
    if let (Some(weights), Some(&input_clip)) = (net.nodes[node].weights(), clips.inputs.first()) {
        let weights = net.parameters[weights].values.to_vec()?;
        let is_clipped = |(at, weight): (usize, &f32)| {
            weight.abs() > clips.weights[at * clips.weights.len() / weights.len()]
        };
        probe
            .clipped_weights
            .push(brief(mean(&mut weights.iter().enumerate().map(|it| is_clipped(it).into()))));
        probe.weight_clips.push(brief(mean(&mut clips.weights.iter().map(|&clip| clip.into()))));
        probe.input_clips.push(brief(input_clip.into()));
    }
    Ok(())
}

/// Four digits keep a study's file small, and JSON has no infinity.
pub(crate) fn brief(figure: f64) -> f32 {
    format!("{figure:.3e}").parse().ok().filter(|figure: &f32| figure.is_finite()).unwrap_or(f32::MAX)
}
