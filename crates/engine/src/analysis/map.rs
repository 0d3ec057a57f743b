//! The network's graph, and the noise that each layer adds to its outputs.

use clipscope_experiment::{MapNode, QuantizeReport};
use clipscope_model::Network;

use super::{Basis, snr};
use crate::{Error, Monitor, context::Context, passes::calibrate};

/// The graph alone. What equalization has put between two nodes is no part of the user's model, and is left out.
pub(crate) fn graph(network: &Network) -> Vec<MapNode> {
    let (mut nodes, mut places, mut layers) = (Vec::new(), Vec::<usize>::new(), 0..);
    for node in network.nodes() {
        if node.is_balance() {
            places.push(places[node.inputs[0]]);
            continue;
        }
        nodes.push(MapNode {
            name: node.name.clone(),
            operator: node.op.label(),
            inputs: node.inputs.iter().map(|&input| places[input]).collect(),
            shape: node.shape,
            is_output: false,
            layer: node.layer().and_then(|_| layers.next()),
            output_db: None,
        });
        places.push(nodes.len() - 1);
    }
    network.outputs().iter().for_each(|output| nodes[places[output.node]].is_output = true);
    nodes
}

/// Fills in the report's map, a layer at a time.
pub(super) async fn measure(
    cx: &mut Context<'_, impl Monitor>,
    basis: &Basis<'_>,
    report: &mut QuantizeReport,
) -> Result<(), Error> {
    let nearest = calibrate(cx, basis.settings, basis.steps).await?;
    cx.progress.begin("Measuring noise", report.run.layers.len());
    for (nth, (node, _)) in cx.network().layers().enumerate() {
        let ratio = snr::at_the_outputs(cx, &nearest, node).await?;
        let own = report.analyses.map.iter_mut().flatten().filter(|it| it.layer == Some(nth));
        own.for_each(|it| it.output_db = ratio);
        cx.publish(report);
    }
    Ok(())
}
