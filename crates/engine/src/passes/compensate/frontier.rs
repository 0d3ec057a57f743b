//! The values that samples have just before a layer, in the float network and in the quantized one.
//!
//! Keeping them lets each sample go through each layer once, so time is linear in depth. Early layers have large values
//! and many rows in each, so they hold few samples. More join as the values shrink.

use std::{collections::BTreeMap, ops::Range};

use clipscope_model::{Network, Plan, Program, Values};
use clipscope_quant::Cpu;

use crate::{Error, Monitor, batches::Samples, context::Context, runner::Runner, workload::Selection};

/// The most floats that are held for each of the two networks: 128 MB.
const MOST_VALUES: usize = 1 << 25;
const FEWEST_SAMPLES: usize = 4;

/// Some samples' values, by node. The float network's come first.
pub(super) struct Bundle {
    pub(super) samples: Range<usize>,
    pub(super) values: [BTreeMap<usize, Vec<f32>>; 2],
}

pub(super) struct Frontier<'a> {
    network: &'a Network,
    samples: Selection<'a>,
    /// The first node after the input, and every layer. Each has the number of samples that are held before it.
    cuts: Vec<(usize, usize)>,
    /// The cut that the bundles have reached.
    reached: usize,
    pub(super) bundles: Vec<Bundle>,
}

impl<'a> Frontier<'a> {
    pub(super) fn new(network: &'a Network, samples: Selection<'a>) -> Self {
        let (nodes, mut held) = (network.nodes(), samples.count());
        let is_cut = |&node: &usize| node == 1 || nodes[node].layer().is_some();
        // The number never falls, since a sample that was let go would have to start again from the input.
        let with_samples = |cut: usize| {
            let values: usize =
                network.read_by(cut..nodes.len()).iter().map(|&node| nodes[node].shape.size()).sum();
            held = held.min((MOST_VALUES / values).max(FEWEST_SAMPLES));
            (cut, held)
        };
        let mut cuts: Vec<(usize, usize)> = (1..nodes.len()).rev().filter(is_cut).map(with_samples).collect();
        cuts.reverse();
        Self { network, samples, cuts, reached: 0, bundles: Vec::new() }
    }

    pub(super) fn samples(&self) -> usize {
        self.bundles.last().map_or(0, |bundle| bundle.samples.end)
    }

    /// Moves on to just before a layer. All layers before it must have their codes.
    ///
    /// A sample that joins late takes the same stretches as the others did, so no value depends on when it joined.
    pub(super) async fn advance(
        &mut self,
        cx: &mut Context<'_, impl Monitor>,
        plan: &Plan,
        layer: usize,
    ) -> Result<(), Error> {
        let goal = self.cuts.partition_point(|cut| cut.0 < layer);
        for cut in (self.reached..goal).filter(|_| !self.bundles.is_empty()).collect::<Vec<_>>() {
            let mut stretch = self.stretch(cx, plan, cut)?;
            for bundle in &mut self.bundles {
                cx.progress.check_in(0, 1).await?;
                stretch.run(bundle).await?;
            }
        }
        self.reached = goal;
        let joining = self.samples.first(self.cuts[goal].1);
        if joining.count() == self.samples() {
            return Ok(());
        }
        let mut stretches =
            (0..goal).map(|cut| self.stretch(cx, plan, cut)).collect::<Result<Vec<_>, _>>()?;
        let values: usize = self.network.nodes().iter().map(|node| node.shape.size()).sum();
        let size = (MOST_VALUES / 2 / values).max(1).next_multiple_of(cx.device.threads());
        let mut batches = joining.batches(size).after(self.samples());
        while let Some(batch) = batches.read_next()? {
            cx.progress.check_in(0, 1).await?;
            let input = BTreeMap::from([(0, batch.input)]);
            let mut bundle = Bundle { samples: batch.range, values: [input.clone(), input] };
            for stretch in &mut stretches {
                cx.progress.check_in(0, 1).await?;
                stretch.run(&mut bundle).await?;
            }
            self.bundles.push(bundle);
        }
        Ok(())
    }

    fn stretch<'d>(
        &self,
        cx: &Context<'d, impl Monitor>,
        plan: &Plan,
        cut: usize,
    ) -> Result<Stretch<'d>, Error> {
        let (network, nodes) = (self.network, self.cuts[cut].0..self.cuts[cut + 1].0);
        let load = |plan: &Plan| cx.device.load(Program::lower_part(network, plan, nodes.clone()));
        Ok(Stretch {
            runners: [load(&Plan::float(network))?, load(plan)?],
            reads: network.read_by(nodes.clone()),
            writes: network.left_by(nodes.clone()),
            live: network.read_by(nodes.end..network.nodes().len()),
        })
    }
}

/// The nodes from one cut to the next, in both networks.
struct Stretch<'device> {
    runners: [Runner<'device>; 2],
    reads: Vec<usize>,
    writes: Vec<usize>,
    /// The nodes that are still to be read after it.
    live: Vec<usize>,
}

impl Stretch<'_> {
    async fn run(&mut self, bundle: &mut Bundle) -> Result<(), Error> {
        for (runner, values) in self.runners.iter_mut().zip(&mut bundle.values) {
            let (slots, samples) = (runner.program().outputs().to_vec(), bundle.samples.len());
            let results = match self.reads[..] {
                [only] => runner.run(&values[&only], &slots).await?,
                _ => {
                    let reads: Vec<&[f32]> = self.reads.iter().map(|node| &values[node][..]).collect();
                    let mut input = vec![0.0; reads.iter().map(|all| all.len()).sum()];
                    let len = input.len() / samples;
                    Cpu::Simd.change_chunks(&mut input, len, |at, mut sample| {
                        for own in reads.iter().flat_map(|all| all.chunks(all.len() / samples).nth(at / len))
                        {
                            sample
                                .split_off_mut(..own.len())
                                .expect("it has room for all")
                                .copy_from_slice(own);
                        }
                    });
                    runner.run(&input, &slots).await?
                }
            };
            values.retain(|node, _| self.live.contains(node));
            values.extend(self.writes.iter().copied().zip(results.into_iter().map(Values::into_floats)));
        }
        Ok(())
    }
}
