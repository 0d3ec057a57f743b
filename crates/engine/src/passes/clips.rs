//! Filling in the clips that the settings and a checkpoint have left open.

use clipscope_experiment::Steps;
use clipscope_model::{Plan, Quantizer};
use clipscope_quant::{Bits, Method};

use super::Activations;
use crate::{Error, Monitor, batches::Samples, cache::key, context::Context, explanation::Ends};

pub(super) async fn clip_weights(cx: &mut Context<'_, impl Monitor>, plan: &mut Plan) -> Result<(), Error> {
    let float = plan.only(&[]);
    for (node, layer) in float.network(cx.network()).layers() {
        let Some(quantizer) = plan.nodes[node].weights.as_mut().filter(|it| it.clips.is_empty()) else {
            continue;
        };
        let Quantizer { grid, method, rows, .. } = *quantizer;
        let key = key(("weights", node, &float.equalization, grid, method.to_string(), rows));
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

/// With fewer samples and values than these, a later value will often pass the greatest that calibration saw.
const ENOUGH_SAMPLES: usize = 128;
const ENOUGH_VALUES: usize = 1 << 14;

/// OCTAV's 8-bit clips are multiplied by the steps' widening, as far as the values go. Beyond the textbook quantizer,
/// those of rows that saw few values get some headroom too.
pub(super) fn clip_activations(
    cx: &mut Context<'_, impl Monitor>,
    activations: &Activations,
    plan: &mut Plan,
    steps: Steps,
) {
    let (widening, samples) = (steps.widening, cx.calibration().count());
    let equalization = plan.equalization.clone();
    let has_few = samples < ENOUGH_SAMPLES && (steps.zero_points || steps.equalize);
    for (index, (node, placed)) in cx.network().nodes().iter().zip(&mut plan.nodes).enumerate() {
        let all =
            node.inputs.iter().zip(&mut placed.inputs).chain([&index].into_iter().zip(&mut placed.output));
        for (source, quantizer) in all.filter(|it| it.1.clips.is_empty()) {
            let mut ends_by = |method: Method| {
                let tensor = (source, &plan.equalization, quantizer.grid, quantizer.low.is_some());
                let key = key(("activation", tensor, method.to_string()));
                let find =
                    || Ends::chosen(&activations[source], quantizer.grid, method, quantizer.low.is_some());
                let ends = cx.caches.clips.get(key).unwrap_or_else(|| {
                    let Ends { low, clip } = find();
                    vec![low.unwrap_or(0.0), clip]
                });
                cx.caches.clips.insert(key, ends.clone());
                [ends[0], ends[1]]
            };
            let [mut low, mut high] = ends_by(quantizer.method);
            if widening > 1.0 && can_be_widened(quantizer) {
                let [least, most] = ends_by(Method::Max);
                (low, high) = ((low * widening).max(least), (high * widening).min(most));
            }
            let shape = cx.network().nodes()[*source].shape;
            // An output's range is that of its extremes.
            let is_output = *source == index;
            if (has_few || is_output && samples < ENOUGH_SAMPLES)
                && shape.height == 1
                && samples * shape.size() < ENOUGH_VALUES
                && (is_output || can_be_widened(quantizer))
            {
                let headroom = (1.0 + 12.0 / samples as f32).min(2.0);
                [low, high] = [low, high].map(|end| (end * headroom).clamp(f32::MIN, f32::MAX));
            }
            // Levels within every channel's bounds do a clamp's work, which a runtime would otherwise do in float.
            if let Some(bounds) =
                equalization.as_ref().and_then(|it| it.network().nodes()[*source].op.bounds())
            {
                high = Some(bounds[1]).filter(|&most| most > 0.0).map_or(high, |most| high.min(most));
            }
            quantizer.low = quantizer.low.and(Some(low));
            quantizer.calibrate(vec![high]);
        }
    }
}

pub(super) fn can_be_widened(activation: &Quantizer) -> bool {
    (activation.method, activation.grid.bits) == (Method::Octav, Bits::EIGHT)
}
