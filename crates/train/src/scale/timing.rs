//! One cell of a scaling experiment: real steps, with the device idle at the end of each.

use std::time::Instant;

use clipscope_experiment::{Measured, Timeline};
use serde::{Deserialize, Serialize};

use super::Scaling;
use crate::{
    Run, TrainError,
    feed::{Batch, Draw},
    hardware::Worker,
    learner::Step,
    parameter::Role,
    replica::{Duties, Replica},
    stop::Stop,
};

/// This learning rate is low enough that no batch diverges. It has no effect on the time.
const RATE: f64 = 1e-3;

#[derive(Serialize, Deserialize)]
pub(super) struct Timed {
    pub(super) epoch_seconds: f64,
    pub(super) measured: Measured,
    pub(super) gradient_bytes: usize,
    pub(super) buffer_bytes: usize,
    pub(super) coded_bytes: usize,
}

/// One worker's seconds in one step.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct Costs {
    loading: f64,
    compute: f64,
    hidden: f64,
    exposed: f64,
}

pub(super) fn time_epoch(run: Run, worker: Worker, scaling: &Scaling) -> Result<Timed, TrainError> {
    let (cluster, group) = (worker.cluster.clone(), worker.group.clone());
    let mut replica = Replica::new(run, worker, Duties::default())?;
    match replica.find_static_clips().and_then(|()| replica.share_static_clips()) {
        Err(Stop::Failed(error)) => return Err(error),
        Err(Stop::Interrupted | Stop::Diverged(_)) => {
            return Err(TrainError::Input("the model's clips are not finite. Give another model".into()));
        }
        Ok(()) => {}
    }
    let report = replica.report().clone();
    let steps = report.steps_per_epoch();
    let timed_steps = scaling.steps.map_or(steps, |most| most.clamp(1, steps));
    let (feed, shard, draw) = (replica.train.clone(), group.shard(), Draw { seed: report.seed, epoch: 0 });
    let first = |count: usize| feed.shuffled(draw, &report.recipe, shard, 0..count);
    // A few steps that stand for an epoch must have full batches, from loaders that are under way.
    let mut steady = std::iter::repeat_with(|| first((steps - 1).max(1))).flatten();
    take_steps(&mut replica, draw, steady.by_ref().take(scaling.warmup_steps))?;
    group.all_gather(&[0u8])?;
    let start = Instant::now();
    let mut taken = match timed_steps < steps {
        true => take_steps(&mut replica, draw, steady.take(timed_steps))?,
        false => take_steps(&mut replica, draw, first(steps))?,
    };
    let seconds = group.all_gather(&[start.elapsed().as_secs_f64()])?.into_iter().fold(0.0, f64::max);
    let costs = of_slowest(&group.exchange(&taken.iter().map(|step| step.0).collect::<Vec<_>>())?);

    // Computation grows with the images, of which a last batch has fewer. Communication grows with the steps.
    let per_step = steps as f64 / timed_steps as f64;
    let shard = report.data.train_samples.div_ceil(group.size());
    let per_image = shard as f64 / shard.min(timed_steps.saturating_mul(report.recipe.batch)) as f64;
    taken.sort_by(|a, b| a.1.update.end.total_cmp(&b.1.update.end));
    Ok(Timed {
        coded_bytes: taken[0].2,
        epoch_seconds: (seconds - costs.exposed) * per_image + costs.exposed * per_step,
        measured: Measured {
            cluster,
            timed_steps,
            extrapolated: timed_steps < steps,
            loading_seconds: costs.loading * per_image,
            compute_seconds: costs.compute * per_image,
            hidden_communication_seconds: costs.hidden * per_step,
            exposed_communication_seconds: costs.exposed * per_step,
            timeline: (group.size() > 1).then(|| taken.swap_remove(timed_steps / 2).1),
        },
        gradient_bytes: 4 * (replica.learner.count(Role::Trained) + replica.learner.count(Role::Clip)),
        buffer_bytes: 4 * replica.learner.count(Role::Statistic),
    })
}

fn take_steps(
    replica: &mut Replica,
    draw: Draw,
    batches: impl Iterator<Item = Result<Batch, clipscope_engine::Error>>,
) -> Result<Vec<(Costs, Timeline, usize)>, TrainError> {
    let (mut taken, mut start) = (Vec::new(), Instant::now());
    for batch in batches {
        let loading = start.elapsed().as_secs_f64();
        let Step { timeline, exposed_seconds: exposed, coded_bytes, .. } =
            replica.learner.step(batch?, draw, RATE, None)?;
        replica.learner.wait()?;
        let compute =
            std::mem::replace(&mut start, Instant::now()).elapsed().as_secs_f64() - loading - exposed;
        taken.push((
            Costs { loading, compute, hidden: timeline.hidden_seconds(), exposed },
            timeline,
            coded_bytes,
        ));
    }
    Ok(taken)
}

/// Adds up the costs of each step's busiest worker, since the others' communication is mostly waiting for it.
fn of_slowest(workers: &[Vec<Costs>]) -> Costs {
    let slowest = |step: usize| {
        let work = |costs: &Costs| costs.loading + costs.compute;
        workers.iter().map(|steps| steps[step]).max_by(|a, b| work(a).total_cmp(&work(b)))
    };
    (0..workers[0].len()).filter_map(slowest).fold(Costs::default(), |total, step| Costs {
        loading: total.loading + step.loading,
        compute: total.compute + step.compute,
        hidden: total.hidden + step.hidden,
        exposed: total.exposed + step.exposed,
    })
}
