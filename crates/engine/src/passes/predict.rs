//! Running models over the scored samples.

use std::borrow::Cow;

use clipscope_formats::Role;
use clipscope_model::{Arithmetic, Kind, Plan, Program, SlotId, Values};

use super::reference::{Reals, Reference};
use crate::{
    Error, Monitor,
    batches::Samples,
    cache::key,
    context::Context,
    metric::{Predictions, Tally, Task, kl_divergence, log_probabilities},
    runner::Runner,
};

const MILESTONES: usize = 256;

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
    let keys: Vec<u64> = plans.iter().map(|plan| key((plan, arithmetic, samples.identity()))).collect();
    let mut all: Vec<Predictions> =
        keys.iter().map(|&key| cx.caches.predictions.get(key).unwrap_or_default()).collect();
    let mut runners = Vec::new();
    for (nth, plan) in plans.iter().enumerate().filter(|(nth, _)| all[*nth].samples < total) {
        runners.push((nth, (!plan.is_float()).then(|| cx.load(plan, arithmetic)).transpose()?));
    }
    let sizes =
        runners.iter().filter_map(|runner| Some(cx.device.batch_for_outputs(runner.1.as_ref()?.program())));
    let size = sizes.min().unwrap_or_else(|| cx.device.batch_for_outputs(&Program::float(cx.network())));
    let nodes = Vec::from_iter(cx.network().outputs().iter().map(|output| output.node));
    // A classifier's score needs no reference, so its noise is measured only where that is kept.
    let is_classifier = nodes.len() == 1 && matches!(cx.workload.task, Task::Scores(_));
    let mut reference = Reference::new(cx, samples, nodes);
    let measured = if is_classifier { reference.kept.max(1) } else { total };

    let done = all.iter().map(|so_far| so_far.samples).min().unwrap_or(total);
    let (mut batches, stretch) = (samples.batches(size).after(done), total.div_ceil(MILESTONES));
    while let Some(batch) = batches.next(&mut cx.progress).await? {
        let range = batch.range.clone();
        let runs_float =
            runners.iter().any(|(nth, runner)| runner.is_none() && all[*nth].samples < range.end);
        let clean = if runs_float || range.start < measured {
            batches.during(reference.of(cx, &batch)).await?
        } else {
            Reals::new()
        };
        // Keeping and comparing cost as much as all that came before, so they happen a fixed number of times.
        let is_milestone =
            range.start / stretch != range.end / stretch || range.end == total || range.start == 0;
        for (nth, runner) in &mut runners {
            let predictions = &mut all[*nth];
            if predictions.samples < range.end {
                let ahead = predictions.samples - range.start;
                let noisy = match runner {
                    Some(runner) => {
                        Cow::Owned(batches.during(run(cx, runner, &batch.input, ahead, predictions)).await?)
                    }
                    None => Cow::Borrowed(&clean),
                };
                for sample in ahead..range.len() {
                    let clean = Some(&clean).filter(|_| predictions.samples < measured);
                    add_sample(cx, plans[*nth], predictions, clean, &noisy, sample);
                }
            }
            if is_milestone {
                cx.caches.predictions.insert(keys[*nth], predictions.clone());
            }
        }
        if is_milestone {
            on_batch(cx, &all);
        }
    }
    cx.progress.finish_part();
    Ok(all)
}

/// Returns the outputs, and adds the last sums to the digest, but for those of the first `ahead` samples.
async fn run(
    cx: &Context<'_, impl Monitor>,
    runner: &mut Runner<'_>,
    input: &[f32],
    ahead: usize,
    predictions: &mut Predictions,
) -> Result<Reals, Error> {
    let outputs = runner.program().outputs().to_vec();
    let digested = last_sums(runner.program());
    let values = runner.run(input, &Vec::from_iter(outputs.iter().copied().chain(digested))).await?;
    let slots = runner.program().slots();
    if let (Some(slot), Some(Values::Sums(sums))) = (digested, values.last()) {
        predictions.add_sums(&sums[ahead * slots[slot].shape.size()..]);
    }
    let reals: Reals = outputs.iter().zip(&values).map(|(&slot, values)| slots[slot].reals(values)).collect();
    let nodes = Vec::from_iter(cx.network().outputs().iter().map(|output| output.node));
    cx.workload.check_finite(&nodes, &reals).map(|()| reals)
}

/// The first output if it is sums. If float follows the last layer, they are the last sums before that.
fn last_sums(program: &Program) -> Option<SlotId> {
    let (first, is_sums) =
        (program.outputs()[0], |slot: SlotId| matches!(program.slots()[slot].kind, Kind::Sums { .. }));
    let is_weighted = |slot: SlotId| {
        program.writer(slot).is_some_and(|step| step.kernel.conv().is_some_and(|conv| conv.fan_in() > 1))
    };
    (0..=first).rev().find(|&slot| is_sums(slot) || is_weighted(slot)).filter(|&slot| is_sums(slot))
}

/// `nth` is the sample's place among these outputs.
fn add_sample(
    cx: &Context<'_, impl Monitor>,
    plan: &Plan,
    predictions: &mut Predictions,
    clean: Option<&Reals>,
    noisy: &Reals,
    nth: usize,
) {
    let (network, workload, index) = (cx.network(), cx.workload, cx.scored.indices[predictions.samples]);
    predictions.samples += 1;
    for (place, output) in network.outputs().iter().enumerate() {
        let shape = network.nodes()[output.node].shape;
        let noisy = &noisy[place][nth * shape.size()..][..shape.size()];
        let rounded = plan.nodes[output.node].finished.map(|levels| {
            let level = |&value: &f64| f64::from(levels.code(value as f32) as f32 * levels.step);
            Vec::from_iter(workload.finished(output, noisy).iter().map(level))
        });
        if let (0, Some(mut answer)) = (place, workload.task.answer(noisy)) {
            // Rounding makes ties, which the first class wins.
            answer.class = rounded.as_ref().and_then(|it| workload.task.answer(it)).unwrap_or(answer).class;
            predictions.answers.push(answer);
        }
        let Some(clean) = clean.map(|all| &all[place][nth * shape.size()..][..shape.size()]) else {
            continue;
        };
        if let (Task::Scores(_), 0) = (workload.task, place) {
            let (total, samples) = predictions.divergence;
            predictions.divergence =
                (total + kl_divergence(&log_probabilities(clean), &log_probabilities(noisy)), samples + 1);
        }
        if predictions.tallies.len() == place {
            predictions.tallies.push(Tally::new(workload.interface.role(&output.name), shape.channels));
        }
        let [clean, noisy] = [clean, noisy].map(|values| workload.finished(output, values));
        // Logits are not on the scale of their targets.
        let has_targets = place == 0
            && workload.task == Task::Signal
            && workload.interface.role(&workload.network.outputs()[0].name) != Role::Scores;
        let target = cx.scored.images.target(index).filter(|_| has_targets);
        predictions.tallies[place].add(&clean, rounded.as_deref().unwrap_or(&noisy), target);
    }
}
