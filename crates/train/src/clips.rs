//! Clips on the host: averaged over batches, and carried over to the folded network that is deployed.

use clipscope_model::{Folded, Graph, ModelError, Plan, Settings};
use serde::{Deserialize, Serialize};

/// The clips of one node of a graph.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct NodeClips {
    pub(crate) weights: Vec<f32>,
    /// There is one for each operand, or none.
    pub(crate) inputs: Vec<f32>,
}

/// Each batch has an entry for every node.
pub(crate) fn mean(batches: &[Vec<NodeClips>]) -> Vec<NodeClips> {
    let of_node = |node: usize| {
        let of_part = |part: fn(&NodeClips) -> &[f32]| {
            let total =
                |at: usize| batches.iter().map(|batch| f64::from(part(&batch[node])[at])).sum::<f64>();
            (0..part(&batches[0][node]).len()).map(|at| (total(at) / batches.len() as f64) as f32).collect()
        };
        NodeClips { weights: of_part(|clips| &clips.weights), inputs: of_part(|clips| &clips.inputs) }
    };
    (0..batches[0].len()).map(of_node).collect()
}

/// The plan of the folded network with these clips. Folding scales a channel's weights, and so scales its clip, which
/// keeps the codes.
pub(crate) fn frozen(
    settings: &Settings,
    graph: &Graph,
    folded: &Folded,
    clips: Vec<NodeClips>,
) -> Result<Plan, ModelError> {
    let mut plan = Plan::place(&folded.network, settings)?;
    for ((node, &place), NodeClips { mut weights, inputs }) in
        graph.nodes().iter().zip(&folded.places[1..]).zip(clips)
    {
        let placed = &mut plan.nodes[place];
        if let Some(quantizer) = placed.weights.as_mut().filter(|_| !weights.is_empty()) {
            if let Some(gains) = folded.gains.get(&place) {
                let pairs = gains.iter().zip(weights.iter().cycle());
                weights = pairs.map(|(gain, &clip)| (gain.abs() * f64::from(clip)) as f32).collect();
            }
            quantizer.fix(&node.name, &weights, folded.network.nodes()[place].shape.channels)?;
        }
        placed
            .inputs
            .iter_mut()
            .zip(inputs)
            .try_for_each(|(input, clip)| input.fix(&node.name, &[clip], 1))?;
    }
    Ok(plan)
}
