//! One output of one sample, in float and in integers, at a size that can be drawn.

use clipscope_experiment::{CloseUp, Look, SampleSnr};
use clipscope_formats::Role;
use clipscope_model::{Arithmetic, Shape};

use super::Basis;
use crate::{Error, Monitor, batches::Samples, context::Context, metric::Powers, workload::Selection};

const WORST_SAMPLES: usize = 12;
const LONGEST_SIDE: usize = 256;
const MOST_POINTS: usize = 1024;

/// A sample, an output or a channel that the model lacks gives way to the worst, since a link may be another model's.
pub(super) async fn close_up(
    cx: &mut Context<'_, impl Monitor>,
    look: &Look,
    basis: &Basis<'_>,
) -> Result<CloseUp, Error> {
    let (network, tallies) = (cx.network(), &basis.main.predictions.tallies);
    let named = network.outputs().iter().position(|output| Some(&output.name) == look.output.as_ref());
    let place = named.unwrap_or_else(|| noisiest(tallies.iter().map(|tally| Powers::total(&tally.samples))));
    let (output, mut ranked) =
        (&network.outputs()[place], Vec::from_iter(cx.scored.indices.iter().zip(&tallies[place].samples)));
    ranked.sort_by(|a, b| b.1.noise.total_cmp(&a.1.noise));
    // Against its own signal, a prediction near zero would look worst.
    let signal = Powers::total(&tallies[place].samples).signal / ranked.len() as f64;
    let sample = look.sample.filter(|&sample| sample < cx.workload.data.test.count()).unwrap_or(*ranked[0].0);

    let (input, mut both) = (Selection { indices: &[sample], ..cx.scored }.read(0..1)?, Vec::new());
    for plan in [basis.float.plan, basis.main.plan] {
        let reals = cx.load(plan, Arithmetic::Integer)?.reals(&input, &[output.node]).await?;
        cx.workload.check_finite(&[output.node], &reals)?;
        both.push(cx.workload.finished(output, &reals[0]).into_owned());
    }
    let (own, is_image) =
        (network.nodes()[output.node].shape, cx.workload.interface.role(&output.name) == Role::Image);
    let shape = if own.pixels() == 1 { Shape::new(1, 1, own.channels) } else { own };
    let worst_channel = || noisiest(Powers::by_channel(&both[0], &both[1], shape.channels).into_iter());
    let channel =
        look.channel.filter(|&channel| channel < shape.channels).or_else(|| (!is_image).then(worst_channel));
    let shown = channel.map_or(0..shape.channels, |channel| channel..channel + 1);

    let error = |pixel: usize| {
        shown
            .clone()
            .map(|channel| pixel * shape.channels + channel)
            .map(|at| (both[0][at] - both[1][at]).abs())
            .sum()
    };
    let (pixels, [height, width, block]) = standing_pixels(shape, error);
    let values = |all: &[f64]| {
        pixels
            .iter()
            .flat_map(|pixel| &all[pixel * shape.channels..][shown.clone()])
            .map(|&value| value as f32)
            .collect()
    };
    let entry = |&(&sample, powers): &(&usize, &Powers)| SampleSnr {
        sample,
        snr_db: Some(Powers { signal, ..*powers }.decibels()).filter(|it| it.is_finite()),
    };
    Ok(CloseUp {
        worst: ranked.iter().take(WORST_SAMPLES).map(entry).collect(),
        sample,
        output: output.name.clone(),
        channel: channel.filter(|_| shape.channels > 1),
        channels: shape.channels,
        height,
        width,
        block,
        float: values(&both[0]),
        quantized: values(&both[1]),
    })
}

fn noisiest(all: impl Iterator<Item = Powers>) -> usize {
    all.enumerate().max_by(|a, b| a.1.noise_share().total_cmp(&b.1.noise_share())).map_or(0, |worst| worst.0)
}

/// The pixel with the largest error in each block, how many blocks there are down and across, and their side.
fn standing_pixels(shape: Shape, error: impl Fn(usize) -> f64) -> (Vec<usize>, [usize; 3]) {
    let [rows, columns] = if shape.width == 1 { [1, shape.height] } else { [shape.height, shape.width] };
    let block = rows.max(columns).div_ceil(if rows == 1 { MOST_POINTS } else { LONGEST_SIDE });
    let worst_from = |(top, left): (usize, usize)| {
        let pixels = (top..rows.min(top + block))
            .flat_map(|y| (left..columns.min(left + block)).map(move |x| y * columns + x));
        pixels.max_by(|&a, &b| error(a).total_cmp(&error(b)))
    };
    let corners =
        (0..rows).step_by(block).flat_map(|top| (0..columns).step_by(block).map(move |left| (top, left)));
    (corners.filter_map(worst_from).collect(), [rows.div_ceil(block), columns.div_ceil(block), block])
}
