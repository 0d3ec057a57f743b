//! The levels that each node's readers want it at.

use crate::{Network, Plan, Quantizer};

impl Plan {
    /// For each node, what its readers will round it to, as `describe` puts that. `None` stands for floats.
    ///
    /// Rounding commutes with a ReLU, a pool or a move, so a node for which `passes` holds hands its own demand on to its
    /// operand. `merge` makes a node's demand from its readers' wishes where those differ.
    pub fn demands<T: Copy + PartialEq>(
        &self,
        network: &Network,
        describe: impl Fn(&Quantizer) -> T,
        passes: impl Fn(usize) -> bool,
        merge: impl Fn(usize, &[Option<T>]) -> Option<T>,
    ) -> Vec<Option<T>> {
        let mut wishes: Vec<Vec<Option<T>>> = vec![Vec::new(); network.nodes().len()];
        network.outputs().iter().for_each(|output| wishes[output.node].push(None));
        let mut demands = vec![None; wishes.len()];
        for (index, (node, placed)) in network.nodes().iter().zip(&self.nodes).enumerate().rev() {
            demands[index] = match (&placed.output, &wishes[index][..]) {
                (Some(own), _) => Some(describe(own)),
                (None, []) => None,
                (None, [first, others @ ..]) if others.iter().all(|wish| wish == first) => *first,
                (None, all) => merge(index, all),
            };
            for (operand, &source) in node.inputs.iter().enumerate() {
                wishes[source].push(if passes(index) {
                    demands[index]
                } else {
                    placed.inputs.get(operand).map(&describe)
                });
            }
        }
        demands
    }
}
