//! How far all of a model's outputs are from the float model's, on samples that are not scored.

use std::sync::Arc;

use clipscope_model::{Arithmetic, Plan};

use crate::{
    Error, Monitor,
    batches::Samples,
    cache::key,
    context::Context,
    device::Runner,
    metric::{Excerpt, Powers, kl_divergence, log_probabilities},
    predictions::Response,
    workload::Selection,
};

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
        None => {
            let float = match cx.caches.responses.get(key(samples.indices)) {
                Some(float) => float,
                None => Arc::new(response(cx, cx.load_float()?, samples).await?),
            };
            cx.caches.responses.insert(key(samples.indices), float.clone());
            let quantized = response(cx, cx.load(plan, arithmetic)?, samples).await?;
            let of_other = |(clean, noisy): (&Vec<f32>, &Vec<f32>)| {
                let mut powers = Powers::default();
                powers.add(clean.iter().zip(noisy).map(|(&clean, &noisy)| (clean.into(), noisy.into())));
                powers.noise_share() / 2.0
            };
            let others: f64 = float.others.iter().zip(&quantized.others).map(of_other).sum();
            let [clean, noisy] =
                [&*float, &quantized].map(|it| it.log_probabilities.chunks(cx.network().classes()));
            clean.zip(noisy).map(|(clean, noisy)| kl_divergence(clean, noisy) + others).collect()
        }
    };
    cx.caches.measures.insert(known, divergences.clone());
    cx.progress.finish_part();
    Ok(divergences)
}

async fn response(
    cx: &mut Context<'_, impl Monitor>,
    mut runner: Runner<'_>,
    samples: Selection<'_>,
) -> Result<Response, Error> {
    let network = cx.network();
    let nodes: Vec<usize> = network.outputs().iter().map(|output| output.node).collect();
    let mut response = Response { log_probabilities: Vec::new(), others: vec![Vec::new(); nodes.len() - 1] };
    let mut batches = samples.batches(cx.device.batch(runner.program()));
    while let Some(batch) = batches.next(&mut cx.progress).await? {
        let outputs = runner.reals(&batch.input, &nodes).await?;
        response.log_probabilities.extend(outputs[0].chunks(network.classes()).flat_map(log_probabilities));
        for (kept, values) in response.others.iter_mut().zip(&outputs[1..]) {
            let size = (values.len() / batch.range.len()) as u64;
            kept.extend(
                Excerpt::new(samples.count() as u64 * size, nodes.len())
                    .of(batch.range.start as u64 * size, values),
            );
        }
    }
    Ok(response)
}
