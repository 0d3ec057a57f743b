//! Which parts of a model stay in float, and why.

use clipscope_experiment::{Coverage, FloatPart};
use clipscope_model::{Network, Plan};

use crate::workload::Workload;

/// This gives `None` where only layers that the settings spare are in float.
pub(crate) fn coverage(workload: &Workload, plan: &Plan) -> Option<Coverage> {
    let (network, mut parts) = (&workload.network, Vec::<FloatPart>::new());
    let mut add = |reason: String, name: &str| match parts.iter_mut().find(|part| part.reason == reason) {
        Some(part) => part.nodes.push(name.to_owned()),
        None => parts.push(FloatPart { reason, nodes: vec![name.to_owned()] }),
    };
    // Each has the count in float, and that in integers.
    let (mut weights, mut multiplications) = ([0.0; 2], [0.0; 2]);
    let (feeds, [is_late, is_early]) = (network.feeds_layers(false), beyond_layers(network));
    for (index, (node, placed)) in network.nodes().iter().zip(&plan.nodes).enumerate() {
        if let Some(layer) = node.layer() {
            weights[usize::from(placed.weights.is_some())] += layer.weights.values().len() as f64;
            multiplications[usize::from(placed.weights.is_some())] +=
                node.shape.size() as f64 * layer.conv.fan_in() as f64;
        } else if let Some(foreign) = node.foreign().filter(|it| !it.reason.is_empty()) {
            (weights[0], multiplications[0]) =
                (weights[0] + foreign.weights as f64, multiplications[0] + foreign.multiplications as f64);
            add(format!("{} {}", foreign.kind, foreign.reason), &node.name);
        } else if node.op.takes_codes()
            && placed.inputs.is_empty()
            && !node.is_move()
            && !feeds[index]
            && !is_early[index]
        {
            add(
                if is_late[index] {
                    "it follows the last weighted layer"
                } else {
                    "only float operators read it"
                }
                .into(),
                &node.name,
            );
        }
    }
    for unread in &workload.unread {
        weights[0] += unread.weights as f64;
        let cause = unread.reason.split(". ").next().unwrap_or_default();
        add(format!("{cause}, so the model is measured before it"), &unread.name);
    }
    let share = |[float, integer]: [f64; 2]| integer / (float + integer).max(1.0);
    (!parts.is_empty()).then(|| Coverage {
        integer_weights: share(weights),
        integer_multiplications: share(multiplications),
        float_parts: parts,
    })
}

/// For each node, whether no layer follows it, and whether none comes before it.
fn beyond_layers(network: &Network) -> [Vec<bool>; 2] {
    let nodes = network.nodes();
    let (mut is_late, mut is_early) = (vec![true; nodes.len()], Vec::<bool>::new());
    for (index, node) in nodes.iter().enumerate().rev() {
        is_late[index] &= node.layer().is_none();
        node.inputs.iter().for_each(|&source| is_late[source] &= is_late[index]);
    }
    for node in nodes {
        is_early.push(node.layer().is_none() && node.inputs.iter().all(|&source| is_early[source]));
    }
    [is_late, is_early]
}
