//! One figure for how far all of a model's outputs are from the float model's, on the calibration samples.

use clipscope_formats::Finish;
use clipscope_model::{Arithmetic, Plan};

use crate::{
    Error, Monitor,
    batches::Samples,
    cache::key,
    context::Context,
    device::Runner,
    metric::{Excerpt, Powers},
};

/// What a model gives on the calibration samples.
pub(super) struct Response {
    log_probabilities: Vec<f64>,
    /// An excerpt of each output after the first.
    others: Vec<Vec<f32>>,
}

/// The KL divergence of the scores, summed over the samples. Any other output counts as a Gaussian as wide as its own
/// signal, whose divergence is half the noise's share of the power. `float` keeps the float model's response between
/// calls.
pub(super) async fn divergence(
    cx: &mut Context<'_, impl Monitor>,
    plan: &Plan,
    arithmetic: Arithmetic,
    float: &mut Option<Response>,
) -> Result<f64, Error> {
    let key = key(("divergence", plan, arithmetic));
    let divergence = match cx.caches.measures.get(key) {
        Some(known) => known[0],
        None => {
            let float = match float {
                Some(float) => float,
                None => float.insert(response(cx, cx.load_float()?).await?),
            };
            let quantized = response(cx, cx.load(plan, arithmetic)?).await?;
            let scores = float.log_probabilities.iter().zip(quantized.log_probabilities);
            let of_other = |(clean, noisy): (&Vec<f32>, Vec<f32>)| {
                let mut powers = Powers::default();
                powers.add(clean.iter().zip(noisy).map(|(&clean, noisy)| (clean.into(), noisy.into())));
                cx.calibration().count() as f64 * powers.noise_share() / 2.0
            };
            scores.map(|(p, q)| p.exp() * (p - q)).sum::<f64>()
                + float.others.iter().zip(quantized.others).map(of_other).sum::<f64>()
        }
    };
    cx.caches.measures.insert(key, vec![divergence]);
    cx.progress.finish_part();
    Ok(divergence)
}

async fn response(cx: &mut Context<'_, impl Monitor>, mut runner: Runner<'_>) -> Result<Response, Error> {
    let (network, samples) = (cx.network(), cx.calibration());
    let nodes: Vec<usize> = network.outputs().iter().map(|output| output.node).collect();
    let mut response = Response { log_probabilities: Vec::new(), others: vec![Vec::new(); nodes.len() - 1] };
    let mut batches = samples.batches(cx.device.batch(runner.program()));
    while let Some(batch) = batches.next(&mut cx.progress).await? {
        let outputs = runner.reals(&batch.input, &nodes).await?;
        let rows = outputs[0].chunks(network.classes());
        response.log_probabilities.extend(rows.flat_map(|logits| Finish::LogSoftmax.apply(logits)));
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
