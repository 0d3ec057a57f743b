//! Filling in the clips that the settings and a checkpoint have left open.

use clipscope_model::{Plan, Quantizer};

use super::Activations;
use crate::{Error, Monitor, cache::key, context::Context};

pub(super) async fn clip_weights(cx: &mut Context<'_, impl Monitor>, plan: &mut Plan) -> Result<(), Error> {
    for (node, layer) in cx.network().layers() {
        let Some(quantizer) = plan.nodes[node].weights.as_mut().filter(|it| it.clips.is_empty()) else {
            continue;
        };
        let Quantizer { grid, method, rows, .. } = *quantizer;
        let key = key(("weights", node, grid, method.to_string(), rows));
        let clips = match cx.caches.clips.get(key) {
            Some(clips) => clips,
            None => {
                cx.progress.check_in(0, 1).await?;
                cx.device.clips(layer.weights.values(), rows, grid, method).await?
            }
        };
        cx.caches.clips.insert(key, clips.clone());
        quantizer.calibrate(clips);
    }
    Ok(())
}

pub(super) fn clip_activations(
    cx: &mut Context<'_, impl Monitor>,
    activations: &Activations,
    plan: &mut Plan,
) {
    for (node, placed) in cx.network().nodes().iter().zip(&mut plan.nodes) {
        for (source, quantizer) in
            node.inputs.iter().zip(&mut placed.inputs).filter(|it| it.1.clips.is_empty())
        {
            let key = key(("activation", source, quantizer.grid, quantizer.method.to_string()));
            let find = || vec![activations[source].clip(quantizer.grid, quantizer.method)];
            let clips = cx.caches.clips.get(key).unwrap_or_else(find);
            cx.caches.clips.insert(key, clips.clone());
            quantizer.calibrate(clips);
        }
    }
}
