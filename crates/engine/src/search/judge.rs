//! A whole model on the calibration samples, and how likely it is to keep a goal on others.

use clipscope_experiment::{Candidate, Goal, OutputReport};
use clipscope_model::{Arithmetic, Plan, Settings};

use super::widths_of;
use crate::{
    Error, Monitor,
    batches::Samples,
    context::Context,
    export::file_bytes,
    metric::{Scorer, Task},
    passes::{Quantized, predict_together, quantize},
};

/// A smaller model must keep a drop by this many standard errors, which a normal error exceeds one time in ten.
const MARGIN: f64 = 1.28;
/// Likewise for a ratio, beside its own interval.
const MARGIN_DB: f64 = 0.5;

pub(super) struct Tried {
    pub(super) candidate: Candidate,
    /// The noise that it has, as a multiple of what the goal allows: at the least, and at the most.
    pub(super) load: [f64; 2],
    /// Its divergence from float, to compare with others.
    pub(super) divergence: f64,
}

pub(super) async fn try_out(
    cx: &mut Context<'_, impl Monitor>,
    settings: &Settings,
    goal: Goal,
) -> Result<(Tried, Quantized), Error> {
    let whole = quantize(cx, settings).await?;
    // A ratio needs few samples, so it can do without those that the rounding was fitted to.
    let is_held_out = goal.min_snr.is_some() && goal.max_drop.is_none() && cx.held_out().count() > 1;
    let samples = if is_held_out { cx.held_out() } else { cx.calibration() };
    cx.progress.begin("Trying the widths", 1);
    let scored = std::mem::replace(&mut cx.scored, samples);
    let runs =
        predict_together(cx, &[&Plan::float(cx.network()), &whole.plan], Arithmetic::Integer, |_, _| {})
            .await;
    cx.scored = scored;
    let (runs, task, data) = (runs?, cx.workload.task, &cx.workload.data);
    // The labels of a data set apart may number the classes otherwise.
    let is_same_data =
        data.train.iter().chain([&data.test]).any(|images| std::ptr::eq(images, samples.images));
    let labels = samples.labels().filter(|_| is_same_data && scored.labels().is_some());
    let score = Scorer::new(task, labels, &runs[0], samples.count()).score(&runs[1]);
    let snr_db = OutputReport::lowest_snr(&runs[1].outputs(cx.network()));

    let of_drop = goal.max_drop.map(|points| {
        // A layer can learn a few samples by heart, which the held-out ones show.
        let answers = samples.indices.iter().zip(runs[0].answers.iter().zip(&runs[1].answers));
        let flipped =
            answers.filter(|(index, (a, b))| a.class != b.class && cx.held_out().indices.contains(index));
        let changed = (1.0 - score.agreement.unwrap_or(1.0))
            .max(flipped.count() as f64 / cx.held_out().count().max(1) as f64);
        let drop = match (score.accuracy, scored.labels()) {
            (Some(_), _) => -score.against_float.estimate,
            // Many changed answers were wrong before, or turn right.
            (None, Some(_)) => changed / 2.0,
            (None, None) => changed,
        };
        let [seen, unseen] = [samples, scored].map(|it| (it.count() as f64).recip());
        let error = ((changed + seen) * (seen + unseen)).sqrt();
        // Answers change in proportion to the noise's amplitude.
        [drop - error, drop.max(changed / 8.0) + MARGIN * error]
            .map(|drop| (drop.max(0.0) / (points / 100.0).max(1e-4)).powi(2))
    });
    let of_ratio = goal.min_snr.zip(snr_db).map(|(least, found)| {
        let reach = if task == Task::Signal {
            score.against_float.estimate - score.against_float.low
        } else {
            MARGIN_DB
        };
        [0.0, MARGIN_DB + reach].map(|margin| libm::pow(10.0, (least + margin - found) / 10.0))
    });
    let load = of_drop.into_iter().chain(of_ratio).fold([0.0f64; 2], |a, b| [a[0].max(b[0]), a[1].max(b[1])]);
    let candidate = Candidate {
        settings: settings.clone(),
        weight_bits: widths_of(cx.network(), &whole.plan),
        file_bytes: file_bytes(cx, &whole.plan, settings)?,
        score,
        snr_db,
    };
    let divergence = runs[1].kl_divergence().unwrap_or(-snr_db.unwrap_or(f64::MAX));
    Ok((Tried { candidate, load, divergence }, whole))
}
