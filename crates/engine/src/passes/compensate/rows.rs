//! What a layer reads at some of its outputs, and how far that puts it from the float model.

use clipscope_model::{Conv, Layer, Network, Program};
use clipscope_quant::Levels;
use clipscope_rounding::Rows;
use rand::{Rng, SeedableRng};
use rand_pcg::Pcg64;

use super::frontier::{Bundle, Frontier};
use crate::{Error, Monitor, context::Context};

/// A layer gets this many rows for each input, within the bounds that follow.
const ROWS_AN_INPUT: usize = 64;
const FEWEST_ROWS: usize = 4096;
const MOST_ROWS: usize = 24_576;
/// The most bytes that the rows' inputs and errors take together.
const MOST_BYTES: usize = 1 << 27;

/// About this many values are cut out at a time.
const PIECE: usize = 1 << 20;
/// The most patches in one sample of the program that multiplies them.
const MOST_PATCHES: usize = 48;

/// One output pixel of one sample.
#[derive(Clone, Copy)]
struct Place<'a> {
    bundle: &'a Bundle,
    sample: usize,
    pixel: usize,
}

/// The frontier must stand just before the layer at `node`, which reads these levels.
pub(super) async fn gather(
    cx: &mut Context<'_, impl Monitor>,
    frontier: &Frontier<'_>,
    network: &Network,
    node: usize,
    levels: Levels,
) -> Result<Rows, Error> {
    let layer = network.nodes()[node].layer().expect("only layers are compensated");
    let (source, partner, cpu) = (network.nodes()[node].inputs[0], partner(network, node), cx.device.host());
    let Conv { input, output, window, .. } = layer.conv;
    let (places, width) = (places(frontier, layer, node), window.taps() * input.channels);
    let mut rows = Rows::new(places.len(), [window.taps(), input.channels], output.channels, levels);

    let in_sample = (PIECE / width).clamp(1, MOST_PATCHES);
    let mut runner = cx.device.load(Program::of_patches(layer, in_sample))?;
    let slots = runner.program().outputs().to_vec();
    let piece = (PIECE / width.max(output.channels)).max(1).next_multiple_of(in_sample * cpu.threads());
    for places in places.chunks(piece) {
        cx.progress.check_in(0, 1).await?;
        let [mut differences, quantized] = [0, 1].map(|network| {
            let mut patches = vec![0.0; places.len().next_multiple_of(in_sample) * width];
            cpu.change_chunks(&mut patches, in_sample * width, |at, patches| {
                for (patch, place) in patches.chunks_mut(width).zip(&places[at / width..]) {
                    layer.cut_patch(
                        &place.bundle.values[network][&source][place.sample * input.size()..],
                        place.pixel,
                        patch,
                    );
                }
            });
            patches
        });
        let codes = rows.quantize(cpu, &quantized, &mut differences);
        let mut errors = runner.run(&differences, &slots).await?.swap_remove(0).into_floats();
        errors.truncate(places.len() * output.channels);
        for ((errors, place), partner) in
            errors.chunks_mut(output.channels).zip(places).zip(partner.iter().cycle())
        {
            let at = (place.sample * output.pixels() + place.pixel) * output.channels;
            let [float, quantized] = place.bundle.values.each_ref().map(|values| &values[partner][at..]);
            errors
                .iter_mut()
                .zip(float.iter().zip(quantized))
                .for_each(|(error, (float, quantized))| *error += float - quantized);
        }
        rows.extend(cpu, &codes, &errors);
    }
    Ok(rows)
}

/// The earlier node that the layer's result is added to, if nothing else reads that result. The layer can cancel its error.
fn partner(network: &Network, layer: usize) -> Option<usize> {
    let [reader] = network.readers()[layer][..] else { return None };
    let node = &network.nodes()[reader];
    let is_output = network.outputs().iter().any(|output| output.node == layer);
    node.inputs.iter().copied().find(|&other| other < layer && network.is_sum(reader) && !is_output)
}

/// Every sample gives as many rows, one from each equal run of its pixels.
fn places<'a>(frontier: &'a Frontier, layer: &Layer, seed: usize) -> Vec<Place<'a>> {
    let (conv, pixels) = (layer.conv, layer.conv.output.pixels());
    let bytes = conv.input.channels * conv.window.taps() + size_of::<f32>() * conv.output.channels;
    let wanted = (ROWS_AN_INPUT * conv.fan_in()).clamp(FEWEST_ROWS, MOST_ROWS).min(MOST_BYTES / bytes).max(1);
    let (each, mut random) =
        ((wanted / frontier.samples()).clamp(1, pixels), Pcg64::seed_from_u64(seed as u64));
    let mut places = Vec::new();
    for bundle in &frontier.bundles {
        for (sample, run) in
            (0..bundle.samples.len()).flat_map(|sample| (0..each).map(move |run| (sample, run as u64)))
        {
            let [start, end] = [run, run + 1].map(|edge| edge * pixels as u64 / each as u64);
            places.push(Place { bundle, sample, pixel: random.random_range(start..end) as usize });
        }
    }
    places.truncate(wanted);
    places
}
