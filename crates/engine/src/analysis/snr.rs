//! Signal-to-noise ratios at the layers' outputs, before any ReLU.

use clipscope_experiment::{LayerSnr, Snr, Steps};
use clipscope_model::{Arithmetic, Plan, Program, Settings};
use clipscope_quant::Method;

use super::Basis;
use crate::{
    Error, Monitor, batches::Samples, cache::key, context::Context, metric::Powers, passes::calibrate,
    workload::Selection,
};

const MOST_SAMPLES: usize = 256;
/// A layer's harm takes a run of the whole model, so it gets the samples that make about this many multiply-adds.
const WORK_A_LAYER: u64 = 1 << 30;
const FEWEST_SAMPLES: usize = 8;

pub(super) async fn snr(
    cx: &mut Context<'_, impl Monitor>,
    basis: &Basis<'_>,
    baseline: Option<Method>,
) -> Result<Snr, Error> {
    let all = cx.calibration();
    let samples = Selection { indices: &spread(all.indices, MOST_SAMPLES), ..all };
    let runs = 1 + usize::from(basis.baseline.is_some());
    cx.progress.begin("Measuring noise", runs * (1 + 2 * cx.network().layers().count()));
    let layers = layer_ratios(cx, basis.main.plan, basis.settings, basis.steps, samples).await?;
    let baseline = match basis.baseline.zip(baseline) {
        Some((run, method)) => {
            let settings = basis.settings.clone().with_method(method);
            Some(layer_ratios(cx, run.plan, &settings, basis.steps, samples).await?)
        }
        None => None,
    };
    Ok(Snr { samples: samples.count(), layers, baseline })
}

/// Compensated codes make up for other layers' errors, so a layer alone has its nearest ones.
async fn layer_ratios(
    cx: &mut Context<'_, impl Monitor>,
    plan: &Plan,
    settings: &Settings,
    steps: Steps,
    samples: Selection<'_>,
) -> Result<Vec<LayerSnr>, Error> {
    let (network, nearest) = (cx.network(), calibrate(cx, settings, steps).await?);
    let nodes: Vec<usize> = network.layers().map(|layer| layer.0).collect();
    let mut layers = Vec::new();
    for (&node, accumulated) in nodes.iter().zip(decibels(cx, plan, &nodes, samples).await?) {
        layers.push(LayerSnr {
            name: network.nodes()[node].name.clone(),
            own_db: finite(decibels(cx, &nearest.only(&[node]), &[node], samples).await?[0]),
            output_db: at_the_outputs(cx, &nearest, node).await?,
            accumulated_db: finite(accumulated),
        });
    }
    Ok(layers)
}

/// The ratio of the noisiest output, with only this layer of the plan and the operators that it feeds quantized.
pub(super) async fn at_the_outputs(
    cx: &mut Context<'_, impl Monitor>,
    nearest: &Plan,
    layer: usize,
) -> Result<Option<f64>, Error> {
    let (network, all) = (cx.network(), cx.calibration());
    let outputs: Vec<usize> = network.outputs().iter().map(|output| output.node).collect();
    let affordable = (WORK_A_LAYER / Program::float(network).work_per_sample().max(1)) as usize;
    let indices = spread(&spread(all.indices, MOST_SAMPLES), affordable.max(FEWEST_SAMPLES));
    let (plan, few) =
        (nearest.only(&network.layer_with_followers(layer)), Selection { indices: &indices, ..all });
    Ok(decibels(cx, &plan, &outputs, few).await?.into_iter().filter_map(finite).reduce(f64::min))
}

fn spread(indices: &[usize], most: usize) -> Vec<usize> {
    indices.iter().copied().step_by(indices.len().div_ceil(most)).collect()
}

fn finite(decibels: f64) -> Option<f64> {
    Some(decibels).filter(|decibels| decibels.is_finite())
}

async fn decibels(
    cx: &mut Context<'_, impl Monitor>,
    plan: &Plan,
    nodes: &[usize],
    samples: Selection<'_>,
) -> Result<Vec<f64>, Error> {
    let key = key(("snr", plan, nodes, samples.indices));
    let decibels = match cx.caches.measures.get(key) {
        Some(known) => known,
        None => {
            let mut float = cx.load(&plan.only(&[]), Arithmetic::Integer)?;
            let mut quantized = cx.load(plan, Arithmetic::Integer)?;
            let mut batches = samples.batches(cx.device.batch(quantized.program()).div_ceil(4));
            let mut powers = vec![Powers::default(); nodes.len()];
            while let Some(batch) = batches.next(&mut cx.progress).await? {
                let clean = float.reals(&batch.input, nodes).await?;
                let noisy = quantized.reals(&batch.input, nodes).await?;
                for (powers, (clean, noisy)) in powers.iter_mut().zip(clean.into_iter().zip(noisy)) {
                    powers.extend(clean.into_iter().zip(noisy));
                }
            }
            powers.into_iter().map(Powers::decibels).collect()
        }
    };
    cx.caches.measures.insert(key, decibels.clone());
    cx.progress.finish_part();
    Ok(decibels)
}
