//! Centring and scaling the features that a layer takes from floats, such as an age beside an income.

use std::{collections::HashMap, sync::Arc};

use super::usual_range;
use crate::{
    Layer, Network,
    ops::{Affine, Balance},
};

/// The runtime's two more operators pay where they divide a layer's rounding noise by this.
const WORTH_A_BALANCE: f64 = 4.0;
/// No feature's part in a layer's result counts as less than this share of the usual one.
const LEAST_PART: f32 = 1.0 / 16.0;

/// By node, the centre and the factor of each feature. Only a balance that pays has any.
pub(super) fn chosen(network: &Network, ranges: &HashMap<usize, Vec<[f32; 2]>>) -> Vec<Vec<[f32; 2]>> {
    let of_node = |(index, readers): (usize, &Vec<usize>)| {
        let ranges = ranges.get(&index).filter(|_| network.nodes[index].is_balance())?;
        figures(ranges, &column_sizes(&layers(network, readers), ranges.len()))
    };
    network.readers().iter().enumerate().map(|node| of_node(node).unwrap_or_default()).collect()
}

/// The network with these figures in its balances, and their inverse in the readers of those.
pub(super) fn set(network: &Network, figures: &[Vec<[f32; 2]>]) -> Network {
    let mut network = network.clone();
    for (index, readers) in network.readers().into_iter().enumerate().filter(|it| !figures[it.0].is_empty()) {
        let (node, layers, figures) = (&network.nodes[index], layers(&network, &readers), &figures[index]);
        let (centres, factors): (Vec<f32>, Vec<f32>) = figures.iter().map(|&it| it.into()).unzip();
        let restoring = Vec::from_iter(layers.iter().map(|layer| restoring(layer, &centres, &factors)));

        let mut affine = Affine::identity(&node.name, node.shape).expect("ones are finite").0;
        affine.bias = centres.iter().map(|centre| -centre).collect();
        let affine = Affine(affine.scaled(&vec![1.0; factors.len()], &factors));
        network.nodes[index].op = Arc::new(Balance(Some(affine)));
        readers.into_iter().zip(restoring).for_each(|(reader, it)| network.nodes[reader].op = Arc::new(it));
    }
    network
}

fn layers<'a>(network: &'a Network, nodes: &[usize]) -> Vec<&'a Layer> {
    nodes.iter().filter_map(|&node| network.nodes[node].layer()).collect()
}

/// The root mean square of the weights on each feature, where each row counts alike.
fn column_sizes(layers: &[&Layer], features: usize) -> Vec<f32> {
    let mut powers = vec![0.0; features];
    for row in layers.iter().flat_map(|layer| layer.weights.values().chunks(features)) {
        let whole: f64 = row.iter().map(|&weight| f64::from(weight).powi(2)).sum();
        for (power, &weight) in powers.iter_mut().zip(row).filter(|_| whole > 0.0) {
            *power += f64::from(weight).powi(2) / whole;
        }
    }
    powers.into_iter().map(|power| power.sqrt() as f32).collect()
}

/// Each feature's centre and factor, if they pay. Features and weights share what imbalance their products have.
fn figures(ranges: &[[f32; 2]], sizes: &[f32]) -> Option<Vec<[f32; 2]>> {
    let reaches = || ranges.iter().map(|[low, high]| high / 2.0 - low / 2.0);
    let usual = usual_range(reaches().zip(sizes).map(|(reach, size)| reach * size))?;
    let figure = |((&[low, high], reach), &size): ((&[f32; 2], f32), &f32)| {
        // A feature that has not moved yet may well come to matter as much as the others.
        let part = if reach > 0.0 { (reach * size).max(LEAST_PART * usual) } else { usual };
        let reach = if reach > 0.0 { reach } else { part / size };
        let factor = reach / (part / usual).sqrt();
        [low / 2.0 + high / 2.0, if factor.is_normal() { factor } else { 1.0 }]
    };
    let figures: Vec<[f32; 2]> = ranges.iter().zip(reaches()).zip(sizes).map(figure).collect();
    let noise = |figures: &[[f32; 2]]| {
        let each = || {
            ranges.iter().zip(figures).map(|(ends, [centre, factor])| ends.map(|end| (end - centre) / factor))
        };
        let width = each().fold(0.0, |most: f32, it| most.max(it[1]))
            - each().fold(0.0, |least: f32, it| least.min(it[0]));
        sizes.iter().zip(figures).map(|(size, it)| f64::from(width * size * it[1]).powi(2)).sum::<f64>()
    };
    (noise(&figures) * WORTH_A_BALANCE < noise(&vec![[0.0, 1.0]; ranges.len()])).then_some(figures)
}

/// The layer that gives the same results from the centred and scaled features.
fn restoring(layer: &Layer, centres: &[f32], factors: &[f32]) -> Layer {
    let mut restoring = layer.scaled(factors, &vec![1.0; layer.bias.len()]);
    for (bias, row) in restoring.bias.iter_mut().zip(layer.weights.values().chunks(centres.len())) {
        let shift: f64 =
            row.iter().zip(centres).map(|(&weight, &centre)| f64::from(weight) * f64::from(centre)).sum();
        *bias = ((f64::from(*bias) + shift) as f32).clamp(f32::MIN, f32::MAX);
    }
    restoring
}
