//! Where gradients cannot pass. A node that stays in float has none.

use clipscope_model::Network;

/// For each node, the first one without a gradient on a path from a layer to it. If a layer comes after such a node, the
/// model cannot be trained, and that node is the error.
pub fn barriers(network: &Network) -> Result<Vec<Option<usize>>, usize> {
    let (mut barriers, mut learns) = (Vec::<Option<usize>>::new(), Vec::new());
    for (index, node) in network.nodes().iter().enumerate() {
        let follows = node.inputs.iter().any(|&source| learns[source]);
        let earlier = node.inputs.iter().find_map(|&source| barriers[source]);
        if let Some(barrier) = earlier.filter(|_| node.layer().is_some()) {
            return Err(barrier);
        }
        barriers.push(earlier.or((follows && node.foreign().is_some()).then_some(index)));
        learns.push(follows || node.layer().is_some());
    }
    Ok(barriers)
}
