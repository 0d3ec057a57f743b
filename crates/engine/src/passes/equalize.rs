//! The range of each channel, from which the network is equalized.

use std::{collections::HashMap, sync::Arc};

use clipscope_model::Equalization;
use clipscope_quant::ChannelRanges;

use super::observe::operands;
use crate::{Error, Monitor, batches::Samples, context::Context};

/// More samples than this hardly change a range, and the clips are found on the others too.
const MOST_SAMPLES: usize = 64;

/// It depends on no setting, so a change to one layer leaves every other layer's values as they were.
pub(super) async fn equalization(cx: &mut Context<'_, impl Monitor>) -> Result<Arc<Equalization>, Error> {
    if let Some(known) = &cx.caches.equalization {
        return Ok(known.clone());
    }
    let (network, mut runner) = (cx.network(), cx.load_float()?);
    let nodes = operands(network);
    let slots: Vec<_> = nodes.iter().map(|&node| runner.program().slot_of(node)).collect();
    let channels = |&node: &usize| ChannelRanges::new(network.nodes()[node].shape.channels);
    let mut ranges: Vec<ChannelRanges> = nodes.iter().map(channels).collect();
    let samples = cx.fitting().first(MOST_SAMPLES);
    let mut batches = samples.batches(cx.device.batch(runner.program()));
    while let Some(batch) = batches.next(&mut cx.progress).await? {
        let values = runner.run(&batch.input, &slots).await?;
        cx.device.host().change_chunks(&mut ranges, 1, |nth, ranges| ranges[0].add(values[nth].floats()));
    }
    let ranges: HashMap<usize, Vec<[f32; 2]>> =
        nodes.into_iter().zip(ranges.iter().map(ChannelRanges::ends)).collect();
    if let Some(node) =
        ranges.iter().filter(|it| it.1.iter().flatten().any(|end| end.is_infinite())).map(|it| *it.0).min()
    {
        return Err(cx.workload.overflow(node));
    }
    Ok(cx.caches.equalization.insert(Equalization::new(network, &ranges, samples.count()).into()).clone())
}
