//! How far all of a model's outputs are from the float model's, on samples that are not scored.

use clipscope_model::{Arithmetic, Output, Plan};

use super::reference::Reference;
use crate::{
    Error, Monitor,
    batches::Samples,
    cache::key,
    context::Context,
    metric::{Powers, Task, kl_divergence, log_probabilities, noise_share, noise_shares_of_rows},
    workload::Selection,
};

/// A longer row has enough values to show its own power.
const LONGEST_SHORT_ROW: usize = 256;

/// For each sample, the KL divergence of its scores. Any other output counts as a Gaussian as wide as its own signal,
/// whose divergence is half the noise's share of the power.
pub(crate) async fn divergences(
    cx: &mut Context<'_, impl Monitor>,
    plan: &Plan,
    arithmetic: Arithmetic,
    samples: Selection<'_>,
) -> Result<Vec<f64>, Error> {
    let known = key(("divergence", plan, arithmetic, samples.indices));
    let divergences = match cx.caches.measures.get(known) {
        Some(known) => known,
        None => measure(cx, plan, arithmetic, samples).await?,
    };
    cx.caches.measures.insert(known, divergences.clone());
    cx.progress.finish_part();
    Ok(divergences)
}

async fn measure(
    cx: &mut Context<'_, impl Monitor>,
    plan: &Plan,
    arithmetic: Arithmetic,
    samples: Selection<'_>,
) -> Result<Vec<f64>, Error> {
    let network = cx.network();
    // An integer seldom changes, so the values that it is chosen from tell more.
    let judged = |output: &Output| match network.nodes()[network.before_moves(output.node)].inputs[..] {
        [source, ..] if cx.workload.interface.gives_integers(output) => source,
        _ => output.node,
    };
    let nodes: Vec<usize> = network.outputs().iter().map(judged).collect();
    let (mut reference, mut runner) =
        (Reference::new(cx, samples, nodes.clone()), cx.load(plan, arithmetic)?);
    let (mut batches, mut totals) =
        (samples.batches(cx.device.batch_for_outputs(runner.program())), vec![0.0; samples.count()]);
    let mut short_rows = vec![Vec::new(); nodes.len()];
    while let Some(batch) = batches.next(&mut cx.progress).await? {
        let clean = batches.during(reference.of(cx, &batch)).await?;
        let noisy = batches.during(runner.reals(&batch.input, &nodes)).await?;
        for (nth, &node) in nodes.iter().enumerate() {
            let shape = network.nodes()[node].shape;
            let pairs = clean[nth].chunks(shape.size()).zip(noisy[nth].chunks(shape.size()));
            for (total, (clean, noisy)) in totals[batch.range.clone()].iter_mut().zip(pairs) {
                *total += match cx.workload.task {
                    Task::Scores(_) if nth == 0 => {
                        kl_divergence(&log_probabilities(clean), &log_probabilities(noisy))
                    }
                    _ if shape.pixels() == 1 && shape.channels <= LONGEST_SHORT_ROW => {
                        short_rows[nth].push(Powers::by_channel(clean, noisy, shape.channels));
                        continue;
                    }
                    _ => noise_share(clean, noisy, shape.channels) / 2.0,
                };
            }
        }
    }
    for rows in &short_rows {
        totals.iter_mut().zip(noise_shares_of_rows(rows)).for_each(|(total, share)| *total += share / 2.0);
    }
    Ok(totals)
}
