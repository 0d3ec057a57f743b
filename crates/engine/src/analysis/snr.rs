//! Signal-to-noise ratios at the layers' outputs, before any ReLU.

use clipscope_experiment::{LayerSnr, Snr};
use clipscope_model::{Arithmetic, Plan};

use super::Basis;
use crate::{
    Error, Monitor, batches::Samples, cache::key, context::Context, metric::Powers, workload::Selection,
};

const MOST_SAMPLES: usize = 256;

pub(super) async fn snr(cx: &mut Context<'_, impl Monitor>, basis: &Basis<'_>) -> Result<Snr, Error> {
    let all = cx.calibration();
    let indices: Vec<usize> =
        all.indices.iter().copied().step_by(all.count().div_ceil(MOST_SAMPLES)).collect();
    let samples = Selection { indices: &indices, ..all };
    let runs = 1 + usize::from(basis.baseline.is_some());
    cx.progress.begin("Measuring noise", runs * (1 + cx.network().layers().count()));
    let layers = layer_ratios(cx, basis.main.plan, samples).await?;
    let baseline = match &basis.baseline {
        Some(baseline) => Some(layer_ratios(cx, baseline.plan, samples).await?),
        None => None,
    };
    Ok(Snr { samples: samples.count(), layers, baseline })
}

async fn layer_ratios(
    cx: &mut Context<'_, impl Monitor>,
    plan: &Plan,
    samples: Selection<'_>,
) -> Result<Vec<LayerSnr>, Error> {
    let nodes: Vec<usize> = cx.network().layers().map(|layer| layer.0).collect();
    let finite = |decibels: f64| Some(decibels).filter(|decibels| decibels.is_finite());
    let mut layers = Vec::new();
    for (&node, accumulated) in nodes.iter().zip(decibels(cx, plan, &nodes, samples).await?) {
        layers.push(LayerSnr {
            name: cx.network().nodes()[node].name.clone(),
            own_db: finite(decibels(cx, &plan.only(node), &[node], samples).await?[0]),
            accumulated_db: finite(accumulated),
        });
    }
    Ok(layers)
}

async fn decibels(
    cx: &mut Context<'_, impl Monitor>,
    plan: &Plan,
    nodes: &[usize],
    samples: Selection<'_>,
) -> Result<Vec<f64>, Error> {
    let key = key(("snr", plan, nodes));
    let decibels = match cx.caches.measures.get(key) {
        Some(known) => known,
        None => {
            let mut float = cx.load_float()?;
            let mut quantized = cx.load(plan, Arithmetic::Integer)?;
            let mut batches = samples.batches(cx.device.batch(quantized.program()).div_ceil(4));
            let mut powers = vec![Powers::default(); nodes.len()];
            while let Some(batch) = batches.next(&mut cx.progress).await? {
                let clean = float.reals(&batch.input, nodes).await?;
                let noisy = quantized.reals(&batch.input, nodes).await?;
                for (powers, (clean, noisy)) in powers.iter_mut().zip(clean.into_iter().zip(noisy)) {
                    powers.add(clean.into_iter().zip(noisy));
                }
            }
            powers.into_iter().map(Powers::decibels).collect()
        }
    };
    cx.caches.measures.insert(key, decibels.clone());
    cx.progress.finish_part();
    Ok(decibels)
}
