//! The range of each channel, from which the network is equalized.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, PoisonError},
};

use clipscope_model::{Equalization, usual_range};
use clipscope_quant::ChannelRanges;

use super::observe::operands;
use crate::{Error, Monitor, batches::Samples, context::Context};

/// More samples than this hardly change a range, and the clips are found on the others too.
const MOST_SAMPLES: usize = 64;

/// A unit has shown its range once it has been nonzero this many times.
const ENOUGH_FIRINGS: f32 = 32.0;

/// It depends on no setting, so a change to one layer leaves every other layer's values as they were.
pub(super) async fn equalization(cx: &mut Context<'_, impl Monitor>) -> Result<Arc<Equalization>, Error> {
    if let Some(known) = &cx.caches.equalization {
        return Ok(known.clone());
    }
    let (network, mut runner) = (cx.network(), cx.load_float()?);
    let nodes = operands(network, false);
    let slots: Vec<_> = nodes.iter().map(|&node| runner.program().slot_of(node)).collect();
    let start = |&node: &usize| {
        let node = &network.nodes()[node];
        // A larger map sees enough values of every channel, and one feature's range says nothing of another's.
        let counted = if node.shape.pixels() == 1 && !node.is_balance() { node.shape.channels } else { 0 };
        Mutex::new((ChannelRanges::new(node.shape.channels), vec![0; counted]))
    };
    let seen: Vec<Mutex<(ChannelRanges, Vec<u32>)>> = nodes.iter().map(start).collect();
    let see = |nth: usize, values: &[f32]| {
        let (ranges, firings) = &mut *seen[nth].lock().unwrap_or_else(PoisonError::into_inner);
        ranges.add(values);
        if !firings.is_empty() {
            for sample in values.chunks(firings.len()) {
                firings.iter_mut().zip(sample).for_each(|(count, &value)| *count += u32::from(value != 0.0));
            }
        }
    };
    let samples = cx.fitting().first(MOST_SAMPLES);
    let mut batches = samples.batches(cx.device.batch(runner.program()));
    while let Some(batch) = batches.next(&mut cx.progress).await? {
        runner.observe(&batch.input, &slots, see).await?;
    }
    let seen = seen.into_iter().map(|it| it.into_inner().unwrap_or_else(PoisonError::into_inner));
    let ends = seen.map(|(ranges, firings)| widened(ranges.ends(), &firings));
    let ranges: HashMap<usize, Vec<[f32; 2]>> = nodes.into_iter().zip(ends).collect();
    if let Some(node) =
        ranges.iter().filter(|it| it.1.iter().flatten().any(|end| end.is_infinite())).map(|it| *it.0).min()
    {
        return Err(cx.workload.overflow(node));
    }
    Ok(cx.caches.equalization.insert(Equalization::new(network, &ranges, samples.count()).into()).clone())
}

/// A unit that has seldom fired may reach far higher than it did, so it gets a part of the median range.
fn widened(mut ends: Vec<[f32; 2]>, firings: &[u32]) -> Vec<[f32; 2]> {
    let usual = usual_range(ends.iter().map(|ends| ends[1])).unwrap_or(0.0);
    for ([_, high], &count) in ends.iter_mut().zip(firings) {
        *high = high.max(usual * (1.0 - count as f32 / ENOUGH_FIRINGS));
    }
    ends
}
