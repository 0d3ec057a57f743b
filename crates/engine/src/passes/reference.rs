//! The float model's outputs, which every other model is measured against.

use clipscope_model::Program;

use crate::{
    Error, Monitor, batches::Batch, cache::key, context::Context, runner::Runner, workload::Selection,
};

/// The first samples' outputs are kept, up to so many values. The float model runs again for the others, so that memory
/// does not grow with the samples.
const KEPT_VALUES: usize = 1 << 22;

/// The real values of some nodes, for each of some samples.
pub(super) type Reals = Vec<Vec<f64>>;

pub(super) struct Reference<'a> {
    nodes: Vec<usize>,
    key: u64,
    /// Whether its floats may be summed in any way, since no choice comes from them.
    only_scores: bool,
    runner: Option<Runner<'a>>,
    /// How many samples are kept.
    pub(super) kept: usize,
}

impl<'a> Reference<'a> {
    pub(super) fn new(cx: &Context<'a, impl Monitor>, samples: Selection, nodes: Vec<usize>) -> Self {
        let size: usize = nodes.iter().map(|&node| cx.network().nodes()[node].shape.size()).sum();
        // An integer may be the first of several values that tie exactly.
        let has_integers = cx.network().outputs().iter().any(|it| cx.workload.interface.gives_integers(it));
        let only_scores = samples.are_scored() && !has_integers;
        Self {
            key: key((&nodes, samples.identity())),
            only_scores,
            nodes,
            runner: None,
            kept: KEPT_VALUES / size,
        }
    }

    pub(super) async fn of(
        &mut self,
        cx: &mut Context<'a, impl Monitor>,
        batch: &Batch,
    ) -> Result<Reals, Error> {
        let sizes = Vec::from_iter(self.nodes.iter().map(|&node| cx.network().nodes()[node].shape.size()));
        let mut known = cx.caches.references.take(self.key).unwrap_or_else(|| vec![Vec::new(); sizes.len()]);
        let held = known[0].len() / sizes[0];
        let reals = if batch.range.end <= held {
            let part = |(all, size): (&Vec<f32>, &usize)| {
                all[batch.range.start * size..batch.range.end * size]
                    .iter()
                    .map(|&value| value.into())
                    .collect()
            };
            Ok(known.iter().zip(&sizes).map(part).collect())
        } else {
            self.run(cx, batch).await
        };
        if let (Ok(reals), true) =
            (&reals, (batch.range.start..batch.range.end.min(self.kept)).contains(&held))
        {
            for ((all, reals), size) in known.iter_mut().zip(reals).zip(sizes) {
                let new = &reals[(held - batch.range.start) * size
                    ..(batch.range.end.min(self.kept) - batch.range.start) * size];
                all.extend(new.iter().map(|&value| value as f32));
            }
        }
        cx.caches.references.insert(self.key, known);
        reals
    }

    async fn run(&mut self, cx: &Context<'a, impl Monitor>, batch: &Batch) -> Result<Reals, Error> {
        let (network, nodes) = cx.workload.reference_for(&self.nodes);
        let runner = match &mut self.runner {
            Some(runner) => runner,
            absent => {
                let program = Program::float(network);
                absent.insert(cx.device.load(if self.only_scores {
                    program.only_scoring()
                } else {
                    program
                })?)
            }
        };
        let reals = runner.reals(&batch.input, &nodes).await?;
        cx.workload.check_finite(&self.nodes, &reals).map(|()| reals)
    }
}
