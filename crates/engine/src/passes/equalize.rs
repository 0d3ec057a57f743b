//! The range of each channel, from which the network is equalized.

use std::{collections::HashMap, sync::Arc};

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
    let channels = |&node: &usize| ChannelRanges::new(network.nodes()[node].shape.channels);
    let mut ranges: Vec<ChannelRanges> = nodes.iter().map(channels).collect();
    // A larger map sees enough values of every channel, and one feature's range says nothing of another's.
    let counted = |&node: &usize| {
        Some(&network.nodes()[node])
            .filter(|it| it.shape.pixels() == 1 && !it.is_balance())
            .map(|it| it.shape)
    };
    let mut firings: Vec<Vec<u32>> =
        nodes.iter().map(|node| vec![0; counted(node).map_or(0, |it| it.channels)]).collect();
    let samples = cx.fitting().first(MOST_SAMPLES);
    let mut batches = samples.batches(cx.device.batch(runner.program()));
    while let Some(batch) = batches.next(&mut cx.progress).await? {
        let values = runner.run(&batch.input, &slots).await?;
        cx.device.host().change_chunks(&mut ranges, 1, |nth, ranges| ranges[0].add(values[nth].floats()));
        for (counts, values) in firings.iter_mut().zip(&values).filter(|it| !it.0.is_empty()) {
            for sample in values.floats().chunks(counts.len()) {
                counts.iter_mut().zip(sample).for_each(|(count, &value)| *count += u32::from(value != 0.0));
            }
        }
    }
    let ends = ranges.iter().zip(&firings).map(|(ranges, firings)| widened(ranges.ends(), firings));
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
