//! Running models over the scored samples.

use clipscope_model::{Arithmetic, Plan, Values};

use crate::{
    Error, Monitor,
    batches::{Batch, Samples},
    cache::key,
    context::Context,
    device::Runner,
    metric::{Excerpt, kl_divergence, log_probabilities, top_answer},
    predictions::Predictions,
};

const MILESTONES: usize = 256;

/// The KL divergence is taken on the samples that hold this many scores, since the float model's must be kept.
const KEPT_SCORES: usize = 1 << 20;

/// Runs one model, as one part of the present stage.
pub(crate) async fn predict(
    cx: &mut Context<'_, impl Monitor>,
    plan: &Plan,
    arithmetic: Arithmetic,
) -> Result<Predictions, Error> {
    Ok(predict_together(cx, &[plan], arithmetic, |_, _| {}).await?.swap_remove(0))
}

/// Runs several models batch by batch, so that `on_batch` can compare them on the way. Each resumes where a cancelled
/// job left it.
pub(crate) async fn predict_together<'a, M: Monitor>(
    cx: &mut Context<'a, M>,
    plans: &[&Plan],
    arithmetic: Arithmetic,
    mut on_batch: impl FnMut(&mut Context<'a, M>, &[Predictions]),
) -> Result<Vec<Predictions>, Error> {
    let (samples, total) = (cx.scored, cx.scored.count());
    let keys: Vec<u64> = plans.iter().map(|plan| key((plan, arithmetic, total))).collect();
    let mut all: Vec<Predictions> =
        keys.iter().map(|&key| cx.caches.predictions.get(key).unwrap_or_default()).collect();
    let mut runners = Vec::new();
    for (nth, plan) in plans.iter().enumerate().filter(|(nth, _)| all[*nth].answers.len() < total) {
        runners.push((nth, cx.load(plan, arithmetic)?));
    }
    let size = runners.iter().map(|runner| cx.device.batch(runner.1.program())).min().unwrap_or(1);
    let done = all.iter().map(|so_far| so_far.answers.len()).min().unwrap_or(total);
    let (mut batches, stretch) = (samples.batches(size).after(done), total.div_ceil(MILESTONES));
    while let Some(Batch { range, input }) = batches.next(&mut cx.progress).await? {
        // Keeping and comparing cost as much as all that came before, so they happen a fixed number of times.
        let is_milestone =
            range.start / stretch != range.end / stretch || range.end == total || range.start == 0;
        for (nth, runner) in &mut runners {
            let ahead = (all[*nth].answers.len() - range.start) * cx.network().sample_size();
            if ahead < input.len() {
                let is_float = plans[*nth].nodes.iter().all(|node| node.inputs.is_empty())
                    && plans[*nth].equalization.is_none();
                extend(cx, &mut all[*nth], runner, &input[ahead..], is_float).await?;
            }
            if is_milestone {
                cx.caches.predictions.insert(keys[*nth], all[*nth].clone());
            }
        }
        if is_milestone {
            on_batch(cx, &all);
        }
    }
    cx.progress.finish_part();
    Ok(all)
}

async fn extend(
    cx: &mut Context<'_, impl Monitor>,
    predictions: &mut Predictions,
    runner: &mut Runner<'_>,
    input: &[f32],
    is_float: bool,
) -> Result<(), Error> {
    let (outputs, slots) = (cx.network().outputs(), runner.program().outputs().to_vec());
    let (values, done) = (runner.run(input, &slots).await?, predictions.answers.len() as u64);
    if let Values::Sums(sums) = &values[0] {
        predictions.add_sums(sums);
    }
    predictions.excerpts.resize(outputs.len(), Vec::new());
    for (nth, (output, values)) in outputs.iter().zip(&values).enumerate() {
        let slot = &runner.program().slots()[slots[nth]];
        let (mut reals, size) = (slot.reals(values), slot.shape.size());
        if !reals.iter().all(|real| real.is_finite()) {
            return Err(cx.workload.overflow(output.node));
        }
        if nth == 0 {
            compare_scores(&mut cx.caches.float_scores, predictions, reals.chunks(size), is_float);
            predictions.answers.extend(reals.chunks(size).map(top_answer));
        }
        if let Some(finish) = cx.workload.interface.finish(&output.name) {
            reals = reals.chunks(size).flat_map(|row| finish.apply(row)).collect();
        }
        let excerpt = Excerpt::new(cx.scored.count() as u64 * size as u64, outputs.len());
        predictions.excerpts[nth].push(excerpt.of(done * size as u64, &reals).collect());
    }
    Ok(())
}

/// The float model runs first, and leaves its scores for the others. `rows` follow the samples already answered.
fn compare_scores<'a>(
    float_scores: &mut Vec<f32>,
    predictions: &mut Predictions,
    rows: impl Iterator<Item = &'a [f64]>,
    is_float: bool,
) {
    for (sample, logits) in
        (predictions.answers.len()..).zip(rows).take_while(|(sample, row)| sample * row.len() < KEPT_SCORES)
    {
        let scores = || log_probabilities(logits);
        match (float_scores.get(sample * logits.len()..).and_then(|rest| rest.get(..logits.len())), is_float)
        {
            (None, true) => float_scores.extend(scores()),
            (Some(float), false) => {
                let (total, samples) = predictions.divergence;
                predictions.divergence = (total + kl_divergence(float, &scores()), samples + 1);
            }
            (Some(_), true) | (None, false) => {}
        }
    }
}
