//! Which channels must share a factor, because no weights lie between them.

use super::flat_ends::gated_operand;
use crate::{Network, Scaling, ops::MOST_FIGURES};

/// Sets of channels, each with the factor that they get.
pub(super) struct Ties {
    /// Where each node's channels begin among all, and at last their number.
    starts: Vec<usize>,
    /// The channel that stands for each one's set.
    leaders: Vec<usize>,
    /// For each leader, the largest factor that was asked for in its set, or 0.
    factors: Vec<f32>,
}

impl Ties {
    pub(super) fn new(network: &Network, readers: &[Vec<usize>]) -> Self {
        let mut starts = vec![0];
        network.nodes().iter().for_each(|node| starts.push(starts[starts.len() - 1] + node.shape.channels));
        let total = starts[starts.len() - 1];
        let mut ties = Self { starts, leaders: (0..total).collect(), factors: vec![0.0; total] };
        let mut fixed: Vec<usize> = network.outputs().iter().map(|output| output.node).collect();
        for (index, node) in network.nodes().iter().enumerate() {
            let (operands, result) =
                (node.inputs.iter().map(|&source| ties.channels(source)), ties.channels(index));
            let pairs: Vec<(usize, usize)> = match node.op.scaling() {
                Scaling::Absorbed | Scaling::Multiplied => Vec::new(),
                Scaling::Passed => operands.flat_map(|operand| operand.zip(result.clone())).collect(),
                Scaling::Joined => operands.flatten().zip(result).collect(),
                Scaling::Moved(origins) => {
                    let first = ties.starts[node.inputs[0]];
                    origins
                        .iter()
                        .zip(result)
                        .filter_map(|(origin, to)| Some((first + (*origin)?, to)))
                        .collect()
                }
                Scaling::Gated if small_gate(network, readers, index).is_some() => Vec::new(),
                Scaling::Gated => {
                    let passing = gated_operand(network, node).map_or(0, |gated| gated.0);
                    fixed.push(node.inputs[1 - passing]);
                    ties.channels(node.inputs[passing]).zip(result).collect()
                }
                Scaling::Fixed => {
                    fixed.extend(node.inputs.iter().chain([&index]));
                    Vec::new()
                }
            };
            for (a, b) in pairs {
                let (a, b) = (ties.leader(a), ties.leader(b));
                ties.leaders[a.max(b)] = a.min(b);
            }
        }
        // A leader comes before its followers, so one sweep makes every link direct.
        (0..total).for_each(|channel| ties.leaders[channel] = ties.leaders[ties.leaders[channel]]);
        fixed.into_iter().for_each(|node| ties.fix(node));
        ties
    }

    /// Asks for factors of at most 1. The largest in a set wins, so no tensor's range grows.
    pub(super) fn ask(&mut self, node: usize, factors: impl IntoIterator<Item = f32>) {
        for (channel, factor) in self.channels(node).zip(factors) {
            let so_far = &mut self.factors[self.leaders[channel]];
            *so_far = so_far.max(factor);
        }
    }

    /// Leaves a node's channels as they are.
    pub(super) fn fix(&mut self, node: usize) {
        self.ask(node, std::iter::repeat(1.0));
    }

    pub(super) fn factors(&self, node: usize) -> Vec<f32> {
        let asked = self.channels(node).map(|channel| self.factors[self.leaders[channel]]);
        asked.map(|factor| if factor > 0.0 { factor } else { 1.0 }).collect()
    }

    fn channels(&self, node: usize) -> std::ops::Range<usize> {
        self.starts[node]..self.starts[node + 1]
    }

    fn leader(&self, mut channel: usize) -> usize {
        while self.leaders[channel] != channel {
            channel = self.leaders[channel];
        }
        channel
    }
}

/// The gate of a squeeze-excite block, if this node is its product. Multiplying its one pixel costs next to nothing, so it
/// makes up the difference between the factors before and after it.
pub(super) fn small_gate(network: &Network, readers: &[Vec<usize>], product: usize) -> Option<usize> {
    let node = &network.nodes()[product];
    let &gate =
        node.inputs.get(1).filter(|_| node.op.scaling() == Scaling::Gated && node.shape.pixels() > 1)?;
    let (shape, is_output) =
        (network.nodes()[gate].shape, network.outputs().iter().any(|output| output.node == gate));
    let is_free =
        network.nodes()[gate].op.scaling() == Scaling::Multiplied && readers[gate] == [product] && !is_output;
    (is_free && shape.pixels() == 1 && shape.channels <= MOST_FIGURES).then_some(gate)
}
