//! The mean and the deviation of each channel that a layer reads or writes, in the float model.

use std::collections::BTreeMap;

use clipscope_model::{CpuProgram, Network};

pub(super) struct Moments {
    /// By the channels of the layer's input.
    pub(super) means: Vec<f32>,
    /// By those of its output.
    pub(super) deviations: Vec<f32>,
}

/// Those of each layer, by its node.
pub(super) fn of_layers(
    network: &Network,
    program: &CpuProgram,
    samples: &[f32],
) -> BTreeMap<usize, Moments> {
    let nodes =
        Vec::from_iter(network.layers().flat_map(|(node, _)| [network.nodes()[node].inputs[0], node]));
    let slots = Vec::from_iter(nodes.iter().map(|&node| program.program().slot_of(node)));
    let shapes = Vec::from_iter(nodes.iter().map(|&node| network.nodes()[node].shape));
    let mut sums = Vec::from_iter(shapes.iter().map(|shape| vec![[0.0; 2]; shape.channels]));
    let count = samples.len() / network.sample_size();
    for sample in samples.chunks(network.sample_size()) {
        for ((sums, values), shape) in sums.iter_mut().zip(program.run(sample, &slots)).zip(&shapes) {
            let share = ((count * shape.pixels()) as f64).recip();
            for pixel in values.into_floats().chunks(shape.channels) {
                for ([mean, power], &value) in sums.iter_mut().zip(pixel) {
                    *mean += f64::from(value) * share;
                    *power += f64::from(value).powi(2) * share;
                }
            }
        }
    }
    let deviation = |[mean, power]: &[f64; 2]| (power - mean * mean).max(0.0).sqrt() as f32;
    let of_layer = |[input, output]: &[Vec<[f64; 2]>; 2]| Moments {
        means: input.iter().map(|[mean, _]| *mean as f32).collect(),
        deviations: output.iter().map(deviation).collect(),
    };
    network.layers().map(|(node, _)| node).zip(sums.as_chunks().0.iter().map(of_layer)).collect()
}
