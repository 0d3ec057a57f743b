//! Where a value's readers are flat, so that codes would be wasted there.

use crate::{Activation, Network, Node, Scaling};

const ALL_VALUES: [f32; 2] = [f32::MIN, f32::MAX];

/// By node, the values beyond which all its readers are flat, if there are such.
pub(super) fn moving_ranges(network: &Network, readers: &[Vec<usize>]) -> Vec<Option<[f32; 2]>> {
    let nodes = network.nodes();
    // An output's tiny differences may be its whole meaning, as among probabilities. A layer would drown them anyway.
    let mut is_output = vec![false; nodes.len()];
    network.outputs().iter().for_each(|output| is_output[output.node] = true);
    for (index, node) in nodes.iter().enumerate().rev().filter(|it| it.1.layer().is_none()) {
        node.inputs.iter().for_each(|&source| is_output[source] |= is_output[index]);
    }
    let of_reader =
        |source: usize, reader: &Node| match (reader.op.activation(), gated_operand(network, reader)) {
            (Some(function), _) => function.moving_range(),
            // A value times its own gate is flat where the gate is shut, as in SiLU.
            (_, Some((operand, gate))) if reader.inputs[operand] == source => {
                let shut = gate.moving_range()[0];
                if (shut * gate.at(shut, 0.0)).abs() < 0.01 { [shut, f32::MAX] } else { ALL_VALUES }
            }
            _ => ALL_VALUES,
        };
    let of_node = |(source, readers): (usize, &Vec<usize>)| {
        let ranges = readers.iter().map(|&reader| of_reader(source, &nodes[reader]));
        let range = ranges.reduce(|a, b| [a[0].min(b[0]), a[1].max(b[1])]);
        range.filter(|&range| range != ALL_VALUES && !is_output[source])
    };
    readers.iter().enumerate().map(of_node).collect()
}

/// In a product of a value and an activation of that value, this gives which operand the value is, and the activation.
pub(super) fn gated_operand(network: &Network, node: &Node) -> Option<(usize, Activation)> {
    (0..2).filter(|_| node.op.scaling() == Scaling::Gated).find_map(|operand| {
        let gate = &network.nodes()[node.inputs[1 - operand]];
        Some((operand, gate.op.activation().filter(|_| gate.inputs == [node.inputs[operand]])?))
    })
}
