//! Equalization: each channel of an activation is divided by a factor, which its readers multiply back.
//!
//! One step cannot serve channels whose ranges differ a thousandfold. The factors bring them to a like range, and leave
//! the float function as it is.

mod balances;
mod flat_ends;
mod ties;
mod wishes;

use std::{
    collections::HashMap,
    hash::{DefaultHasher, Hash, Hasher},
};

pub use self::wishes::usual_range;
use self::{
    flat_ends::moving_ranges,
    ties::{Ties, small_gate},
    wishes::{crowding, filling, shared_with_weights, shares},
};
use crate::{Network, Scaling, ops::MOST_FIGURES};

/// A multiplication pays where it takes this much off a tensor's [`crowding`].
const WORTH_A_MULTIPLICATION: f32 = 64.0;

/// A network with the same nodes and the same outputs as another, whose channels have like ranges.
#[derive(Debug)]
pub struct Equalization {
    network: Network,
    /// By node, what each channel has been divided by.
    pub(crate) factors: Vec<Vec<f32>>,
    /// By node, the values beyond which all its readers are flat, before the division.
    moving: Vec<Option<[f32; 2]>>,
    /// By node, the figures of a balance that is in use.
    pub(crate) balances: Vec<Vec<[f32; 2]>>,
    hash: u64,
}

impl Equalization {
    /// `ranges` has the least and the greatest value of each channel, for each node that may be quantized, over
    /// this many samples.
    pub fn new(network: &Network, ranges: &HashMap<usize, Vec<[f32; 2]>>, samples: usize) -> Self {
        let balances = balances::chosen(network, ranges);
        let balanced = balances::set(network, &balances);
        let (nodes, readers) = (balanced.nodes(), balanced.readers());
        let moving = moving_ranges(&balanced, &readers);
        let shares: Vec<Vec<f32>> = (0..nodes.len())
            .map(|node| ranges.get(&node).map_or(Vec::new(), |it| shares(it, moving[node])))
            .collect();
        Self::with(network, balances, factors(&balanced, &readers, &shares, samples))
    }

    /// The equalization that has these figures, each by node.
    pub(crate) fn with(network: &Network, balances: Vec<Vec<[f32; 2]>>, factors: Vec<Vec<f32>>) -> Self {
        let mut equalized = balances::set(network, &balances);
        let moving = moving_ranges(&equalized, &equalized.readers());
        for (node, result) in equalized.nodes.iter_mut().zip(&factors) {
            let operand = node.inputs.first().map_or(result, |&source| &factors[source]);
            if is_scaled(operand) || is_scaled(result) {
                node.op = node.op.equalized(operand, result).unwrap_or_else(|| node.op.clone());
            }
        }
        let mut hasher = DefaultHasher::new();
        factors.iter().for_each(|factors| bytemuck::cast_slice::<f32, u32>(factors).hash(&mut hasher));
        balances.iter().for_each(|it| bytemuck::cast_slice::<_, u32>(it).hash(&mut hasher));
        Self { network: equalized, factors, moving, balances, hash: hasher.finish() }
    }

    pub fn network(&self) -> &Network {
        &self.network
    }

    /// The values of each of a node's channels that are worth codes, if its readers are flat beyond some.
    pub fn moving_ranges(&self, node: usize) -> Option<Vec<[f32; 2]>> {
        let range = self.moving[node]?;
        let scaled = |factor: &f32| range.map(|end| (end / factor).clamp(f32::MIN, f32::MAX));
        Some(self.factors[node].iter().map(scaled).collect())
    }

    /// How many multiplications a runtime needs for the factors that fold into no weights.
    pub fn multiplications(&self) -> usize {
        let nodes =
            self.network.nodes().iter().enumerate().filter(|it| it.1.op.scaling() == Scaling::Multiplied);
        nodes
            .flat_map(|(index, node)| [node.inputs[0], index])
            .filter(|&side| is_scaled(&self.factors[side]))
            .count()
            + self.balances.iter().filter(|figures| !figures.is_empty()).count()
    }
}

/// By node, the factor of each channel. A node that is never quantized has no `shares`.
fn factors(network: &Network, readers: &[Vec<usize>], shares: &[Vec<f32>], samples: usize) -> Vec<Vec<f32>> {
    let (nodes, mut ties) = (network.nodes(), Ties::new(network, readers));
    let filling = |node: usize| filling(&shares[node], samples, nodes[node].shape.pixels());
    for node in (0..nodes.len()).filter(|&node| !shares[node].is_empty()) {
        let (filling, mut layers) =
            (filling(node), readers[node].iter().filter_map(|&reader| nodes[reader].layer()));
        if layers.any(|layer| layer.conv.groups < layer.conv.input.channels) {
            ties.ask(node, shared_with_weights(&filling));
        }
        ties.ask(node, filling);
    }
    for (index, node) in nodes.iter().enumerate().filter(|it| it.1.op.scaling() == Scaling::Multiplied) {
        for side in [node.inputs[0], index] {
            let saved =
                crowding(&shares[side], std::iter::repeat(1.0)) - crowding(&shares[side], ties.factors(side));
            if saved < WORTH_A_MULTIPLICATION || node.shape.channels > MOST_FIGURES {
                ties.fix(side);
            }
        }
    }
    let products = || {
        (0..nodes.len()).filter_map(|index| {
            Some((index, nodes[index].inputs.first()?, small_gate(network, readers, index)?))
        })
    };
    for (product, &value, gate) in products() {
        // A smaller factor would make the gate's range grow.
        let least = ties.factors(value).into_iter().zip(filling(gate)).map(|(value, gate)| value * gate);
        ties.ask(product, least.collect::<Vec<_>>());
    }
    let mut factors: Vec<Vec<f32>> = (0..nodes.len()).map(|node| ties.factors(node)).collect();
    for (product, &value, gate) in products() {
        factors[gate] =
            factors[product].iter().zip(&factors[value]).map(|(product, value)| product / value).collect();
    }
    factors
}

impl PartialEq for Equalization {
    fn eq(&self, other: &Self) -> bool {
        (self.hash, &self.factors) == (other.hash, &other.factors)
    }
}

impl Hash for Equalization {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.hash.hash(hasher);
    }
}

fn is_scaled(factors: &[f32]) -> bool {
    factors.iter().any(|&factor| factor != 1.0)
}
